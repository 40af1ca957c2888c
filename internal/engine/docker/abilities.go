package docker

import (
	"context"
	"encoding/json"
	"net"
	"net/http"
	"slices"
	"strings"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/system"
	"github.com/docker/docker/client"

	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/wire"
)

// Engines differ in what they can enforce, and in how they must be asked. What a container got is checked from inside.

// learnAbilities notes those differences.
func (d *Engine) learnAbilities(ctx context.Context, host system.Info) {
	d.snap = strings.HasPrefix(host.DockerRootDir, "/var/snap/")
	d.unfiltered = slices.Contains(host.SecurityOptions, "name=seccomp,profile=unconfined")
	switch {
	case !d.podman():
		d.info.Lacks = engine.Lacks{Memory: !host.MemoryLimit, CPUs: !host.CPUCfsQuota, Pids: !host.PidsLimit}
	case d.info.Rootless:
		d.info.Lacks = d.podmanLacks(ctx)
	}
}

// podmanLacks asks Podman's own API, since its answer in Docker's says nothing of what is delegated to its user.
// If that fails, every limit is asked for.
func (d *Engine) podmanLacks(ctx context.Context) engine.Lacks {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+client.DummyHost+"/v3.0.0/libpod/info", nil)
	if err != nil {
		return engine.Lacks{}
	}
	transport := &http.Transport{DisableKeepAlives: true}
	transport.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) { return d.client.Dialer()(ctx) }
	response, err := transport.RoundTrip(request)
	if err != nil {
		return engine.Lacks{}
	}
	defer response.Body.Close()
	var info struct {
		Host struct{ CgroupControllers *[]string }
	}
	if json.NewDecoder(response.Body).Decode(&info) != nil || info.Host.CgroupControllers == nil {
		return engine.Lacks{}
	}
	lacks := func(controller string) bool { return !slices.Contains(*info.Host.CgroupControllers, controller) }
	return engine.Lacks{Memory: lacks("memory"), CPUs: lacks("cpu"), Pids: lacks("pids")}
}

// resources leaves out the limits that the engine lacks. It would refuse some of those, and warn of the others.
func (d *Engine) resources(spec engine.Spec) (limits container.Resources) {
	if !d.info.Lacks.Memory {
		limits.Memory = spec.Memory
		limits.MemorySwap = spec.Memory
	}
	if !d.info.Lacks.CPUs {
		limits.NanoCPUs = int64(min(spec.CPUs, float64(d.info.CPUs)) * 1e9)
	}
	if !d.info.Lacks.Pids {
		limits.PidsLimit = new(spec.Pids)
	}
	return limits
}

// confine forbids new privileges, and has system calls filtered.
func (d *Engine) confine(config *container.Config, host *container.HostConfig) {
	if d.snap {
		// AppArmor lets no process leave the snap's profile for the container's once new privileges are forbidden.
		// So the guest forbids them, as the first thing that it does.
		config.Entrypoint = append(slices.Clip(config.Entrypoint), wire.NoNewPrivileges)
	} else {
		host.SecurityOpt = append(host.SecurityOpt, "no-new-privileges")
	}
	if d.unfiltered && !d.podman() {
		host.SecurityOpt = append(host.SecurityOpt, "seccomp=builtin")
	}
}
