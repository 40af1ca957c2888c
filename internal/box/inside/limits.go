package inside

import "strings"

// processesOfOthers is the room that the limit on a user's processes leaves for what else that user starts later,
// such as further sandboxes.
const processesOfOthers = 4096

const (
	rootlessRemedy = "A rootless engine needs cgroup v2, with its controllers delegated by systemd: " +
		"put `Delegate=cpu cpuset io memory pids` under [Service] in /etc/systemd/system/user@.service.d/delegate.conf, " +
		"and restart the machine."
	kernelRemedy = "Turn on the cgroup controllers memory, cpu and pids in the kernel that the engine runs on."
)

func (j *judgement) checkLimits() {
	lacks := j.Engine.Lacks
	// gVisor hides the limits, which are set outside it. So there the engine's word is all that there is.
	if !j.report.GVisor {
		got := j.report.Limits
		const rounding = 0.01
		lacks.Memory = !within(got.Memory, j.Spec.Memory)
		lacks.CPUs = !within(got.CPUs, j.Spec.CPUs+rounding)
		lacks.Pids = !within(got.Processes, j.Spec.Pids) && !within(got.UserProcesses, j.Spec.Pids)
	}
	var keys []string
	if lacks.Memory {
		keys = append(keys, "limits.memory")
	}
	if lacks.CPUs {
		keys = append(keys, "limits.cpus")
	}
	// A pod that runs as root has only the kubelet's limit, which it cannot see.
	if lacks.Pids && (!j.Pod || !j.Spec.Installs) {
		keys = append(keys, "limits.pids")
	}
	if keys == nil {
		return
	}
	remedy := kernelRemedy
	if j.Engine.Rootless {
		remedy = rootlessRemedy
	}
	j.notices = append(j.notices, j.Engine.Name+" does not enforce "+strings.Join(keys, ", ")+
		", so a command can take more of its machine than the policy allows. "+remedy)
}

func within[T int64 | float64](limit, most T) bool { return limit > 0 && limit <= most }
