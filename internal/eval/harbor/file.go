package harbor

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/docker/go-units"

	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/eval/task"
	"github.com/paddock/paddock/policy"
)

// file is task.toml. A key that it lacks is a feature that Paddock does not have.
type file struct {
	// These describe a task, and change nothing.
	Version, Source, Task, Metadata unread
	SchemaVersion                   unread `toml:"schema_version"`

	Artifacts   []artifact
	Agent       phase
	Verifier    verifier
	Environment environment
	Solution    struct{ Env map[string]string }
	Steps       []stepEntry
	// Strategy is "mean" or "final".
	Strategy string `toml:"multi_step_reward_strategy"`
}

// A stepEntry is a step as the file has it. What it leaves out is the task's.
type stepEntry struct {
	Name        string
	Agent       phase
	Verifier    verifier
	MinReward   thresholds `toml:"min_reward"`
	Healthcheck *healthcheck
	Artifacts   []artifact
}

// thresholds is a number for each reward, or a single one for the main reward.
type thresholds map[string]float64

func (t *thresholds) UnmarshalText(data []byte) error {
	least, err := strconv.ParseFloat(string(data), 64)
	if err != nil {
		return errors.New("min_reward must be a number, or a table of numbers")
	}
	*t = thresholds{task.MainReward: least}
	return nil
}

// A verifier says how the agent's work is checked.
type verifier struct {
	phase
	Env         map[string]string
	Mode        string `toml:"environment_mode"`
	Environment *environment
	Collect     []hook
}

// A hook is a command that prepares the artifacts.
type hook struct {
	Command, Service string
	Timeout          float64 `toml:"timeout_sec"`
	User             scalar
}

// An mcpServer has tools for the agent.
type mcpServer struct {
	Name, Transport, URL, Command string
	Args                          []string
	Headers                       map[string]string
}

// unread is a value of any shape that Paddock does not look into.
type unread any

// A phase is the agent's part of a trial, or the verifier's.
type phase struct {
	network
	Timeout float64 `toml:"timeout_sec"`
	User    scalar
}

// An environment describes a container.
type environment struct {
	network
	AllowInternet   *bool   `toml:"allow_internet"`
	BuildTimeout    float64 `toml:"build_timeout_sec"`
	Image           string  `toml:"docker_image"`
	OS, Workdir     string
	CPUs            float64
	Memory, Storage string
	MemoryMB        int64 `toml:"memory_mb"`
	StorageMB       int64 `toml:"storage_mb"`
	Env             map[string]string
	Healthcheck     *healthcheck
	GPUs            int
	GPUTypes        []string `toml:"gpu_types"`
	TPU             unread
	MCPServers      []mcpServer `toml:"mcp_servers"`
	SkillsDir       string      `toml:"skills_dir"`
}

// A healthcheck is a command that must pass before a container is used.
type healthcheck struct {
	Command       string
	Interval      float64 `toml:"interval_sec"`
	Timeout       float64 `toml:"timeout_sec"`
	StartPeriod   float64 `toml:"start_period_sec"`
	StartInterval float64 `toml:"start_interval_sec"`
	Retries       int
}

// A scalar is a string or a number.
type scalar string

func (s *scalar) UnmarshalText(data []byte) error {
	*s = scalar(data)
	return nil
}

// seconds converts a time of task.toml, or gives the fallback for none.
func seconds(value float64, fallback time.Duration) time.Duration {
	const longest = 1e7 // far more would overflow
	bounded := min(max(value, 0), longest)
	return cmp.Or(time.Duration(bounded*float64(time.Second)), fallback)
}

// inShell returns the arguments that run a line as Harbor does, or with sh in an image that has no bash.
func inShell(line string) []string {
	return []string{"sh", "-c", `command -v bash >/dev/null && exec bash -c "$0"; eval "$0"`, line}
}

// health returns the check, which is none for nil.
func (h *healthcheck) health() engine.Health {
	if h == nil {
		return engine.Health{}
	}
	return engine.Health{
		Test:        append([]string{"CMD"}, inShell(h.Command)...),
		Interval:    seconds(h.Interval, 5*time.Second),
		Timeout:     seconds(h.Timeout, 0),
		StartPeriod: seconds(h.StartPeriod, 0),
		Retries:     h.Retries,
	}
}

// unsupported names the features of the file that Paddock does not have, in order.
func (f *file) unsupported() []string {
	features := slices.Concat(f.Environment.unsupported(), f.Verifier.Environment.unsupported())
	for _, step := range f.Steps {
		features = append(features, step.Verifier.Environment.unsupported()...)
	}
	slices.Sort(features)
	return slices.Compact(features)
}

func (e *environment) unsupported() (features []string) {
	if e == nil {
		return nil
	}
	if e.GPUs > 0 {
		features = append(features, "GPUs")
	}
	if e.TPU != nil {
		features = append(features, "TPUs")
	}
	if e.OS != "" && !strings.EqualFold(e.OS, "linux") {
		features = append(features, "os = "+e.OS)
	}
	return features
}

func (e environment) limits() (policy.Limits, error) {
	const pids, defaultDisk = 4096, 10 << 30
	memory, errMemory := units.RAMInBytes(cmp.Or(strings.TrimSpace(e.Memory), "0"))
	storage, errStorage := units.RAMInBytes(cmp.Or(strings.TrimSpace(e.Storage), "0"))
	limits := policy.Default().Limits
	limits.CPUs = cmp.Or(e.CPUs, limits.CPUs)
	limits.Memory = cmp.Or(e.MemoryMB<<20, memory, limits.Memory)
	limits.Disk = cmp.Or(e.StorageMB<<20, storage, defaultDisk)
	limits.Pids = pids
	limits.CommandTimeout = task.DefaultTimeout
	return limits, errors.Join(errMemory, errStorage)
}
