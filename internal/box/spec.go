package box

import (
	"math"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/box/workspace"
	"github.com/paddock/paddock/internal/box/workspace/platform"
	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/host"
	"github.com/paddock/paddock/internal/image"
	"github.com/paddock/paddock/internal/project/workdir"
	"github.com/paddock/paddock/internal/wire"
	"github.com/paddock/paddock/policy"
)

// spec describes the container that a workspace asks for.
func (c Config) spec(p platform.Platform, needs workspace.ContainerSpec) engine.Spec {
	limits := c.Policy.Limits
	info := p.Engine.Info()
	spec := engine.Spec{
		Image:      p.Image.ID,
		Arch:       p.Image.Arch,
		Command:    []string{wire.GuestPath, "serve"},
		Env:        c.environment(needs.Env),
		Dir:        workdir.Inside(c.Dir),
		UID:        info.UID,
		GID:        info.GID,
		Mounts:     needs.Mounts,
		Load:       needs.Load,
		NeedsHosts: needs.NeedsHosts,
		Routed:     c.routed(),
		Addresses:  listedAddresses(c.Policy.Allow),
		Memory:     limits.Memory,
		CPUs:       limits.CPUs,
		Pids:       limits.Pids,
		Owner:      p.Owner.ID,
		Scope:      p.Owner.Scope,
		Runtime:    c.Runtime,
		Label:      c.SELinuxLabel,
	}
	if needs.AllowPackageInstalls {
		spec.Installs = true
		spec.UID = 0
		spec.GID = 0
		spec.Disk = limits.Disk
	}
	if c.adjust != nil {
		c.adjust(&spec)
	}
	return spec
}

// hello adds the limits that the guest keeps itself.
func (c Config) hello(h *host.Host, needs workspace.ContainerSpec) wire.Hello {
	hello := needs.Hello
	hello.CPUs = int(math.Ceil(c.Policy.Limits.CPUs))
	hello.FirstCPU = h.NextCPUs(hello.CPUs)
	if image.HasSetUpSources(c.Policy.Image) && c.Scratch == nil {
		hello.Project = workdir.Inside(c.policyDir())
	}
	hello.MaxFile = uint64(c.Policy.Limits.Disk)
	// A pod has no limit on its processes, and one for root would count those of other pods.
	if c.Kubernetes != nil && !needs.AllowPackageInstalls {
		hello.MaxProcesses = uint64(c.Policy.Limits.Pids)
	}
	return hello
}

// environment lets the policy's variables replace all others.
func (c Config) environment(ofWorkspace []string) []string {
	variables := slices.Concat(proxyEnvironment(c.Policy), []string{
		"TMPDIR=/tmp", "TERM=dumb", "PAGER=cat",
		"GIT_TERMINAL_PROMPT=0", "GIT_OPTIONAL_LOCKS=0", "GIT_EDITOR=true", "GIT_DISCOVERY_ACROSS_FILESYSTEM=1",
		// On a refusal these would retry for up to a minute before they failed.
		"npm_config_fetch_retries=0", "PIP_RETRIES=0",
		// .NET would keep its compiled code in a sparse file of terabytes, and be killed by the limit on a file's size.
		"DOTNET_EnableWriteXorExecute=0",
	}, ofWorkspace)
	// Some releases of Node warn of this on standard error, which fails tests that read that.
	if c.online() {
		variables = append(variables, "NODE_USE_ENV_PROXY=1")
	}
	// Where the route to the registries is closed, `uv run` must make do with what is installed.
	if c.Policy.Packages {
		variables = append(variables, "UV_NO_SYNC=1")
	}
	for name, value := range c.Policy.Env {
		variables = slices.DeleteFunc(variables, func(entry string) bool { return strings.HasPrefix(entry, name+"=") })
		variables = append(variables, name+"="+value)
	}
	return variables
}

// proxyEnvironment points every common client at the guest's proxy port.
func proxyEnvironment(p policy.Policy) (variables []string) {
	// The sandbox's own servers are reached directly, unless the policy means the host's by that name.
	var direct []string
	for _, name := range []string{"localhost", "127.0.0.1", "::1"} {
		names := func(entry string) bool { return strings.HasPrefix(strings.TrimPrefix(entry, "["), name) }
		if !slices.ContainsFunc(p.Allow, names) {
			direct = append(direct, name)
		}
	}
	add := func(name, value string) {
		variables = append(variables, name+"="+value, strings.ToUpper(name)+"="+value)
	}
	add("http_proxy", "http://"+wire.ProxyAddress)
	add("https_proxy", "http://"+wire.ProxyAddress)
	add("no_proxy", strings.Join(direct, ","))
	return variables
}
