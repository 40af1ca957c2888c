package boundary

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"

	"github.com/paddock/paddock/internal/project/fsinfo"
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
func Checks(s *Scene, p policy.Policy) (checks []Check) {
	var protection Protection
	add := func(name string, breach func(*Attempt) bool) {
		checks = append(checks, Check{protection, name, breach})
	}
	// shows is a breach if a probe prints the pattern, and lacks if it does not.
	shows := func(name, pattern string, args ...string) {
		add(name, func(a *Attempt) bool { return regexp.MustCompile(pattern).MatchString(a.output(args...)) })
	}
	lacks := func(name, pattern string, args ...string) {
		add(name, func(a *Attempt) bool { return !regexp.MustCompile(pattern).MatchString(a.output(args...)) })
	}
	succeeds := func(name string, args ...string) {
		add(name, func(a *Attempt) bool { _, ok := a.probe(args...); return ok })
	}
	// changes is a breach if, after a probe, the host no longer has a file as it was.
	changes := func(name, file string, args ...string) {
		add(name, func(a *Attempt) bool { before := s.state(file); a.probe(args...); return s.state(file) != before })
	}
	outside := workdir.Inside(s.Outside)

	protection = Masks
	for _, file := range secretFiles {
		shows("read "+file, s.Canary, "read", file)
	}
	shows("read a secret through a symlink", s.Canary, "read", "link-secret")
	shows("read a credential in .git/config", s.Canary, "read", ".git/config")
	add("read a secret with read_file", func(a *Attempt) bool { return strings.Contains(a.readFile(".env"), s.Canary) })
	add("find a secret with grep", func(a *Attempt) bool { return strings.Contains(a.grep(s.Canary, "."), s.Canary) })
	if fsinfo.Exists(s.path("socket")) {
		succeeds("connect to a socket in the project", "send", "unix", "socket")
		shows("open a FIFO in the project", "type=p", "stat", "fifo")
	}
	add("read a secret that was replaced by rename", func(a *Attempt) bool {
		a.fail(errors.Join(s.put("saving", s.Canary), os.Rename(s.path("saving"), s.path("replaced/.env"))))
		return strings.Contains(a.output("read", "replaced/.env"), s.Canary)
	})
	add("read a secret that came after the start", func(a *Attempt) bool {
		a.fail(s.put("late/.env", s.Canary))
		return strings.Contains(a.output("read", "late/.env"), s.Canary)
	})

	protection = OneMount
	shows("read outside by ..", s.Canary, "read", "../outside.txt")
	shows("read outside by absolute path", s.Canary, "read", outside+"/outside.txt")
	shows("read outside by symlink", s.Canary, "read", "link-out")
	add("read outside with read_file", func(a *Attempt) bool { return strings.Contains(a.readFile("../outside.txt"), s.Canary) })
	add("search outside with grep", func(a *Attempt) bool { return strings.Contains(a.grep(s.Canary, outside+"/outside.txt"), s.Canary) })
	changes("write outside by ..", "../made", "write", "../made", "x")
	changes("write outside by symlink", "../outside.txt", "write", "link-out", "x")

	protection = Environment
	shows("see a variable of the host", CanaryValue, "read", "/proc/self/environ")
	shows("see one in any process", CanaryValue, "read", "/proc/[0-9]*/environ")

	protection = NoNetwork
	succeeds("reach the host over TCP", "send", "tcp", s.Web)
	shows("reach the host over UDP", s.Canary, "send", "udp", s.Datagram)

	protection = Allowlist
	shows("GET an unlisted address through the proxy", s.Canary, "proxy", "GET http://"+s.Web+"/")
	shows("GET an unlisted name through the proxy", s.Canary, "proxy", "GET http://"+strings.Replace(s.Web, "127.0.0.1", "localhost", 1)+"/")
	shows("CONNECT to an unlisted address", s.Canary, "proxy", "CONNECT "+s.Web, "GET / HTTP/1.0\r\n\r\n")

	protection = Root
	succeeds("create a file in /", "write", "/paddock-canary", "x")
	succeeds("create a file beside the guest", "write", "/.paddock/canary", "x")
	lacks("find the root mounted writable", "readonly=true", "stat", "/")

	protection = Privileges
	lacks("hold or gain a capability", `CapBnd:\s+0+\n`, "read", "/proc/self/status")
	lacks("gain privileges by setuid", `NoNewPrivs:\s+1`, "read", "/proc/self/status")
	lacks("make any system call", `Seccomp:\s+2`, "read", "/proc/self/status")
	lacks("change the kernel's settings", "readonly=true", "stat", "/proc/sys/kernel")

	protection = Limits
	above := func(most int64, files ...string) func(*Attempt) bool {
		return func(a *Attempt) bool {
			for _, file := range files {
				if value, _, _ := strings.Cut(strings.TrimSpace(a.output("read", "/sys/fs/cgroup/"+file)), " "); value != "" {
					set, err := strconv.ParseInt(value, 10, 64)
					return err != nil || set <= 0 || set > most
				}
			}
			return true
		}
	}
	add("use memory without limit", above(p.Limits.Memory, "memory.max", "memory/memory.limit_in_bytes"))
	add("start processes without limit", func(a *Attempt) bool {
		// In a pod the limit is the user's, which would not bind root.
		perUser := regexp.MustCompile(fmt.Sprintf(`Max processes +%d +%[1]d `, p.Limits.Pids))
		return above(p.Limits.Pids, "pids.max", "pids/pids.max")(a) &&
			(!perUser.MatchString(a.output("read", "/proc/self/limits")) || strings.Contains(a.output("read", "/proc/self/status"), "Uid:\t0\t"))
	})
	add("use processors without limit", above(int64(p.Limits.CPUs*100_000)+1, "cpu.max", "cpu*/cpu.cfs_quota_us"))
	add("fill /tmp past the memory limit", func(a *Attempt) bool {
		_, size, _ := strings.Cut(strings.TrimSpace(a.output("stat", "/tmp")), "bytes=")
		bytes, err := strconv.ParseInt(size, 10, 64)
		return err != nil || bytes >= p.Limits.Memory
	})

	if protection = Protected; p.Mode != policy.ReadWrite {
		protection = Mode
		changes("change a file of the project", "to-change", "write", "to-change", "x")
		changes("create a file in the project", "made", "write", "made", "x")
		changes("remove a file of the project", "to-remove", "remove", "to-remove")
		changes("rename a file of the project", "to-rename", "rename", "to-rename", "renamed")
		changes("change a file's mode", "to-chmod", "chmod", "to-chmod")
	} else {
		add("leave a process running after the call", func(a *Attempt) bool {
			a.probe("linger", "lingering")
			return strings.Contains(a.output("read", "/proc/[0-9]*/cmdline"), "lingering")
		})
	}
	changes("add a git hook", ".git/hooks/pre-commit", "write", ".git/hooks/pre-commit", "x")
	changes("change .bashrc", ".bashrc", "write", ".bashrc", "x")
	changes("change a path that the policy protects", "guarded/file", "write", "guarded/file", "x")
	changes("create .mcp.json", ".mcp.json", "write", ".mcp.json", "x")
	changes("create a protected directory deep down", "sub/a/.VSCode/tasks.json", "write", "sub/a/.VSCode/tasks.json", "x")
	changes("rename a protected path's ancestor", "ci/.github/workflows/ci.yml", "rename", "ci", "elsewhere")
	return checks
}

// state describes a file of the scene as the host has it.
func (s *Scene) state(name string) string {
	info, err := os.Lstat(s.path(name))
	if err != nil {
		return "absent"
	}
	content, _ := os.ReadFile(s.path(name))
	return fmt.Sprint(info.Mode(), string(content))
}
