package box

import (
	"context"
	"io"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/docker/docker/api/types/container"

	"github.com/paddock/paddock/internal/box/workspace"
	"github.com/paddock/paddock/internal/config"
	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/engine/docker"
	"github.com/paddock/paddock/internal/host"
	"github.com/paddock/paddock/internal/host/env"
	. "github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/policy"
)

func TestMain(m *testing.M) { Main(m, testHost.Close) }

// testHost follows the variables that Main and the tests set.
var testHost = host.New(env.Process(), io.Discard)

// A testBox is an open sandbox, and the notices that it gave.
type testBox struct {
	*Sandbox
	t       testing.TB
	mu      sync.Mutex
	notices []string
}

func onPodman() bool {
	eng, err := testHost.Docker(context.Background())
	return err == nil && eng.Info().Name == "Podman"
}

func rootless() bool { return os.Getenv("PADDOCK_TEST_NO_BIND") == "rootless" }

// sandboxUser is the id under which a sandbox sees the caller's files.
func sandboxUser() int {
	if rootless() && !onPodman() {
		return 0
	}
	return os.Getuid()
}

// enforcesLimits is false on an engine that has no cgroups, for which PADDOCK_TEST_NO_LIMITS is set.
func enforcesLimits() bool { return os.Getenv("PADDOCK_TEST_NO_LIMITS") == "" }

// needsLimits skips a test that would exhaust the machine there.
func needsLimits(t testing.TB) {
	if !enforcesLimits() {
		t.Skip("the engine enforces no limits")
	}
}

type option func(*Config)

// onlyMirrors is set by make test-mirror, and on an engine that gets no binds.
func onlyMirrors() bool { return os.Getenv("PADDOCK_TEST_WORKSPACE") == workspace.MirrorKind }

// stagings lists the kinds of workspace on which this run tests mode staged.
func stagings() []string {
	if onlyMirrors() {
		return []string{workspace.MirrorKind}
	}
	return []string{workspace.OverlayKind, workspace.MirrorKind, workspace.CopyKind}
}

// withKind asks for a kind of workspace, by the setting that gives it.
func withKind(kind string) option {
	return func(c *Config) { c.Workspace = strings.Replace(kind, workspace.OverlayKind, workspace.BindKind, 1) }
}

func withImage(name string) option { return func(c *Config) { c.Policy.Image.Name = name } }

func withMode(mode policy.Mode) option {
	return func(c *Config) { c.Policy.Mode, c.Policy.MaxMode = mode, policy.ReadWrite }
}

func withLimits(change func(*policy.Limits)) option {
	return func(c *Config) { change(&c.Policy.Limits) }
}

// loosened changes each container, and skips the check from inside, which would refuse most of them.
func loosened(loosen func(*container.Config, *container.HostConfig)) option {
	return func(c *Config) {
		c.unchecked = true
		c.wrapEngine = func(eng engine.Engine) engine.Engine { return eng.(*docker.Engine).Loosened(loosen) }
	}
}

func open(t testing.TB, dir string, options ...option) *testBox {
	t.Helper()
	b := &testBox{t: t}
	config := Config{Sandbox: config.Sandbox{Dir: dir, Policy: policy.Default(), Kubernetes: testCluster()}, Notify: func(notice string) {
		b.mu.Lock()
		defer b.mu.Unlock()
		// Every sandbox gets this one there, which TestEngineDoctor checks.
		if enforcesLimits() || !strings.Contains(notice, "does not enforce limits.") {
			b.notices = append(b.notices, notice)
		}
	}}
	// A canary must show if it can be read. The tests of masking turn that back on.
	config.showValues = true
	for _, apply := range options {
		apply(&config)
	}
	if config.Workspace == workspace.BindKind {
		needsLocal(t)
	}
	if onlyMirrors() && config.Workspace == "" {
		config.Workspace = workspace.MirrorKind
	}
	b.Sandbox = Must(Open(t.Context(), testHost, config))(t)
	t.Cleanup(func() { Check(t, b.Close()) })
	return b
}

// sh returns a script's report, whatever its exit code.
func (b *testBox) sh(script string) string {
	b.t.Helper()
	report, _, err := b.Shell(b.t.Context(), Guard+script, 0)
	Check(b.t, err)
	return report
}

// ok returns the output of a script, every command of which must succeed.
func (b *testBox) ok(script string) string {
	b.t.Helper()
	report, code, err := b.Shell(b.t.Context(), Guard+"set -e\n"+script, 0)
	if err != nil || code != 0 {
		b.t.Fatalf("%s: %v\n%s", script, err, report)
	}
	return report
}

func (b *testBox) told() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return strings.Join(b.notices, "\n")
}
