//go:build linux

// Package inspect looks at a container from inside, so that the host can check its isolation. It only reports; the host judges.
package inspect

import (
	"fmt"
	"net"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/wire"
)

// Report reads what the container really got. The host judges it.
func Report(asked wire.Inspect) (*wire.Report, error) {
	report := &wire.Report{
		BootID:   readSetting("/proc/sys/kernel/random/boot_id"),
		GVisor:   underGVisor(),
		RealRoot: isRealRoot(),
	}
	report.Network, _ = os.Readlink("/proc/self/ns/net") // the interfaces are checked in any case
	if err := readPrivileges(report); err != nil {
		return nil, fmt.Errorf("read the container's privileges: %w", err)
	}
	mounts, err := readMounts()
	if err != nil {
		return nil, fmt.Errorf("read the container's mounts: %w", err)
	}
	report.Mounts = describeMounts(mounts, asked)
	report.Interfaces, err = outerInterfaces()
	if err != nil {
		return nil, fmt.Errorf("read the container's network interfaces: %w", err)
	}
	report.Limits = cgroupLimits(mounts, readSetting("/proc/self/cgroup"))
	// The limit on a user's processes binds neither root nor, under gVisor, anyone.
	if report.RealRoot || report.GVisor {
		return report, nil
	}
	report.Limits.UserProcesses, err = backUpProcessLimit(report.Limits.Processes, asked.SpareProcesses)
	return report, err
}

// readSetting returns the content of one of the kernel's files, or "" if there is no such file.
func readSetting(file string) string {
	content, _ := os.ReadFile(file)
	return strings.TrimSpace(string(content))
}

// underGVisor goes by the version that gVisor makes up, whose date has never changed.
func underGVisor() bool {
	version := readSetting("/proc/version")
	return strings.Contains(version, "gvisor") || strings.HasSuffix(version, "#1 SMP Sun Jan 10 15:06:54 PST 2016")
}

func isRealRoot() bool {
	// A kernel without user namespaces has no map.
	ids := strings.Fields(readSetting("/proc/self/uid_map"))
	return os.Getuid() == 0 && (len(ids) < 2 || ids[1] == "0")
}

func readPrivileges(report *wire.Report) error {
	status, err := os.ReadFile("/proc/self/status")
	if err != nil {
		return err
	}
	for line := range strings.Lines(string(status)) {
		name, value, _ := strings.Cut(line, ":")
		value = strings.TrimSpace(value)
		switch name {
		case "CapPrm", "CapEff", "CapBnd", "CapAmb":
			set, err := strconv.ParseUint(value, 16, 64)
			if err != nil {
				return err
			}
			report.Capabilities |= set
		case "Seccomp":
			report.Seccomp = value == "2"
		}
	}
	forbidden, err := unix.PrctlRetInt(unix.PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0)
	report.NoNewPrivileges = forbidden == 1
	return err
}

// outerInterfaces leaves out those that are down, such as the tunnels that some kernels add to every namespace.
// Without a capability nothing can bring one up.
func outerInterfaces() (names []string, _ error) {
	all, err := net.Interfaces()
	for _, i := range all {
		if i.Flags&net.FlagUp != 0 && i.Flags&net.FlagLoopback == 0 {
			names = append(names, i.Name)
		}
	}
	return names, err
}

func readMounts() ([]*mountinfo.Info, error) {
	table, err := os.Open("/proc/self/mountinfo")
	if err != nil {
		return nil, err
	}
	defer table.Close()
	all, err := mountinfo.GetMountsFromReader(table, nil)
	return reachable(all), err
}

// reachable returns the mounts at which their own paths arrive.
// The kernel also lists a cover that was mounted first, and then had its tree mounted over it.
func reachable(all []*mountinfo.Info) (found []*mountinfo.Info) {
	// A place is a mount point in one mount.
	type place struct {
		mount int
		path  string
	}
	mountedAt := map[place]int{}
	listed := map[int]bool{}
	for _, m := range all {
		listed[m.ID] = true
	}
	const outside = -1
	for _, m := range all {
		parent := m.Parent
		if !listed[parent] || parent == m.ID {
			parent = outside
		}
		mountedAt[place{parent, m.Mountpoint}] = m.ID
	}
	var arrival func(file string) int
	arrival = func(file string) int {
		current := outside
		if above := path.Dir(file); above != file {
			current = arrival(above)
		}
		for {
			next, isMounted := mountedAt[place{current, file}]
			if !isMounted {
				return current
			}
			current = next
		}
	}
	for _, m := range all {
		if arrival(m.Mountpoint) == m.ID {
			found = append(found, m)
		}
	}
	return found
}

func describeMounts(mounts []*mountinfo.Info, asked wire.Inspect) []wire.Mount {
	described := make([]wire.Mount, len(mounts))
	byPath := map[wire.Path]*wire.Mount{}
	for i, m := range mounts {
		// An overlay with no upper layer has the option among those of its file system.
		options := strings.Split(m.Options+","+m.VFSOptions, ",")
		described[i] = wire.Mount{Path: wire.Path(m.Mountpoint), Type: m.FSType, ReadOnly: slices.Contains(options, "ro")}
		byPath[described[i].Path] = &described[i]
	}
	for _, target := range asked.Targets {
		if byPath[target] != nil {
			continue
		}
		resolved, _ := filepath.EvalSymlinks(string(target)) // the host refuses a mount that is missing
		if m := byPath[wire.Path(resolved)]; m != nil {
			m.Path = target
			byPath[target] = m
		}
	}
	for _, dir := range asked.Dirs {
		var stat unix.Stat_t
		if m := byPath[dir]; m != nil && unix.Stat(string(dir), &stat) == nil {
			m.Device = stat.Dev
			m.Inode = stat.Ino
		}
	}
	return described
}
