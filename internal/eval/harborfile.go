package eval

import (
	"cmp"
	"errors"
	"strings"
	"time"

	"github.com/docker/go-units"

	"github.com/paddock/paddock/policy"
)

// harborFile is task.toml. A key that it lacks is a feature that Paddock does not have.
type harborFile struct {
	// These describe a task, and change nothing.
	Version, Source, Task, Metadata unread
	SchemaVersion                   unread `toml:"schema_version"`

	Artifacts []artifact
	Agent     phase
	Verifier  struct {
		phase
		Env         map[string]string
		Mode        string `toml:"environment_mode"`
		Environment *environment
		Collect     []unread
	}
	Environment environment
	Solution    struct{ Env map[string]string }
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
	MCPServers      []unread `toml:"mcp_servers"`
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

// An artifact is a path, or a table with one. Its destination only says where Harbor keeps a copy.
type artifact struct{ Source, Destination, Service string }

func (a *artifact) UnmarshalText(data []byte) error {
	a.Source = string(data)
	return nil
}

// seconds converts a time of task.toml, or gives the fallback for none.
func seconds(value float64, fallback time.Duration) time.Duration {
	const longest = 1e7 // far more would overflow
	bounded := min(max(value, 0), longest)
	return cmp.Or(time.Duration(bounded*float64(time.Second)), fallback)
}

// unsupported names the features of the file that Paddock does not have, some perhaps twice.
func (f *harborFile) unsupported() []string {
	features := f.Environment.unsupported()
	if f.Verifier.Environment != nil {
		features = append(features, f.Verifier.Environment.unsupported()...)
	}
	if len(f.Verifier.Collect) > 0 {
		features = append(features, "verifier.collect")
	}
	for _, a := range f.Artifacts {
		if a.Service != "" && a.Service != "main" {
			features = append(features, "another service's artifact")
		}
	}
	return features
}

func (e environment) unsupported() (features []string) {
	if e.GPUs > 0 {
		features = append(features, "GPUs")
	}
	if len(e.MCPServers) > 0 {
		features = append(features, "mcp_servers")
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
	limits.CommandTimeout = defaultTimeout
	return limits, errors.Join(errMemory, errStorage)
}
