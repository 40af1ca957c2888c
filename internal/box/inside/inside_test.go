package inside

import (
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/engine"
	. "github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/internal/wire"
)

func TestMain(m *testing.M) { Main(m) }

var expected = Expected{
	Engine: engine.Info{Name: "Docker"},
	Spec:   engine.Spec{Memory: 1 << 30, CPUs: 2, Pids: 100, Mounts: []engine.Mount{{Target: "/project/"}}},
}

// judge takes the report of a container that got all it should, and changes that first.
func judge(e Expected, change func(*wire.Report)) (notices string, _ error) {
	report := &wire.Report{
		NoNewPrivileges: true,
		Seccomp:         true,
		Mounts:          []wire.Mount{{Path: "/", ReadOnly: true}, {Path: "/project", ReadOnly: true}, {Path: "/dev", Type: "tmpfs"}},
		Limits:          wire.Limits{Memory: 1 << 30, CPUs: 2, Processes: 100},
	}
	change(report)
	all, err := e.Judge(report)
	return strings.Join(all, " "), err
}

func TestEachHoleRefusesTheContainer(t *testing.T) {
	Equal(t, Must(judge(expected, func(*wire.Report) {}))(t), "")
	for hole, change := range map[string]func(*wire.Report){
		"its root is writable":           func(r *wire.Report) { r.Mounts[0].ReadOnly = false },
		"/project/ is writable":          func(r *wire.Report) { r.Mounts[1].ReadOnly = false },
		"nothing is mounted at /project": func(r *wire.Report) { r.Mounts = r.Mounts[:1] },
		"a mount at /home":               func(r *wire.Report) { r.Mounts = append(r.Mounts, wire.Mount{Path: "/home", ReadOnly: true}) },
		"a mount at /dev":                func(r *wire.Report) { r.Mounts[2].Type = "ext4" },
		"capabilities that were dropped": func(r *wire.Report) { r.Capabilities = 1 },
		"gain privileges":                func(r *wire.Report) { r.NoNewPrivileges = false },
		"network interface eth0":         func(r *wire.Report) { r.Interfaces = []string{"eth0"} },
		"settings in /proc/sys":          func(r *wire.Report) { r.RealRoot = true },
	} {
		_, err := judge(expected, change)
		Fails(t, err, "Docker did not isolate it", hole)
	}
	_, err := expected.Judge(nil)
	Fails(t, err, "did not report")
}

func TestMissingLimitsAreOnlyNoticed(t *testing.T) {
	notices := Must(judge(expected, func(r *wire.Report) { r.Limits = wire.Limits{CPUs: 8, UserProcesses: 100} }))(t)
	Contains(t, notices, "does not enforce limits.memory, limits.cpus, so")
}

func TestInstallsAllowOnlyTheirOwnCapabilities(t *testing.T) {
	const chown, sysAdmin = 1 << 0, 1 << 21
	installs := expected
	installs.Spec.Installs = true
	Must(judge(installs, func(r *wire.Report) { r.Capabilities = chown }))(t)
	_, err := judge(installs, func(r *wire.Report) { r.Capabilities = chown | sysAdmin })
	Fails(t, err, "mask 200000")
}

func TestGVisorThatWasAskedForMustBeThere(t *testing.T) {
	sandboxed := expected
	sandboxed.Spec.Runtime = "runsc"
	_, err := judge(sandboxed, func(*wire.Report) {})
	Fails(t, err, "does not run under gVisor", "default runtime")
}

func TestOnlyAnOverlayUnderGVisorMayLookWritable(t *testing.T) {
	looksWritable := func(underGVisor bool) func(*wire.Report) {
		return func(r *wire.Report) {
			r.GVisor = underGVisor
			r.Mounts[1] = wire.Mount{Path: "/project", Type: "overlay"}
		}
	}
	overlay := expected
	overlay.Spec.Mounts = []engine.Mount{{Kind: engine.Overlay, Target: "/project"}}
	Must(judge(overlay, looksWritable(true)))(t)
	_, err := judge(overlay, looksWritable(false))
	Fails(t, err, "/project is writable")
	_, err = judge(expected, looksWritable(true))
	Fails(t, err, "/project/ is writable")
}
