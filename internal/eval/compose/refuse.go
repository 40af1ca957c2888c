package compose

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/compose-spec/compose-go/v2/types"

	"github.com/paddock/paddock/internal/box/service"
	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/text/jsonx"
)

// A Refusal lists what a valid file asks for, and does not get.
type Refusal []string

func (r Refusal) Error() string {
	return "Paddock refuses " + strings.Join(r, "; ") + "; run the task with Harbor, or leave it out with --task"
}

const breaksTheBoundary = ", which would break the sandbox's boundary"

var (
	// honoured lists the keys of a service that have their effect, or that are looked into below.
	honoured = strings.Fields(`build image command entrypoint environment env_file user working_dir healthcheck depends_on
		restart networks network_mode hostname container_name links volumes tmpfs cap_add security_opt deploy`)
	// harmless lists those that are passed over. The limits are the task's, and no port is published.
	harmless = strings.Fields(`expose ports labels annotations logging init tty stdin_open attach develop profiles platform
		pull_policy stop_signal stop_grace_period cap_drop read_only ulimits shm_size cpus cpu_count cpu_shares
		mem_limit mem_reservation memswap_limit pids_limit`)
	dangerous = strings.Fields(`privileged pid ipc uts cgroup cgroup_parent userns_mode devices device_cgroup_rules gpus
		sysctls runtime use_api_socket`)
	buildKeys = strings.Fields(`context dockerfile args target labels tags cache_from no_cache pull platforms shm_size`)
	// capabilities lists those that every container of a task has the use of.
	capabilities = strings.Fields(`CHOWN DAC_OVERRIDE FOWNER SETUID SETGID KILL NET_BIND_SERVICE`)

	// includes finds the one key that the library drops when it is told not to follow it.
	includes = text.Pattern(`(?m)^["']?include["']?\s*:`)
)

func (s Source) refusals(project *types.Project, content string) (refused Refusal) {
	if includes().MatchString(content) {
		refused = append(refused, "include")
	}
	if len(project.Services) > maxServices {
		refused = append(refused, fmt.Sprintf("more than %d services", maxServices))
	}
	for name, network := range project.Networks {
		if network.External || network.Driver == "host" {
			refused = append(refused, "the external network "+name+breaksTheBoundary)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(project.Services)) {
		given := project.Services[name]
		all := slices.Concat(keyRefusals(given), valueRefusals(given), s.fileRefusals(given), volumeRefusals(project, given))
		for _, what := range all {
			refused = append(refused, "in service "+name+": "+what)
		}
	}
	return refused
}

// keysOf returns those that are set.
func keysOf[T types.ServiceConfig | *types.BuildConfig](given T) (keys []string) {
	fields, _ := jsonx.Lenient[map[string]json.RawMessage](jsonx.Raw(given)) // it is an object, or null
	return slices.Sorted(maps.Keys(fields))
}

func keyRefusals(given types.ServiceConfig) (refused []string) {
	for _, key := range keysOf(given) {
		switch {
		case slices.Contains(dangerous, key):
			refused = append(refused, key+breaksTheBoundary)
		case !slices.Contains(honoured, key) && !slices.Contains(harmless, key):
			refused = append(refused, key)
		}
	}
	for _, key := range keysOf(given.Build) {
		if !slices.Contains(buildKeys, key) {
			refused = append(refused, "build."+key)
		}
	}
	return refused
}

func valueRefusals(given types.ServiceConfig) (refused []string) {
	switch given.NetworkMode {
	case "", "bridge", "none":
	case "host":
		refused = append(refused, "network_mode: host"+breaksTheBoundary)
	default:
		refused = append(refused, "network_mode: "+given.NetworkMode)
	}
	for _, capability := range given.CapAdd {
		if !slices.Contains(capabilities, strings.TrimPrefix(strings.ToUpper(capability), "CAP_")) {
			refused = append(refused, "cap_add: "+capability+breaksTheBoundary)
		}
	}
	for _, option := range given.SecurityOpt {
		if !strings.HasPrefix(option, "no-new-privileges") {
			refused = append(refused, "security_opt: "+option+breaksTheBoundary)
		}
	}
	for _, network := range given.Networks {
		if network != nil && network.Ipv4Address+network.Ipv6Address != "" {
			refused = append(refused, "a fixed address (ipv4_address or ipv6_address)")
		}
	}
	if given.GetScale() != 1 {
		refused = append(refused, "deploy.replicas")
	}
	if d := given.Deploy; d != nil && d.Resources.Reservations != nil && len(d.Resources.Reservations.Devices) > 0 {
		refused = append(refused, "devices"+breaksTheBoundary)
	}
	if stages[given.DependsOn[service.Main].Condition] != service.Started {
		refused = append(refused, "depends_on that waits for more than the start of main")
	}
	return refused
}

func (s Source) fileRefusals(given types.ServiceConfig) (refused []string) {
	for _, file := range given.EnvFiles {
		isMissing := !fsinfo.Exists(file.Path) && fsinfo.Contains(s.TaskDir, file.Path)
		if !s.holds(file.Path) && !isMissing {
			refused = append(refused, "an env_file outside the task"+breaksTheBoundary)
		}
	}
	if given.Build == nil {
		return refused
	}
	dockerfile := dockerfileOf(given.Build)
	switch {
	case !s.holds(given.Build.Context):
		refused = append(refused, "a build.context that is no folder of the task: "+given.Build.Context)
	case !fsinfo.Contains(given.Build.Context, dockerfile) || fsinfo.Exists(dockerfile) && !s.holds(dockerfile):
		refused = append(refused, "a build.dockerfile outside its context")
	}
	return refused
}

func volumeRefusals(project *types.Project, given types.ServiceConfig) (refused []string) {
	for _, volume := range given.Volumes {
		named := project.Volumes[volume.Source]
		switch {
		case volume.Source == hostLogs && given.Name == service.Main, volume.Type == types.VolumeTypeTmpfs:
		case volume.Type != types.VolumeTypeVolume || bool(named.External) || len(named.DriverOpts) > 0:
			refused = append(refused, fmt.Sprintf("volumes: a mount of the host's %s%s (COPY a file of the task into the image)",
				volume.Source, breaksTheBoundary))
		case volume.Source != "" && usersOf(project, volume.Source) > 1:
			refused = append(refused, "volumes: "+volume.Source+", which several mounts share")
		}
	}
	return refused
}

func usersOf(project *types.Project, volume string) (count int) {
	for _, given := range project.Services {
		for _, mounted := range given.Volumes {
			if mounted.Source == volume {
				count++
			}
		}
	}
	return count
}
