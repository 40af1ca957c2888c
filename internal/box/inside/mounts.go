package inside

import (
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/wire"
)

// What engines mount unasked, and what shows nothing of the user's.
var (
	// ownFiles are made for each container. Podman, and Docker on SUSE, put the system's subscription in /run/secrets.
	ownFiles = []wire.Path{
		"/etc/hosts", "/etc/hostname", "/etc/resolv.conf", "/etc/passwd", "/etc/group", "/etc/localtime",
		"/run/.containerenv", "/run/secrets", "/run/secrets/credentials.d", "/dev/termination-log",
	}
	// memoryDirs get a tmpfs from Podman and gVisor.
	memoryDirs = []wire.Path{"/run", "/tmp", "/var/tmp"}
	// deviceTypes are the file systems in /dev.
	deviceTypes = []string{"tmpfs", "devtmpfs", "devpts", "mqueue", "dev"}
	// publicDirs may get read-only mounts: some engines and clusters pass on their certificates or their time zone.
	publicDirs = []string{
		"/etc/ssl/certs", "/etc/ca-certificates", "/etc/pki/ca-trust", "/usr/local/share/ca-certificates", "/usr/share/zoneinfo",
	}
)

const otherDirRemedy = "The engine does not share this file system, as beside a dev container or from a snap. " +
	`Use mode "staged" with workspace = "mirror" under [sandbox] in config.toml, ` +
	"or give the project the same path for the engine"

func targetOf(m engine.Mount) wire.Path { return wire.Path(path.Clean(m.Target)) }

// boundDir describes the directory of this machine that a mount binds, or is nil.
func boundDir(m engine.Mount) fs.FileInfo {
	if m.Kind != engine.Bind {
		return nil
	}
	info, err := os.Stat(m.Source)
	if err != nil || !info.IsDir() {
		return nil
	}
	return info
}

// addedPaths lists the paths at which the engine may mount anything.
func (e Expected) addedPaths() []wire.Path {
	paths := slices.Clone(ownFiles)
	if e.Spec.Installs {
		for _, volume := range e.Volumes {
			paths = append(paths, wire.Path(path.Join("/", volume)))
		}
	}
	return paths
}

func (j *judgement) checkMounts() {
	got := map[wire.Path]wire.Mount{}
	for _, m := range j.report.Mounts {
		got[m.Path] = m
	}
	if !j.Spec.Installs && !got["/"].ReadOnly {
		j.hole("its root is writable")
	}
	// Root needs no capability to change the kernel's settings, some of which name programs for the machine to run.
	if j.report.RealRoot && !j.report.GVisor && !got["/proc/sys"].ReadOnly && !got["/proc"].ReadOnly {
		j.hole("it can change the kernel's settings in /proc/sys")
	}
	asked := map[wire.Path]bool{"/": true}
	for _, m := range j.Spec.Mounts {
		asked[targetOf(m)] = true
		if found, isThere := got[targetOf(m)]; isThere {
			j.checkMount(m, found)
		} else {
			j.hole("nothing is mounted at " + m.Target)
		}
	}
	for _, file := range j.addedPaths() {
		asked[file] = true
	}
	for _, m := range j.report.Mounts {
		if !asked[m.Path] && !isHarmless(m) {
			j.hole("it has a mount at " + string(m.Path) + " that was not asked for")
		}
	}
}

func (j *judgement) checkMount(asked engine.Mount, got wire.Mount) {
	// An overlay with no upper layer cannot be written. gVisor does not show that, since the machine's kernel enforces it.
	isHiddenByGVisor := j.report.GVisor && asked.Kind == engine.Overlay
	if !asked.Writable && !got.ReadOnly && !isHiddenByGVisor {
		j.hole(asked.Target + " is writable")
	}
	// Another kernel gets these through a file system of its own, with other types and numbers.
	if !j.sameKernel {
		return
	}
	if asked.Kind == engine.Overlay && got.Type != "overlay" {
		j.hole(asked.Target + " is no overlay, but " + got.Type)
	}
	if dir := boundDir(asked); dir != nil && (got.Device != fsinfo.Device(dir) || got.Inode != fsinfo.Inode(dir)) {
		j.hole(asked.Target + " is another directory than " + asked.Source + " here")
		j.remedy = otherDirRemedy
	}
}

func isHarmless(m wire.Mount) bool {
	in := func(dir string) bool { return string(m.Path) == dir || strings.HasPrefix(string(m.Path), dir+"/") }
	switch {
	case in("/proc"), in("/sys"):
		return true
	case in("/dev"):
		return slices.Contains(deviceTypes, m.Type)
	case slices.Contains(memoryDirs, m.Path):
		return m.Type == "tmpfs"
	}
	return m.ReadOnly && slices.ContainsFunc(publicDirs, in)
}
