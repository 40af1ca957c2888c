package docker

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/docker/cli/cli/config"
	"github.com/docker/cli/cli/config/configfile"
	clicontext "github.com/docker/cli/cli/context"
	dockercontext "github.com/docker/cli/cli/context/docker"
	"github.com/docker/cli/cli/context/store"
	"github.com/docker/docker/client"

	"github.com/paddock/paddock/internal/host/env"
)

// Endpoint is an engine's address, with its certificates.
type Endpoint = dockercontext.Endpoint

func dockerDir(e env.Env) string {
	return cmp.Or(e.Get(config.EnvOverrideConfigDir), filepath.Join(e.Home(), ".docker"))
}

func dockerConfig(e env.Env) (*configfile.ConfigFile, error) {
	file, err := config.Load(dockerDir(e))
	if err != nil {
		return nil, fmt.Errorf("%w; correct that file, or point DOCKER_CONFIG elsewhere", err)
	}
	return file, nil
}

// Find returns the endpoint that the Docker CLI would use.
func Find(e env.Env) (found Endpoint, _ error) {
	found.Host = e.Get(client.EnvOverrideHost)
	if found.Host != "" {
		return withTLS(e, found)
	}
	file, err := dockerConfig(e)
	if err != nil {
		return found, err
	}
	name := cmp.Or(e.Get("DOCKER_CONTEXT"), file.CurrentContext, "default")
	if name == "default" {
		found.Host = usualSocket(e, runtime.GOOS)
		return found, nil
	}
	contexts := store.New(filepath.Join(dockerDir(e), "contexts"), store.NewConfig(nil,
		store.EndpointTypeGetter(dockercontext.DockerEndpoint, func() any { return &dockercontext.EndpointMeta{} })))
	metadata, err := contexts.GetMetadata(name)
	if err != nil {
		return found, fmt.Errorf("%w; choose one that `docker context ls` shows, or set DOCKER_HOST", err)
	}
	endpoint, err := dockercontext.EndpointFromContext(metadata)
	if err != nil {
		return found, err
	}
	return dockercontext.WithTLSData(contexts, name, endpoint)
}

// withTLS reads the certificates as the Docker CLI does.
// The client's own option would go without TLS unless DOCKER_CERT_PATH is set.
func withTLS(e env.Env, endpoint dockercontext.Endpoint) (dockercontext.Endpoint, error) {
	verify := e.Get(client.EnvTLSVerify) != ""
	if !strings.HasPrefix(endpoint.Host, "tcp://") || !verify && e.Get("DOCKER_TLS") == "" {
		return endpoint, nil
	}
	dir := cmp.Or(e.Get(client.EnvOverrideCertPath), dockerDir(e))
	read := func(name string) ([]byte, error) { return os.ReadFile(filepath.Join(dir, name)) }
	authority, err := read("ca.pem")
	if err != nil && verify {
		return endpoint, fmt.Errorf("%w; set DOCKER_CERT_PATH to the directory with the engine's certificates", err)
	}
	// An engine need not ask for a certificate.
	certificate, _ := read("cert.pem")
	key, _ := read("key.pem")
	endpoint.TLSData = &clicontext.TLSData{CA: authority, Cert: certificate, Key: key}
	endpoint.SkipTLSVerify = !verify
	return endpoint, nil
}

// usualSocket looks where engines put their sockets, because MCP hosts often strip DOCKER_HOST.
func usualSocket(e env.Env, system string) string {
	if system == "windows" {
		return "npipe:////./pipe/docker_engine"
	}
	home := e.Home()
	run := cmp.Or(e.Get("XDG_RUNTIME_DIR"), fmt.Sprintf("/run/user/%d", os.Getuid()))
	for _, path := range []string{
		"/var/run/docker.sock", run + "/docker.sock",
		home + "/.docker/run/docker.sock", home + "/.docker/desktop/docker.sock",
		home + "/.colima/default/docker.sock", home + "/.config/colima/default/docker.sock",
		run + "/podman/podman.sock", "/run/podman/podman.sock",
	} {
		if _, err := os.Stat(path); err == nil {
			return "unix://" + path
		}
	}
	return client.DefaultDockerHost
}
