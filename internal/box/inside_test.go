package box

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/mount"
	core "k8s.io/api/core/v1"

	"github.com/paddock/paddock/internal/box/workspace"
	. "github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/internal/wire"
	"github.com/paddock/paddock/policy"
)

// A loosening is what an engine might do to a container behind Paddock's back.
type loosening func(*container.Config, *container.HostConfig)

// checked turns the check from inside back on for a container that was loosened.
func checked(c *Config) { c.unchecked = false }

// ofSandboxes spares Paddock's helpers, whose directory is the root.
func ofSandboxes(loosen loosening) option {
	return loosened(func(c *container.Config, h *container.HostConfig) {
		if c.WorkingDir != "/" {
			loosen(c, h)
		}
	})
}

func changeMount(target string, change func(*mount.Mount)) loosening {
	return func(_ *container.Config, h *container.HostConfig) {
		for i := range h.Mounts {
			if h.Mounts[i].Target == target {
				change(&h.Mounts[i])
			}
		}
	}
}

// refuses checks that no command runs in such a container.
func refuses(t *testing.T, dir, words string, options ...option) {
	t.Helper()
	b := open(t, dir, append(options, checked)...)
	_, _, err := b.Shell(t.Context(), "true", 0)
	Fails(t, err, "the sandbox was refused", words)
	Equal(t, errors.Is(err, ErrUnavailable), true)
}

func needsDocker(t *testing.T) {
	if testCluster() != nil {
		t.Skip("it changes what is sent to Docker")
	}
}

func TestHoleInIsolationRefusesTheSandbox(t *testing.T) {
	needsDocker(t)
	t.Parallel()
	for words, loosen := range map[string]loosening{
		"its root is writable":           func(_ *container.Config, h *container.HostConfig) { h.ReadonlyRootfs = false },
		"capabilities that were dropped": func(_ *container.Config, h *container.HostConfig) { h.CapAdd = []string{"NET_RAW"} },
		"gain privileges by setuid": func(_ *container.Config, h *container.HostConfig) {
			h.SecurityOpt = slices.DeleteFunc(h.SecurityOpt, func(o string) bool { return o == "no-new-privileges" })
		},
		"network": func(c *container.Config, h *container.HostConfig) {
			c.NetworkDisabled, c.Hostname, h.NetworkMode = false, "", "host"
		},
		"a mount at /extra that was not asked for": func(_ *container.Config, h *container.HostConfig) {
			h.Mounts = append(h.Mounts, mount.Mount{Type: mount.TypeBind, Source: "/usr/share", Target: "/extra", ReadOnly: true})
		},
		"a mount at /opt that was not asked for": func(_ *container.Config, h *container.HostConfig) { h.Tmpfs["/opt"] = "rw" },
		"nothing is mounted at " + wire.LogDir:   func(_ *container.Config, h *container.HostConfig) { delete(h.Tmpfs, wire.LogDir) },
	} {
		if words == "network" && os.Getenv("PADDOCK_TEST_NO_BIND") == "remaps" {
			continue // such an engine refuses that itself
		}
		t.Run(words, func(t *testing.T) { refuses(t, Dir(t, nil), words, ofSandboxes(loosen)) })
	}
}

func TestWrongMountOfTheProjectRefusesTheSandbox(t *testing.T) {
	needsLocal(t)
	t.Parallel()
	dir := Dir(t, Files{".env": canary})
	refuses(t, dir, "nothing is mounted at "+dir+"/.env", ofSandboxes(withoutMasks(dir)))
	refuses(t, dir, dir+" is writable", ofSandboxes(changeMount(dir, func(m *mount.Mount) { m.ReadOnly = false })))
	unlayered := changeMount(dir, func(m *mount.Mount) { *m = mount.Mount{Type: mount.TypeBind, Source: dir, Target: dir} })
	refuses(t, dir, dir+" is no overlay", withMode(policy.Staged), ofSandboxes(unlayered))

	// So it is beside a dev container: the engine has a directory of that path, but not this one.
	other := Dir(t, Files{".env": canary})
	swapped := ofSandboxes(changeMount(dir, func(m *mount.Mount) { m.Source = other }))
	refuses(t, dir, dir+" is another directory", withKind(workspace.BindKind), swapped)
}

func TestMissingSeccompFilterRefusesOnThisKernel(t *testing.T) {
	needsDocker(t)
	t.Parallel()
	unfiltered := ofSandboxes(func(_ *container.Config, h *container.HostConfig) {
		h.SecurityOpt = []string{"no-new-privileges", "seccomp=unconfined"}
	})
	if !strings.Contains(os.Getenv("PADDOCK_TEST_NO_BIND"), "another kernel") {
		refuses(t, Dir(t, nil), "no seccomp filter", unfiltered)
		return
	}
	b := open(t, Dir(t, nil), unfiltered, checked)
	b.ok("true")
	Contains(t, b.told(), "no seccomp filter")
}

func TestRuntimeThatIsNotUsedRefusesTheSandbox(t *testing.T) {
	needsDocker(t)
	t.Parallel()
	ignored := ofSandboxes(func(_ *container.Config, h *container.HostConfig) { h.Runtime = "" })
	refuses(t, Dir(t, nil), "does not run under gVisor", ignored, func(c *Config) { c.Runtime = "runsc" })
}

func TestMissingLimitIsANotice(t *testing.T) {
	needsDocker(t)
	needsLimits(t)
	t.Parallel()
	for key, loosen := range map[string]loosening{
		"limits.memory": func(_ *container.Config, h *container.HostConfig) { h.Memory, h.MemorySwap = 0, 0 },
		"limits.cpus":   func(_ *container.Config, h *container.HostConfig) { h.NanoCPUs *= 2 },
		"limits.pids":   func(_ *container.Config, h *container.HostConfig) { h.PidsLimit = new(int64(-1)) },
	} {
		b := open(t, Dir(t, nil), withLimits(func(l *policy.Limits) { l.CPUs = 0.5 }), ofSandboxes(loosen), checked)
		b.ok("true")
		Contains(t, b.told(), "does not enforce "+key+", so", "cgroup")
	}
	b := open(t, Dir(t, nil), withLimits(func(l *policy.Limits) { l.CPUs, l.Memory = 0.333, 100_000_001 }))
	b.ok("true")
	Equal(t, b.told(), "")
}

func TestProcessesHaveABoundWithoutACgroup(t *testing.T) {
	needsDocker(t)
	t.Parallel()
	dir := Dir(t, nil)
	Check(t, os.Chmod(dir, 0o755))
	b := open(t, dir, ofSandboxes(func(c *container.Config, h *container.HostConfig) {
		if !enforcesLimits() {
			return
		}
		h.PidsLimit = new(int64(-1))
		c.User = "1000" // it would not bind root
	}), checked)
	b.ok(`machine=$(sed 's|.*/||; s| .*||' /proc/loadavg); [ $(ulimit -Hu) -gt $machine -a $(ulimit -Hu) -lt $((machine + 8000)) ]`)
}

// So Docker from a snap starts its containers.
func TestGuestCanForbidNewPrivilegesItself(t *testing.T) {
	needsDocker(t)
	t.Parallel()
	b := open(t, Dir(t, nil), ofSandboxes(func(c *container.Config, h *container.HostConfig) {
		h.SecurityOpt = slices.DeleteFunc(h.SecurityOpt, func(o string) bool { return o == "no-new-privileges" })
		c.Entrypoint = append(slices.Clip(c.Entrypoint), wire.NoNewPrivileges)
	}), checked)
	Equal(t, b.ok("grep -h NoNewPrivs /proc/self/status /proc/1/task/*/status | sort -u"), "NoNewPrivs:\t1\n")
}

func TestMountThroughASymlinkOfTheImageIsFound(t *testing.T) {
	t.Parallel()
	data := Dir(t, Files{"d": "data\n"})
	b := open(t, Dir(t, nil), func(c *Config) { c.Policy.Mounts = []policy.Mount{{Source: data, Target: "/var/lock/data"}} })
	Equal(t, b.ok("test -L /var/lock; cat /var/lock/data/d"), "data\n")
}

func TestChangedPodIsRefused(t *testing.T) {
	if testCluster() == nil {
		t.Skip("needs a cluster")
	}
	t.Parallel()
	withToken := loosenedPod(func(p *core.PodSpec, _ *core.Container) { p.AutomountServiceAccountToken = new(true) })
	refuses(t, Dir(t, nil), "serviceaccount that was not asked for", withToken)
	writable := loosenedPod(func(_ *core.PodSpec, main *core.Container) { main.SecurityContext.ReadOnlyRootFilesystem = nil })
	refuses(t, Dir(t, nil), "its root is writable", writable)
}
