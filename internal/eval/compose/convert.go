package compose

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/compose-spec/compose-go/v2/types"

	"github.com/paddock/paddock/internal/box/service"
	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/project/fsinfo"
)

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
