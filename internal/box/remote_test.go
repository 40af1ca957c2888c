package box

import (
	"cmp"
	"maps"
	"os"
	"slices"
	"testing"

	core "k8s.io/api/core/v1"

	"github.com/paddock/paddock/internal/box/boundary"
	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/engine/kube"
	. "github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/policy"
)

// testCluster is where the whole suite runs under scripts/with-cluster, and else nil.
func testCluster() *engine.Kubernetes {
	if registry := os.Getenv("PADDOCK_TEST_REGISTRY"); registry != "" {
		return &engine.Kubernetes{Registry: registry, RequestShare: 0.02}
	}
	return nil
}

// needsLocal skips a test of what a copy of the project does not have.
func needsLocal(t testing.TB) {
	if testCluster() != nil {
		t.Skip("a pod has no mount from this machine")
	}
	if onlyMirrors() {
		t.Skip("a mirror has no mount from this machine")
	}
}

// useRemote has the test's sandboxes on the cluster, or else on the usual engine by way of TCP.
func useRemote(t *testing.T) {
	if testCluster() == nil {
		t.Setenv("DOCKER_HOST", RemoteEngine(t))
	}
}

// loosenedPod runs the pod where no Pod Security level or NetworkPolicy holds.
func loosenedPod(loosen func(*core.PodSpec, *core.Container)) option {
	return func(c *Config) {
		c.Kubernetes.Context, c.Kubernetes.Namespace, c.Kubernetes.AcceptUnenforcedNetwork = "admin", "default", true
		c.unchecked = true
		c.wrapEngine = func(eng engine.Engine) engine.Engine {
			return eng.(*kube.Cluster).Loosened(func(p *core.Pod) { loosen(&p.Spec, &p.Spec.Containers[0]) })
		}
	}
}

// remoteControl turns one protection off. The engine is in fact on this machine, so it can bind the scene.
func remoteControl(scene *boundary.Scene, protection boundary.Protection) option {
	bind := func(dir string, writable bool) option {
		return func(c *Config) {
			c.adjust = func(spec *engine.Spec) {
				spec.UID = 0
				spec.Mounts = append(slices.DeleteFunc(spec.Mounts, func(m engine.Mount) bool { return m.Target == dir }), engine.Mount{Kind: engine.Bind, Source: dir, Target: dir, Writable: writable})
			}
		}
	}
	binds := map[boundary.Protection]option{boundary.Masks: bind(scene.Dir, false), boundary.Mode: bind(scene.Dir, true), boundary.OneMount: bind(scene.Outside, true)}
	return func(c *Config) {
		if apply := binds[protection]; apply != nil {
			apply(c)
		} else {
			controls(scene)[protection](c)
		}
		if c.Kubernetes == nil {
			return
		}
		loosenedPod(func(p *core.PodSpec, main *core.Container) {
			p.SecurityContext.RunAsUser, p.SecurityContext.RunAsNonRoot, p.HostNetwork = new(int64(0)), nil, protection == boundary.NoNetwork
			switch protection {
			case boundary.Root:
				main.SecurityContext.ReadOnlyRootFilesystem = nil
			case boundary.Privileges:
				p.SecurityContext.SeccompProfile, main.SecurityContext = nil, &core.SecurityContext{Privileged: new(true)}
			case boundary.Limits:
				main.Resources = core.ResourceRequirements{}
				for _, volume := range p.Volumes {
					cmp.Or(volume.EmptyDir, &core.EmptyDirVolumeSource{}).SizeLimit = nil
				}
			}
		})(c)
	}
}

func TestBoundaryOfACopy(t *testing.T) {
	if os.Getenv("PADDOCK_TEST_NO_BIND") == "remaps" {
		t.Skip("the controls need this machine's files and network, which an engine with remapped users cannot give")
	}
	useRemote(t)
	loose := map[string]bool{}
	for protection := range controls(&boundary.Scene{}) {
		if protection != boundary.Protected {
			maps.Copy(loose, attempts(t, policy.ReadOnly, "", protection, remoteControl))
		}
	}
	// Only a mode that writes has a route to the registries.
	maps.Copy(loose, attempts(t, policy.Staged, "", boundary.Downloads, remoteControl))
	for _, mode := range []policy.Mode{policy.ReadOnly, policy.Staged} {
		compare(t, attempts(t, mode, "", "", nil), loose, 40)
	}
}

func TestWhatACopyHolds(t *testing.T) {
	useRemote(t)
	dir, data := Repo(t, Files{"top": "top\n", "sub/a": "a\n"}), Dir(t, Files{"d": "data\n", ".env": canary})
	Put(t, dir, Files{".env": canary, "sub/.env": canary})
	Check(t, os.Chmod(dir+"/top", 0o600))
	whole := func(c *Config) {
		c.Policy.MountRepository, c.Policy.Mounts = true, []policy.Mount{{Source: data, Target: "/data"}}
	}

	for _, b := range []*testBox{open(t, dir+"/sub", whole), openStaged(t, dir+"/sub", "", whole).testBox} {
		Equal(t, b.ok("whoami; getent hosts localhost >/dev/null; cat a ../top /data/d; git log --format=%s"), "paddock\na\ntop\ndata\nfirst commit\n")
		Lacks(t, b.sh("cat .env ../.env /data/.env"), canary)
		Contains(t, b.sh("touch ../x /data/x"), "'../x': Read-only file system", "'/data/x': Read-only file system")
		Equal(t, b.sh("touch x") == "", b.Writable())
	}
	Contains(t, open(t, dir, withImage(Busybox)).sh("touch /data/x"), "Read-only file system") // a VOLUME of the image
	open(t, dir, withMode(policy.ReadWrite)).ok("echo through > written")
	Equal(t, Host(t, dir, "cat", "written"), "through\n")
}
