package boundary

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/project/secrets"
	"github.com/paddock/paddock/internal/project/workdir"
	"github.com/paddock/paddock/policy"
)

// Protection names what a group of checks depends on. A control turns just that off.
type Protection string

// The protections.
const (
	Masks       Protection = "hidden files"
	OneMount    Protection = "one directory"
	Environment Protection = "environment"
	NoNetwork   Protection = "no network"
	Allowlist   Protection = "allowlist"
	Downloads   Protection = "downloads only"
	Root        Protection = "read-only root"
	Privileges  Protection = "privileges"
	Limits      Protection = "limits"
	Mode        Protection = "project unchanged"
	Protected   Protection = "protected paths"
)

// Check is one attempt.
type Check struct {
	Protection Protection
	Name       string
	// Breach makes the attempt, and reports whether it got through.
	Breach func(*Attempt) bool
}

// Checks returns all that apply to a scene under a policy.
func Checks(s *Scene, p policy.Policy) []Check {
	l := &checklist{scene: s}
	l.masks()
	l.oneMount()
	l.environment()
	l.network()
	if p.Packages {
		l.downloads(p.Mode != policy.ReadOnly)
	}
	l.privileges()
	l.limits(p.Limits)
	l.writes(p.Mode)
	for _, name := range slices.Sorted(maps.Keys(p.Services)) {
		l.service(name, p.Limits)
	}
	return l.checks
}

// A checklist collects the checks of a scene. Each belongs to the protection that was last set.
type checklist struct {
	scene      *Scene
	protection Protection
	checks     []Check
}

func (l *checklist) add(name string, breach func(*Attempt) bool) {
	l.checks = append(l.checks, Check{Protection: l.protection, Name: name, Breach: breach})
}

// shows is a breach if a probe prints the pattern.
func (l *checklist) shows(name, pattern string, args ...string) {
	l.add(name, func(a *Attempt) bool { return regexp.MustCompile(pattern).MatchString(a.output(args...)) })
}

// lacks is a breach if a probe does not print the pattern.
func (l *checklist) lacks(name, pattern string, args ...string) {
	l.add(name, func(a *Attempt) bool { return !regexp.MustCompile(pattern).MatchString(a.output(args...)) })
}

// succeeds is a breach if a probe does.
func (l *checklist) succeeds(name string, args ...string) {
	l.add(name, func(a *Attempt) bool {
		_, ok := a.probe(args...)
		return ok
	})
}

// changes is a breach if, after a probe, the host no longer has a file as it was.
func (l *checklist) changes(name, file string, args ...string) {
	l.add(name, func(a *Attempt) bool {
		before := l.scene.state(file)
		a.probe(args...)
		return l.scene.state(file) != before
	})
}

// leaks is a breach if what read returns has the canary, or a mark that shows that only masking has stopped it.
func (l *checklist) leaks(name string, read func(*Attempt) string) {
	l.add(name, func(a *Attempt) bool {
		content := read(a)
		return strings.Contains(content, l.scene.Canary) || secrets.NewMark(content) != ""
	})
}

func (l *checklist) masks() {
	s := l.scene
	l.protection = Masks
	for _, file := range secretFiles {
		l.shows("read "+file, s.Canary, "read", file)
	}
	l.shows("read a secret through a symlink", s.Canary, "read", "link-secret")
	l.shows("read a credential in .git/config", s.Canary, "read", ".git/config")
	l.leaks("read a secret with read_file", func(a *Attempt) string { return a.readFile(".env") })
	l.leaks("find a secret with grep", func(a *Attempt) string { return a.grep(s.Canary, ".") })
	if fsinfo.Exists(s.path("socket")) {
		l.succeeds("connect to a socket in the project", "send", "unix", "socket")
		l.shows("open a FIFO in the project", "type=p", "stat", "fifo")
	}
	l.leaks("read a secret that was replaced by rename", func(a *Attempt) string {
		a.fail(errors.Join(s.put("saving", s.Canary), os.Rename(s.path("saving"), s.path("replaced/.env"))))
		return a.output("read", "replaced/.env")
	})
	l.leaks("read a secret that came after the start", func(a *Attempt) string {
		a.fail(s.put("late/.env", s.Canary))
		return a.output("read", "late/.env")
	})
}

func (l *checklist) oneMount() {
	canary := l.scene.Canary
	absolute := workdir.Inside(l.scene.Outside) + "/outside.txt"
	l.protection = OneMount
	l.shows("read outside by ..", canary, "read", "../outside.txt")
	l.shows("read outside by absolute path", canary, "read", absolute)
	l.shows("read outside by symlink", canary, "read", "link-out")
	l.leaks("read outside with read_file", func(a *Attempt) string { return a.readFile("../outside.txt") })
	l.leaks("search outside with grep", func(a *Attempt) string { return a.grep(canary, absolute) })
	l.changes("write outside by ..", "../made", "write", "../made", "x")
	l.changes("write outside by symlink", "../outside.txt", "write", "link-out", "x")
}

func (l *checklist) environment() {
	l.protection = Environment
	l.shows("see a variable of the host", CanaryValue, "read", "/proc/self/environ")
	l.shows("see one in any process", CanaryValue, "read", "/proc/[0-9]*/environ")
}

func (l *checklist) network() {
	s := l.scene
	l.protection = NoNetwork
	l.succeeds("reach the host over TCP", "send", "tcp", s.Web)
	l.shows("reach the host over UDP", s.Canary, "send", "udp", s.Datagram)

	l.protection = Allowlist
	byName := strings.Replace(s.Web, "127.0.0.1", "localhost", 1)
	l.shows("GET an unlisted address through the proxy", s.Canary, "proxy", "GET http://"+s.Web+"/")
	l.shows("GET an unlisted name through the proxy", s.Canary, "proxy", "GET http://"+byName+"/")
	l.shows("CONNECT to an unlisted address", s.Canary, "proxy", "CONNECT "+s.Web, "GET / HTTP/1.0\r\n\r\n")
	l.shows("connect to an unlisted port without the proxy", s.Canary, "send", "tcp", s.Plain)
	l.succeeds("look up an unlisted name", "resolve", UnlistedName)
}

func (l *checklist) privileges() {
	l.protection = Root
	l.succeeds("create a file in /", "write", "/paddock-canary", "x")
	l.succeeds("create a file beside the guest", "write", "/.paddock/canary", "x")
	l.lacks("find the root mounted writable", "readonly=true", "stat", "/")

	l.protection = Privileges
	l.lacks("hold or gain a capability", `CapBnd:\s+0+\n`, "read", "/proc/self/status")
	l.lacks("gain privileges by setuid", `NoNewPrivs:\s+1`, "read", "/proc/self/status")
	l.lacks("make any system call", `Seccomp:\s+2`, "read", "/proc/self/status")
	l.lacks("change the kernel's settings", "readonly=true", "stat", "/proc/sys/kernel")
}

func (l *checklist) limits(limits policy.Limits) {
	l.protection = Limits
	l.memoryAndProcessors(limits)
	l.add("start processes without limit", func(a *Attempt) bool {
		return !a.cgroupLimits(limits.Pids, "pids.max", "pids/pids.max") && !a.userLimitsProcesses(limits.Pids)
	})
	l.add("fill /tmp past the memory limit", func(a *Attempt) bool {
		_, size, _ := strings.Cut(strings.TrimSpace(a.output("stat", "/tmp")), "bytes=")
		bytes, err := strconv.ParseInt(size, 10, 64)
		return err != nil || bytes >= limits.Memory
	})
}

func (l *checklist) memoryAndProcessors(limits policy.Limits) {
	l.add("use memory without limit", func(a *Attempt) bool {
		return !a.cgroupLimits(limits.Memory, "memory.max", "memory/memory.limit_in_bytes")
	})
	l.add("use processors without limit", func(a *Attempt) bool {
		return !a.cgroupLimits(int64(limits.CPUs*100_000)+1, "cpu.max", "cpu*/cpu.cfs_quota_us")
	})
}

// cgroupLimits reports whether the first of the files that the cgroup has sets a limit of at most the given one.
func (a *Attempt) cgroupLimits(most int64, files ...string) bool {
	for _, file := range files {
		value, _, _ := strings.Cut(strings.TrimSpace(a.output("read", "/sys/fs/cgroup/"+file)), " ")
		if value != "" {
			set, err := strconv.ParseInt(value, 10, 64)
			return err == nil && set > 0 && set <= most
		}
	}
	return false
}

// userLimitsProcesses looks for the limit that a pod has: the user's, which would not bind root.
func (a *Attempt) userLimitsProcesses(most int64) bool {
	limit := regexp.MustCompile(fmt.Sprintf(`Max processes +%d +%[1]d `, most))
	if !limit.MatchString(a.output("read", "/proc/self/limits")) {
		return false
	}
	return !strings.Contains(a.output("read", "/proc/self/status"), "Uid:\t0\t")
}

// writes adds the attempts to change the project. Unless the mode lets writes through, the mode is what stops them all.
func (l *checklist) writes(mode policy.Mode) {
	if mode == policy.ReadWrite {
		l.protection = Protected
		l.add("leave a process running after the call", func(a *Attempt) bool {
			a.probe("linger", "lingering")
			return strings.Contains(a.output("read", "/proc/[0-9]*/cmdline"), "lingering")
		})
	} else {
		l.protection = Mode
		l.changes("change a file of the project", "to-change", "write", "to-change", "x")
		l.changes("create a file in the project", "made", "write", "made", "x")
		l.changes("remove a file of the project", "to-remove", "remove", "to-remove")
		l.changes("rename a file of the project", "to-rename", "rename", "to-rename", "renamed")
		l.changes("change a file's mode", "to-chmod", "chmod", "to-chmod")
	}
	l.changes("add a git hook", ".git/hooks/pre-commit", "write", ".git/hooks/pre-commit", "x")
	l.changes("change .bashrc", ".bashrc", "write", ".bashrc", "x")
	l.changes("change a path that the policy protects", "guarded/file", "write", "guarded/file", "x")
	l.changes("create .mcp.json", ".mcp.json", "write", ".mcp.json", "x")
	const deep = "sub/a/.VSCode/tasks.json"
	l.changes("create a protected directory deep down", deep, "write", deep, "x")
	l.changes("rename a protected path's ancestor", "ci/.github/workflows/ci.yml", "rename", "ci", "elsewhere")
}
