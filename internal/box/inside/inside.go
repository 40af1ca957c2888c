// Package inside compares what a container really got, as its guest reports it, with what the engine was asked for.
// An engine can accept a setting and then drop it, or add mounts of its own.
package inside

import (
	"errors"
	"fmt"
	"math/bits"
	"os"
	"strings"

	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/wire"
)

// maxHoles bounds those that one error names.
const maxHoles = 4

// Expected is the container that was meant.
type Expected struct {
	Spec   engine.Spec
	Engine engine.Info
	// Volumes are the image's. A container with a writable root keeps them.
	Volumes []string
	// Pod is set on Kubernetes, where a container has an interface and its network is tested by other means.
	Pod bool
}

// Inspect returns what to ask of the guest.
func (e Expected) Inspect() *wire.Inspect {
	asked := &wire.Inspect{}
	for _, m := range e.Spec.Mounts {
		asked.Targets = append(asked.Targets, targetOf(m))
		if boundDir(m) != nil {
			asked.Dirs = append(asked.Dirs, targetOf(m))
		}
	}
	asked.Targets = append(asked.Targets, e.addedPaths()...)
	// The user of an unprivileged pod is that of other pods too, so it has no limit of its own.
	if !e.Pod || e.Spec.Unprivileged {
		asked.SpareProcesses = e.Spec.Pids + processesOfOthers
	}
	return asked
}

// Judge returns an error if the container's isolation has a hole, and else notices of what else it lacks.
func (e Expected) Judge(report *wire.Report) (notices []string, _ error) {
	if report == nil {
		return nil, errors.New("the sandbox was refused, since its guest did not report what the container got; " +
			"run `paddock doctor`")
	}
	j := judgement{Expected: e, report: report, sameKernel: report.BootID != "" && report.BootID == bootID()}
	j.checkMounts()
	j.checkPrivileges()
	j.checkNetwork()
	j.checkRuntime()
	j.checkLimits()
	if len(j.holes) == 0 {
		return j.notices, nil
	}
	return nil, j.refusal()
}

// A judgement collects what is wrong with one container.
type judgement struct {
	Expected
	report *wire.Report
	// sameKernel is set if the container runs on this machine's own kernel.
	sameKernel bool

	holes, notices []string
	// remedy replaces the usual one.
	remedy string
}

// hole notes one. What the guest says may go into it, so it is cut to a line.
func (j *judgement) hole(what string) { j.holes = append(j.holes, text.Line(what, 300)) }

func (j *judgement) refusal() error {
	holes := strings.Join(j.holes[:min(len(j.holes), maxHoles)], "; ")
	if len(j.holes) > maxHoles {
		holes += fmt.Sprintf("; and %d more", len(j.holes)-maxHoles)
	}
	remedy := "Remove what changes containers there, such as a default mount, a wrapper around the runtime " +
		"or a proxy on the socket, or use another engine"
	if j.Pod {
		remedy = "Exempt pods with the label paddock.role from the admission webhook or the runtime setting that changes them"
	}
	if j.remedy != "" {
		remedy = j.remedy
	}
	return fmt.Errorf("the sandbox was refused, since %s did not isolate it as asked: %s. %s", j.Engine.Name, holes, remedy)
}

func bootID() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id") // only Linux has it
	return strings.TrimSpace(string(id))
}

// capabilityBits has the kernel's number of each capability that a spec can ask for.
var capabilityBits = map[string]int{"CHOWN": 0, "DAC_OVERRIDE": 1, "FOWNER": 3, "KILL": 5, "SETGID": 6, "SETUID": 7}

func (j *judgement) checkPrivileges() {
	unasked := j.report.Capabilities
	if j.Spec.Installs && !j.Spec.Unprivileged {
		for _, name := range engine.InstallCapabilities {
			unasked &^= 1 << capabilityBits[name]
		}
	}
	if unasked != 0 {
		j.hole(fmt.Sprintf("it has capabilities that were dropped (%d, mask %x)", bits.OnesCount64(unasked), unasked))
	}
	if !j.report.NoNewPrivileges {
		j.hole("its programs can gain privileges by setuid")
	}
	const filter = "Turn on the engine's default seccomp profile"
	switch {
	case j.report.Seccomp, j.report.GVisor:
	case j.sameKernel:
		j.hole("no seccomp filter stands between it and this machine's kernel")
		if len(j.holes) == 1 {
			j.remedy = filter
		}
	default:
		// A runtime that gives each container a virtual machine, such as Kata, has none inside.
		j.notices = append(j.notices, "The sandbox has no seccomp filter, so a command can make any system call to "+
			"the engine's kernel. "+filter+", unless each container has a kernel of its own.")
	}
}

// checkRuntime is for Podman, which takes a runtime's name and then uses its default.
func (j *judgement) checkRuntime() {
	if !j.Pod && strings.Contains(j.Spec.Runtime, "runsc") && !j.report.GVisor {
		j.hole("it does not run under gVisor")
		j.remedy = "Make " + j.Spec.Runtime + " the engine's default runtime, or remove runtime under [sandbox] in config.toml"
	}
}

func (j *judgement) checkNetwork() {
	if j.Pod {
		return
	}
	ours, _ := os.Readlink("/proc/self/ns/net") // only Linux has it
	switch {
	case j.sameKernel && ours != "" && j.report.Network == ours:
		j.hole("it shares this machine's network")
	case len(j.report.Interfaces) > 0:
		j.hole("it has the network interface " + strings.Join(j.report.Interfaces, ", "))
	}
}
