// Package compose reads the Compose file of a Harbor task. It reads no file outside the task, and no variable of the host.
package compose

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/compose-spec/compose-go/v2/dotenv"
	"github.com/compose-spec/compose-go/v2/loader"
	"github.com/compose-spec/compose-go/v2/template"
	"github.com/compose-spec/compose-go/v2/types"
	"github.com/sirupsen/logrus"

	"github.com/paddock/paddock/internal/box/service"
	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/text/jsonx"
	"github.com/paddock/paddock/policy"
)

// FileName is the only name under which Harbor reads such a file.
const FileName = "docker-compose.yaml"

const (
	maxFile     = 1 << 20
	maxServices = 32
	// These stand in the file for the agent's image, and for the directories in which Harbor would keep its logs.
	mainImage = "paddock-main"
	hostLogs  = "/paddock-logs"
)

// Idle is the command that the agent's container has, unless the file gives another.
var Idle = []string{"sh", "-c", "sleep infinity"}

// A Service is a container of the file. If it has a Build, its Image is still to be made.
type Service struct {
	service.Member
	Build *Build
}

// A Build is a directory with a Dockerfile.
type Build struct {
	// Dockerfile is a path from Dir, or "" for the usual one.
	Dir, Dockerfile, Target string
	Args                    map[string]string
}

// Source says where a file is, and what Harbor would lay it over.
type Source struct {
	Dir, TaskDir string
	// Main has the image or the build of the agent's container, if the task gives one.
	Main      Service
	Limits    policy.Limits
	Variables map[string]string
}

// Read returns the agent's container, and the others in the order of their names. Its error may be a Refusal.
func (s Source) Read() (main Service, others []Service, _ error) {
	project, err := s.load()
	if err != nil {
		return main, nil, fmt.Errorf("%s: %w", filepath.Join(s.Dir, FileName), err)
	}
	for _, name := range slices.Sorted(maps.Keys(project.Services)) {
		converted := s.convert(project, project.Services[name])
		if name == service.Main {
			main = converted
		} else {
			others = append(others, converted)
		}
	}
	return main, others, nil
}

func (s Source) load() (*types.Project, error) {
	content, err := fsinfo.ReadText(filepath.Join(s.Dir, FileName), maxFile)
	if err != nil {
		return nil, err
	}
	variables, err := s.variables()
	if err != nil {
		return nil, err
	}
	base := fmt.Appendf(nil, `{"services": {%q: {"image": %q, "command": %s}}}`, service.Main, mainImage, jsonx.Raw(Idle))
	details := types.ConfigDetails{
		WorkingDir:  s.Dir,
		Environment: variables,
		ConfigFiles: []types.ConfigFile{{Filename: "main", Content: base}, {Filename: FileName, Content: []byte(content)}},
	}
	project, err := loader.LoadWithContext(context.Background(), details, readNothingElse)
	if err != nil {
		return nil, err
	}
	if refused := s.refusals(project, content); len(refused) > 0 {
		return nil, refused
	}
	return project.WithServicesEnvironmentResolved(true)
}

// readNothingElse keeps the library from the files that this one names, until those have been checked.
func readNothingElse(o *loader.Options) {
	logrus.SetLevel(logrus.ErrorLevel) // or the library prints its warnings, with no task's name
	o.SetProjectName("task", true)
	o.SkipInclude = true
	o.SkipExtends = true
	o.SkipResolveEnvironment = true
	o.SkipResolveLabels = true
	o.Interpolate.Substitute = func(value string, mapping template.Mapping) (string, error) {
		return template.SubstituteWithOptions(value, mapping, template.WithoutLogging)
	}
}

// variables returns those of a .env beside the file, the task's, and those that Harbor sets.
func (s Source) variables() (map[string]string, error) {
	all := map[string]string{}
	if file := filepath.Join(s.Dir, ".env"); fsinfo.Exists(file) && s.holds(file) {
		var err error
		all, err = dotenv.GetEnvFromFile(s.Variables, []string{file})
		if err != nil {
			return nil, err
		}
	}
	maps.Copy(all, s.Variables)
	all["MAIN_IMAGE_NAME"] = mainImage
	all["PREBUILT_IMAGE_NAME"] = mainImage
	all["CONTEXT_DIR"] = s.Dir
	all["TEST_DIR"] = "/tests"
	all["CPUS"] = fmt.Sprint(s.Limits.CPUs)
	all["MEMORY"] = fmt.Sprintf("%dM", s.Limits.Memory>>20)
	for kind, dir := range map[string]string{"VERIFIER_LOGS": "verifier", "AGENT_LOGS": "agent", "ARTIFACTS": "artifacts"} {
		all["HOST_"+kind+"_PATH"] = hostLogs
		all["ENV_"+kind+"_PATH"] = "/logs/" + dir
	}
	return all, nil
}

// holds reports whether a path, with its links followed, lies in the task.
func (s Source) holds(path string) bool {
	root, errRoot := filepath.EvalSymlinks(s.TaskDir)
	target, errTarget := filepath.EvalSymlinks(path)
	return cmp.Or(errRoot, errTarget) == nil && fsinfo.Contains(root, target)
}

// values leaves out a name that has none.
func values(given types.MappingWithEquals) map[string]string {
	set := map[string]string{}
	for name, value := range given {
		if value != nil {
			set[name] = *value
		}
	}
	return set
}

func restartOf(given string) string {
	switch {
	case given == "always" || given == "unless-stopped":
		return "always"
	case strings.HasPrefix(given, "on-failure"):
		return "on-failure"
	}
	return ""
}

var stages = map[string]service.Stage{
	types.ServiceConditionHealthy:               service.Healthy,
	types.ServiceConditionCompletedSuccessfully: service.Completed,
}

func (s Source) convert(project *types.Project, given types.ServiceConfig) Service {
	converted := s.imageOf(project, given)
	converted.Name = given.Name
	converted.Env = values(given.Environment)
	converted.Entrypoint = given.Entrypoint
	converted.Command = given.Command
	converted.User = given.User
	converted.Dir = given.WorkingDir
	converted.Health = healthOf(given.HealthCheck)
	converted.Restart = restartOf(given.Restart)
	converted.Hosts = hostsOf(project, given)
	converted.After = map[string]service.Stage{}
	for name, dependency := range given.DependsOn {
		converted.After[name] = stages[dependency.Condition]
	}
	// A volume that only one container has is a directory of that container.
	for _, volume := range given.Volumes {
		converted.Dirs = append(converted.Dirs, volume.Target)
	}
	for _, entry := range given.Tmpfs {
		dir, _, _ := strings.Cut(entry, ":")
		converted.Dirs = append(converted.Dirs, dir)
	}
	return converted
}

// imageOf returns a Service with only its image or its build. One may name the image that another builds.
func (s Source) imageOf(project *types.Project, given types.ServiceConfig) (found Service) {
	isMain := given.Name == service.Main
	switch {
	case given.Build != nil && (!isMain || fsinfo.Exists(dockerfileOf(given.Build))):
		dockerfile, _ := filepath.Rel(given.Build.Context, dockerfileOf(given.Build)) // both are absolute
		found.Build = &Build{Dir: given.Build.Context, Target: given.Build.Target, Args: values(given.Build.Args)}
		if dockerfile != "Dockerfile" {
			found.Build.Dockerfile = filepath.ToSlash(dockerfile)
		}
		return found
	case isMain && (given.Image == mainImage || s.Main.Build != nil):
		found.Image = s.Main.Image
		found.Build = s.Main.Build
		return found
	}
	for _, name := range slices.Sorted(maps.Keys(project.Services)) {
		other := project.Services[name]
		if !isMain && other.Image == given.Image && (other.Build != nil || name == service.Main) {
			return s.imageOf(project, other)
		}
	}
	found.Image = given.Image
	return found
}

func dockerfileOf(build *types.BuildConfig) string {
	if filepath.IsAbs(build.Dockerfile) {
		return build.Dockerfile
	}
	return filepath.Join(build.Context, build.Dockerfile)
}

func healthOf(given *types.HealthCheckConfig) engine.Health {
	switch {
	case given == nil:
		return engine.Health{}
	case given.Disable:
		return engine.Health{Test: []string{"NONE"}}
	}
	duration := func(d *types.Duration) time.Duration { return time.Duration(*cmp.Or(d, new(types.Duration))) }
	const mostRetries = 100_000
	return engine.Health{
		Test:        given.Test,
		Interval:    duration(given.Interval),
		Timeout:     duration(given.Timeout),
		StartPeriod: duration(given.StartPeriod),
		Retries:     int(min(*cmp.Or(given.Retries, new(uint64)), mostRetries)),
	}
}

// hostsOf names each service that shares a network with this one, in all the ways in which it is known there.
func hostsOf(project *types.Project, own types.ServiceConfig) map[string]string {
	hosts := map[string]string{}
	add := func(other types.ServiceConfig, aliases ...string) {
		for _, host := range append([]string{other.Name, other.ContainerName, other.Hostname}, aliases...) {
			if host != "" {
				hosts[strings.ToLower(host)] = other.Name
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(project.Services)) {
		other := project.Services[name]
		for network, settings := range other.Networks {
			if _, shared := own.Networks[network]; shared {
				add(other, cmp.Or(settings, &types.ServiceNetworkConfig{}).Aliases...)
			}
		}
	}
	for _, link := range own.Links {
		if name, alias, hasAlias := strings.Cut(link, ":"); hasAlias && hosts[strings.ToLower(name)] != "" {
			hosts[strings.ToLower(alias)] = name
		}
	}
	add(own)
	return hosts
}
