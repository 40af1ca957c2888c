package engine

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
)

func dockerDir() string {
	home, _ := os.UserHomeDir()
	return cmp.Or(os.Getenv(config.EnvOverrideConfigDir), filepath.Join(home, ".docker"))
}

func dockerConfig() (*configfile.ConfigFile, error) {
	file, err := config.Load(dockerDir())
	if err != nil {
		return nil, fmt.Errorf("%w; correct that file, or point DOCKER_CONFIG elsewhere", err)
	}
	return file, nil
}

func findEndpoint() (found dockercontext.Endpoint, _ error) {
	if found.Host = os.Getenv(client.EnvOverrideHost); found.Host != "" {
		return withTLS(found)
	}
	file, err := dockerConfig()
	if err != nil {
		return found, err
	}
	name := cmp.Or(os.Getenv("DOCKER_CONTEXT"), file.CurrentContext, "default")
	if name == "default" {
		found.Host = usualSocket(runtime.GOOS)
		return found, nil
	}
	contexts := store.New(filepath.Join(dockerDir(), "contexts"), store.NewConfig(nil,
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

// withTLS reads the certificates as the Docker CLI does. The client's own option would go without TLS unless DOCKER_CERT_PATH is set.
func withTLS(endpoint dockercontext.Endpoint) (dockercontext.Endpoint, error) {
	verify := os.Getenv(client.EnvTLSVerify) != ""
	if !strings.HasPrefix(endpoint.Host, "tcp://") || !verify && os.Getenv("DOCKER_TLS") == "" {
		return endpoint, nil
	}
	dir := cmp.Or(os.Getenv(client.EnvOverrideCertPath), dockerDir())
	read := func(name string) ([]byte, error) { return os.ReadFile(filepath.Join(dir, name)) }
	authority, err := read("ca.pem")
	if err != nil && verify {
		return endpoint, fmt.Errorf("%w; set DOCKER_CERT_PATH to the directory with the engine's certificates", err)
	}
	// An engine need not ask for a certificate.
	certificate, _ := read("cert.pem")
	key, _ := read("key.pem")
	endpoint.TLSData, endpoint.SkipTLSVerify = &clicontext.TLSData{CA: authority, Cert: certificate, Key: key}, !verify
	return endpoint, nil
}

// usualSocket looks where engines put their sockets, because MCP hosts often strip DOCKER_HOST.
func usualSocket(system string) string {
	if system == "windows" {
		return "npipe:////./pipe/docker_engine"
	}
	home, _ := os.UserHomeDir()
	run := cmp.Or(os.Getenv("XDG_RUNTIME_DIR"), fmt.Sprintf("/run/user/%d", os.Getuid()))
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
