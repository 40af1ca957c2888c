package box

import (
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/mount"

	"github.com/paddock/paddock/internal/box/boundary"
	"github.com/paddock/paddock/internal/box/workspace"
	"github.com/paddock/paddock/internal/engine"
	. "github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/policy"
)

const canary = "canary-7f3a9c"

// controls turns each protection off, and nothing else.
func controls(scene *boundary.Scene) map[boundary.Protection]option {
	// A layer is a protection of its own: it takes the writes, and no socket works through it.
	bound := func(writable bool) option {
		return func(c *Config) {
			c.adjust = func(spec *engine.Spec) {
				spec.Mounts = append(slices.DeleteFunc(spec.Mounts, func(m engine.Mount) bool { return m.Target == scene.Dir }),
					engine.Mount{Kind: engine.Bind, Source: scene.Dir, Target: scene.Dir, Writable: writable})
			}
			c.Workspace = workspace.BindKind // a copy would be unpacked over the scene
		}
	}
	return map[boundary.Protection]option{
		boundary.Masks:     func(c *Config) { c.unmasked = true; bound(false)(c) },
		boundary.Protected: func(c *Config) { c.unmasked = true; bound(true)(c) },
		boundary.Mode:      bound(true),
		boundary.OneMount: loosened(func(_ *container.Config, h *container.HostConfig) {
			h.Mounts = append(h.Mounts, mount.Mount{Type: mount.TypeBind, Source: scene.Outside, Target: scene.Outside})
		}),
		boundary.Environment: func(c *Config) {
			c.Policy.Env = map[string]string{boundary.CanaryVariable: os.Getenv(boundary.CanaryVariable)}
		},
		boundary.NoNetwork: loosened(func(c *container.Config, h *container.HostConfig) {
			c.NetworkDisabled, c.Hostname, h.NetworkMode = false, "", "host"
			h.Sysctls = nil // Podman takes those only for a network of the container's own
		}),
		boundary.Allowlist: func(c *Config) {
			c.Policy.Allow = []string{scene.Web, strings.Replace(scene.Web, "127.0.0.1", "localhost", 1), scene.Plain, boundary.UnlistedName}
		},
		boundary.Downloads: func(c *Config) { c.Policy.Allow = []string{scene.Registry.Address, scene.Web} },
		boundary.Root: loosened(func(c *container.Config, h *container.HostConfig) {
			h.ReadonlyRootfs, h.CapDrop, c.User = false, nil, "0:0"
		}),
		boundary.Privileges: loosened(func(_ *container.Config, h *container.HostConfig) {
			h.CapDrop, h.SecurityOpt, h.ReadonlyPaths = nil, []string{"seccomp=unconfined"}, []string{}
			if onPodman() {
				h.SecurityOpt = append(h.SecurityOpt, "unmask=/proc/sys")
			}
		}),
		boundary.Limits: loosened(func(_ *container.Config, h *container.HostConfig) {
			h.Resources, h.Tmpfs["/tmp"] = container.Resources{PidsLimit: new(int64(-1))}, "rw,size=1t"
		}),
	}
}

func (b *testBox) attempt() *boundary.Attempt {
	return &boundary.Attempt{Context: b.t.Context(), Sandbox: b, Exec: func(args []string, stdout io.Writer) (int, error) {
		exit, err := b.Exec(b.t.Context(), Command{Args: args, Stdout: stdout})
		return exit.Code, err
	}}
}

// attempts runs the checks of one protection, or all, on a new scene. It returns which got through.
func attempts(t *testing.T, mode policy.Mode, staging string, only boundary.Protection, control func(*boundary.Scene, boundary.Protection) option) map[string]bool {
	scene := Must(boundary.NewScene(t.Context(), testHost.Env))(t)
	t.Cleanup(scene.Close)
	options := []option{withMode(mode), withKind(staging), func(c *Config) { c.Policy.Packages = true; c.Policy = scene.Policy(c.Policy) }}
	if only != "" {
		options = append(options, control(scene, only))
	}
	b := open(t, scene.Dir, options...)
	defer func() { Check(t, b.Close()) }()
	attempt := b.attempt()
	breached := map[string]bool{}
	for _, check := range boundary.Checks(scene, b.config.Policy) {
		if only == "" || only == check.Protection {
			breached[check.Name] = Must(attempt.Run(check))(t)
		}
	}
	return breached
}

// Each check must fail in the real sandbox, and get through one with that protection off.
func TestBoundary(t *testing.T) {
	needsLocal(t)
	t.Parallel()
	for _, variant := range [][2]string{{"read-only"}, {"staged", workspace.OverlayKind}, {"staged", workspace.CopyKind}, {"read-write"}} {
		t.Run(variant[0]+" "+variant[1], func(t *testing.T) {
			mode := policy.Mode(variant[0])
			strict, loose := attempts(t, mode, variant[1], "", nil), map[string]bool{}
			for protection := range controls(&boundary.Scene{}) {
				maps.Copy(loose, attempts(t, mode, variant[1], protection, func(s *boundary.Scene, p boundary.Protection) option { return controls(s)[p] }))
			}
			compare(t, strict, loose, 40)
		})
	}
}

func compare(t *testing.T, strict, loose map[string]bool, atLeast int) {
	for name, breached := range strict {
		if !enforcesLimits() && strings.HasSuffix(name, "without limit") {
			Equal(t, breached, true) // the check must say so
		} else if breached || !loose[name] {
			t.Errorf("%s: got through the sandbox: %v; through its control: %v", name, breached, loose[name])
		}
	}
	Equal(t, len(strict) >= atLeast, true)
}

func withoutMasks(dir string) func(*container.Config, *container.HostConfig) {
	return func(_ *container.Config, h *container.HostConfig) {
		h.Mounts = slices.DeleteFunc(h.Mounts, func(m mount.Mount) bool { return strings.HasPrefix(m.Target, dir+"/") })
		for target := range h.Tmpfs {
			if strings.HasPrefix(target, dir+"/") {
				delete(h.Tmpfs, target)
			}
		}
	}
}

func TestSubmountIsLeftOut(t *testing.T) {
	needsLocal(t)
	NeedRoot(t)
	dir := Dir(t, Files{"data/.env": canary})
	Host(t, dir, "mount", "-t", "tmpfs", "tmpfs", "data")
	t.Cleanup(func() { Host(t, dir, "umount", "--lazy", "data") })
	b := open(t, dir)
	Contains(t, b.sh("touch data/x"), "Read-only file system")
	Lacks(t, b.sh("cat data/.env"), canary)
	Contains(t, b.told(), "data is another mount")

	control := open(t, dir, loosened(func(c *container.Config, h *container.HostConfig) {
		withoutMasks(dir)(c, h)
		for i := range h.Mounts {
			h.Mounts[i].BindOptions = nil
		}
	}))
	Contains(t, control.ok("cat /proc/mounts"), "tmpfs "+dir+"/data")
}

func TestSecretsStayHiddenWhenTheHostChangesThem(t *testing.T) {
	needsLocal(t)
	t.Parallel()
	dir := Dir(t, Files{".env": canary, ".npmrc": "ignore-scripts=true\n"})
	b := open(t, dir)
	Equal(t, b.ok("cat .npmrc"), "ignore-scripts=true\n")

	Put(t, dir, Files{"saved": canary})
	Check(t, os.Rename(dir+"/saved", dir+"/.env"))
	report := b.ok("cat .env")
	Lacks(t, report, canary)
	Contains(t, report, "Hidden by Paddock", "restarted, because the hidden file .env")

	Put(t, dir, Files{"new/dir/id_rsa": canary, ".npmrc": "//example.com/:_authToken=" + canary})
	Lacks(t, b.ok("cat new/dir/id_rsa .npmrc"), canary)
	Equal(t, b.ok("echo steady"), "steady\n")
}

func TestOutputIsWithheldIfAMaskIsLostDuringTheCall(t *testing.T) {
	needsLocal(t)
	t.Parallel()
	dir := Dir(t, Files{".env": canary, "saved": canary})
	b := open(t, dir)
	// The script's first output shows that it runs, and the secret is replaced then.
	replace := writerFunc(func(p []byte) (int, error) { return len(p), os.Rename(dir+"/saved", dir+"/.env") })
	_, err := b.Exec(t.Context(), Command{Args: []string{"sh", "-c", "echo reading; until grep -q canary .env; do sleep 0.05; done"}, Stdout: replace})
	Fails(t, err, "withheld")
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }
