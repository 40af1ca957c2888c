package eval

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/docker/go-units"

	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/session"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/text/tomlx"
	"github.com/paddock/paddock/policy"
)

const (
	maxTaskFile    = 1 << 20
	defaultTimeout = 10 * time.Minute
)

// harborFile is task.toml. A key that it lacks is a feature that Paddock does not have.
type harborFile struct {
	// These describe a task, and change nothing.
	Version, Source, Task, Metadata notes
	SchemaVersion                   notes `toml:"schema_version"`

	Artifacts []artifact
	Agent     phase
	Verifier  struct {
		phase
		Env         map[string]string
		Mode        string `toml:"environment_mode"`
		Environment *environment
		Collect     []notes
	}
	Environment environment
	Solution    struct{ Env map[string]string }
}

type notes any

type phase struct {
	network
	Timeout float64 `toml:"timeout_sec"`
	User    scalar
}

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
	MCPServers      []notes  `toml:"mcp_servers"`
}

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

func seconds(value float64, fallback time.Duration) time.Duration {
	return cmp.Or(time.Duration(min(max(value, 0), 1e7)*float64(time.Second)), fallback)
}

type harborTask struct {
	brief
	harborFile
	dir     string
	options *Options
	// unsupported is why every trial of it is an error.
	unsupported     error
	agent, verifier *venue // the same, unless the verifier has a container of its own
}

func (t *harborTask) about() brief { return t.brief }

func readText(path string, limit int64) (string, error) {
	content, err := fsinfo.ReadFile(path, limit)
	if err != nil {
		return "", err
	}
	decoded, err := text.Decode(content)
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	return decoded, nil
}

// readTOML returns the keys that the value has no place for, each with its line.
func readTOML[T any](path string, into *T) (unknown []string, _ error) {
	content, err := readText(path, maxTaskFile)
	if err != nil {
		return nil, err
	}
	keys, err := tomlx.Decode(content, into)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	for _, key := range keys {
		unknown = append(unknown, fmt.Sprintf("%s (line %d)", key.Name, key.Line))
	}
	return unknown, nil
}

// canary matches the markers at the top of an instruction, which are not for the agent.
var canary = text.Pattern(`(?i)\A(?:[ \t]*(?:<!--.*canary.*-->|#.*canary.*)\s*\n)+`)

func loadHarbor(o *Options, name, dir string) (*harborTask, error) {
	t := &harborTask{dir: dir, options: o}
	missing, err := readTOML(filepath.Join(dir, "task.toml"), &t.harborFile)
	if err != nil {
		return nil, err
	}
	t.name, t.timeout = name, seconds(t.Agent.Timeout, 0)
	if missing = append(missing, t.lacking()...); len(missing) > 0 {
		t.unsupported = fmt.Errorf("the task uses what Paddock does not support: %s; run it with Harbor, or leave it out with --task", strings.Join(missing, ", "))
		return t, nil
	}
	prompt, err := readText(filepath.Join(dir, "instruction.md"), session.MaxPrompt)
	if err != nil {
		return nil, err
	}
	t.prompt = canary().ReplaceAllString(prompt, "")
	if err := t.findVenues(); err != nil {
		return nil, fmt.Errorf("task %s: %w", name, err)
	}
	return t, nil
}

func (t *harborTask) lacking() (features []string) {
	for _, env := range []*environment{&t.Environment, cmp.Or(t.Verifier.Environment, &environment{})} {
		for feature, used := range map[string]bool{
			"GPUs": env.GPUs > 0, "mcp_servers": len(env.MCPServers) > 0, "os = " + env.OS: !strings.EqualFold(cmp.Or(env.OS, "linux"), "linux"),
			"verifier.collect":           len(t.Verifier.Collect) > 0,
			"another service's artifact": slices.ContainsFunc(t.Artifacts, func(a artifact) bool { return cmp.Or(a.Service, "main") != "main" }),
		} {
			if used {
				features = append(features, feature)
			}
		}
	}
	for _, name := range []string{"environment/docker-compose.yaml", "environment/docker-compose.yml", "tests/docker-compose.yaml"} {
		if fsinfo.Exists(filepath.Join(t.dir, name)) {
			features = append(features, "compose ("+name+")")
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(features)))
}

// findVenues decides on the containers as Harbor does.
func (t *harborTask) findVenues() (err error) {
	agentDir, tests := filepath.Join(t.dir, "environment"), filepath.Join(t.dir, "tests")
	if t.agent, err = newVenue(t.options, t.Environment, agentDir); err != nil {
		return err
	}
	t.verifier = t.agent
	switch own := cmp.Or(t.Verifier.Environment, &environment{}); {
	case !slices.Contains([]string{"", "shared", "separate"}, t.Verifier.Mode):
		return fmt.Errorf(`verifier.environment_mode is %q; use "shared" or "separate"`, t.Verifier.Mode)
	case t.Verifier.Mode == "separate" || t.Verifier.Environment != nil:
		env, dir := *cmp.Or(t.Verifier.Environment, &t.Environment), tests
		if env.Image = own.Image; own.Image == "" && !fsinfo.Exists(filepath.Join(tests, "Dockerfile")) {
			env.Image, dir = t.Environment.Image, agentDir
		}
		if t.verifier, err = newVenue(t.options, env, dir); err != nil {
			return err
		}
		t.verifier.hasTests = dir == tests
	}
	for i, a := range t.Artifacts {
		if t.Artifacts[i].Source = path.Clean(a.Source); !path.IsAbs(a.Source) || t.Artifacts[i].Source == "/" {
			return fmt.Errorf("the artifact %q must be an absolute path below /", a.Source)
		}
	}
	if !t.verifier.hasTests && !fsinfo.Exists(filepath.Join(tests, "test.sh")) {
		return errors.New("it has no tests/test.sh")
	}
	return errors.Join(t.Agent.check(), t.Verifier.check())
}

func (e environment) limits() (policy.Limits, error) {
	limits := policy.Default().Limits
	limits.CPUs, limits.Pids, limits.Disk, limits.CommandTimeout = cmp.Or(e.CPUs, limits.CPUs), 4096, 10<<30, defaultTimeout
	memory, errMemory := units.RAMInBytes(cmp.Or(strings.TrimSpace(e.Memory), "0"))
	storage, errStorage := units.RAMInBytes(cmp.Or(strings.TrimSpace(e.Storage), "0"))
	limits.Memory, limits.Disk = cmp.Or(e.MemoryMB<<20, memory, limits.Memory), cmp.Or(e.StorageMB<<20, storage, limits.Disk)
	return limits, errors.Join(errMemory, errStorage)
}

var template = text.Pattern(`^\$\{([^}:]+)(:-(.*))?\}$`)

// variables fills in ${NAME} and ${NAME:-default}, from only those variables of the host that the user named.
func (o *Options) variables(env map[string]string) (map[string]string, error) {
	filled := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		switch parts := template().FindStringSubmatch(env[name]); {
		case parts == nil:
			filled[name] = env[name]
		case slices.Contains(o.Env, parts[1]):
			filled[name] = o.settings.Getenv(parts[1])
		case parts[2] != "":
			filled[name] = parts[3]
		default:
			return nil, fmt.Errorf("the task asks for this machine's variable %[1]s; if you trust it with that, pass --env %[1]s", parts[1])
		}
	}
	return filled, nil
}
