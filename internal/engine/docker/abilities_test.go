package docker

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/client"

	"github.com/paddock/paddock/internal/engine"
	. "github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/internal/wire"
)

// askedOf returns what a container is asked to be on an engine that describes itself so.
func askedOf(t *testing.T, component, info, podmanInfo string) (*container.Config, *container.HostConfig) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case strings.HasSuffix(r.URL.Path, "/libpod/info"):
			fmt.Fprint(w, podmanInfo)
		case strings.HasSuffix(r.URL.Path, "/info"):
			fmt.Fprintf(w, `{"NCPU": 4, %s}`, info)
		default:
			w.Header().Set("Api-Version", "1.45")
			fmt.Fprintf(w, `{"Os": "linux", "Components": [{"Name": %q}]}`, component)
		}
	}))
	defer server.Close()
	d := &Engine{client: Must(client.NewClientWithOpts(client.WithHost("tcp://" + server.Listener.Addr().String())))(t)}
	defer d.Close()
	Check(t, d.identify(t.Context()))
	return d.configure(engine.Spec{Command: []string{"guest", "serve"}, Memory: 1 << 30, CPUs: 2, Pids: 100})
}

func TestOnlyTheLimitsThatAnEngineHasAreAskedFor(t *testing.T) {
	const rootless = `"SecurityOptions": ["name=rootless"]`
	for _, c := range []struct{ component, info, podmanInfo, want string }{
		{"Engine", `"MemoryLimit": true, "PidsLimit": true, "CpuCfsQuota": true`, "", "true true true"},
		{"Engine", rootless + `, "MemoryLimit": true, "PidsLimit": true`, "", "true false true"},
		{"Engine", rootless, "", "false false false"},
		{"Podman Engine", `"CpuCfsQuota": false`, "", "true true true"},
		{"Podman Engine", rootless, `{"host": {"cgroupControllers": ["memory", "pids"]}}`, "true false true"},
		{"Podman Engine", rootless, `not found`, "true true true"},
	} {
		_, host := askedOf(t, c.component, c.info, c.podmanInfo)
		Equal(t, fmt.Sprint(host.Memory > 0, host.NanoCPUs > 0, host.PidsLimit != nil), c.want)
	}
}

func TestEachEngineIsAskedToConfineInItsOwnWay(t *testing.T) {
	config, host := askedOf(t, "Engine", `"DockerRootDir": "/var/lib/docker"`, "")
	Equal(t, fmt.Sprint(config.Entrypoint, host.SecurityOpt), "[guest serve] [no-new-privileges]")
	config, host = askedOf(t, "Engine", `"DockerRootDir": "/var/snap/docker/common/var-lib-docker"`, "")
	Equal(t, fmt.Sprint(config.Entrypoint, host.SecurityOpt), "[guest serve "+wire.NoNewPrivileges+"] []")
	_, host = askedOf(t, "Engine", `"SecurityOptions": ["name=seccomp,profile=unconfined"]`, "")
	Equal(t, host.SecurityOpt, []string{"no-new-privileges", "seccomp=builtin"})
}
