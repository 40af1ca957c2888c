//go:build linux

package inspect

import (
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/guest/process"
	"github.com/paddock/paddock/internal/wire"
)

// cgroupLimits reads the limits of the guest's cgroups, and of those above them that it can see.
// Membership is the content of /proc/self/cgroup.
func cgroupLimits(mounts []*mountinfo.Info, membership string) (limits wire.Limits) {
	for line := range strings.Lines(membership) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(fields) < 3 {
			continue
		}
		// The one line of version 2 names no controller.
		for controller := range strings.SplitSeq(fields[1], ",") {
			for _, dir := range cgroupDirs(mounts, controller, fields[2]) {
				addLimits(&limits, controller, dir)
			}
		}
	}
	return limits
}

// cgroupDirs lists a cgroup's directory, and those above it up to its mount.
func cgroupDirs(mounts []*mountinfo.Info, controller, cgroup string) (dirs []string) {
	for _, m := range mounts {
		isVersion1 := m.FSType == "cgroup" && slices.Contains(strings.Split(m.VFSOptions, ","), controller)
		isVersion2 := m.FSType == "cgroup2" && controller == ""
		if !isVersion1 && !isVersion2 {
			continue
		}
		below, err := filepath.Rel(m.Root, cgroup)
		if err != nil || !filepath.IsLocal(below) {
			continue
		}
		for ; below != "."; below = filepath.Dir(below) {
			dirs = append(dirs, filepath.Join(m.Mountpoint, below))
		}
		dirs = append(dirs, m.Mountpoint)
	}
	return dirs
}

func addLimits(limits *wire.Limits, controller, dir string) {
	read := func(name string) string { return readSetting(filepath.Join(dir, name)) }
	switch controller {
	case "":
		quota, period, _ := strings.Cut(read("cpu.max"), " ")
		tighten(&limits.CPUs, cpuShare(quota, period))
		tighten(&limits.Memory, limitIn(read("memory.max")))
		tighten(&limits.Processes, limitIn(read("pids.max")))
	case "cpu":
		tighten(&limits.CPUs, cpuShare(read("cpu.cfs_quota_us"), read("cpu.cfs_period_us")))
	case "memory":
		tighten(&limits.Memory, limitIn(read("memory.limit_in_bytes")))
	case "pids":
		tighten(&limits.Processes, limitIn(read("pids.max")))
	}
}

// limitIn returns 0 for each of the ways in which the kernel says "none": "max", -1, and a number near the largest.
func limitIn(setting string) int64 {
	limit, err := strconv.ParseInt(setting, 10, 64)
	if err != nil || limit < 0 || limit > math.MaxInt64/2 {
		return 0
	}
	return limit
}

func cpuShare(quota, period string) float64 {
	if limitIn(period) == 0 {
		return 0
	}
	return float64(limitIn(quota)) / float64(limitIn(period))
}

func tighten[T int64 | float64](limit *T, to T) {
	if to > 0 && (*limit == 0 || to < *limit) {
		*limit = to
	}
}

// backUpProcessLimit keeps a fork bomb from filling the machine where the cgroup would let it, and returns the limit
// on the user's processes. That counts the user's others too, so it starts from all that the machine has.
func backUpProcessLimit(ofCgroup, spare int64) (int64, error) {
	if spare > 0 && (ofCgroup == 0 || ofCgroup > spare) {
		// The file reads "0.10 0.20 0.30 RUNNING/ALL LAST-PID".
		_, rest, _ := strings.Cut(readSetting("/proc/loadavg"), "/")
		all, _, _ := strings.Cut(rest, " ")
		if threads := limitIn(all); threads > 0 {
			if err := process.LimitProcesses(uint64(threads + spare)); err != nil {
				return 0, err
			}
		}
	}
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NPROC, &limit); err != nil || limit.Max > math.MaxInt64 {
		return 0, err
	}
	return int64(limit.Max), nil
}
