package docker

import (
	"archive/tar"
	"cmp"
	"context"
	"io"
	"strings"

	"github.com/docker/cli/cli/config/configfile"
	"github.com/docker/docker/api/types/build"
	"github.com/docker/docker/api/types/registry"
	mobyarchive "github.com/moby/go-archive"

	"github.com/paddock/paddock/internal/engine"
)

// Build implements engine.Engine.
func (d *Engine) Build(ctx context.Context, b engine.Build, progress func(string)) error {
	options := build.ImageBuildOptions{
		Tags:        []string{b.Name},
		Dockerfile:  b.Dockerfile,
		BuildArgs:   map[string]*string{},
		NetworkMode: b.Network,
		Target:      b.Target,
		Platform:    b.Platform,
		Remove:      true,
		ForceRemove: true,
	}
	for name, value := range b.Args {
		options.BuildArgs[name] = new(value)
	}
	out := &output{progress: progress}
	if b.Network == "none" && b.Source == "" {
		return d.sendBuild(ctx, b.Context, options, out)
	}
	file, err := d.buildConfig(b.Proxy)
	if err != nil {
		return err
	}
	// Builders keep these arguments out of the image, its history and the keys of their caches.
	options.BuildArgs = file.ParseProxyConfig(d.info.Address, options.BuildArgs)
	out.secrets = proxyAddresses(file)
	if b.Source == "" {
		return d.sendBuild(ctx, b.Context, options, out)
	}
	plan, err := d.planBuild(ctx, b, progress)
	if err != nil {
		return err
	}
	content := io.NopCloser(b.Context)
	if plan.source != b.Source {
		content = replaceFile(content, cmp.Or(b.Dockerfile, "Dockerfile"), plan.source)
		defer content.Close()
	}
	if plan.buildKit {
		return d.sendToBuildKit(ctx, content, options, file, out)
	}
	options.AuthConfigs = allLogins(file)
	return d.sendBuild(ctx, content, options, out)
}

// buildConfig returns the Docker CLI's settings, with a proxy if they name none.
func (d *Engine) buildConfig(proxy engine.Proxy) (*configfile.ConfigFile, error) {
	file, err := dockerConfig(d.env)
	if err == nil && len(file.Proxies) == 0 && proxy.HTTP+proxy.HTTPS != "" {
		named := configfile.ProxyConfig{HTTPProxy: proxy.HTTP, HTTPSProxy: proxy.HTTPS, NoProxy: proxy.Except}
		file.Proxies = map[string]configfile.ProxyConfig{"default": named}
	}
	return file, err
}

func (d *Engine) sendBuild(ctx context.Context, content io.Reader, options build.ImageBuildOptions, out *output) error {
	response, err := d.client.ImageBuild(ctx, content, options)
	if err != nil {
		return d.unreachable(err)
	}
	return out.follow(response.Body)
}

func allLogins(file *configfile.ConfigFile) map[string]registry.AuthConfig {
	logins := map[string]registry.AuthConfig{}
	all, _ := file.GetAllCredentials() // as for a pull
	for address, auth := range all {
		logins[address] = registry.AuthConfig(auth)
	}
	return logins
}

// proxyAddresses lists what a build's output must not repeat: each proxy's address, and then the login in it.
func proxyAddresses(file *configfile.ConfigFile) (secrets []string) {
	for _, proxies := range file.Proxies {
		for _, address := range []string{proxies.HTTPProxy, proxies.HTTPSProxy, proxies.FTPProxy, proxies.AllProxy} {
			if address != "" {
				secrets = append(secrets, address)
			}
			if at := strings.LastIndex(address, "@"); at > 0 {
				start := strings.LastIndex(address[:at], "/") + 1
				secrets = append(secrets, address[start:at+1])
			}
		}
	}
	return secrets
}

// replaceFile gives one member of a tar archive another content.
func replaceFile(archive io.ReadCloser, name, content string) io.ReadCloser {
	replace := func(string, *tar.Header, io.Reader) (*tar.Header, []byte, error) {
		return &tar.Header{Name: name, Mode: 0o644, Typeflag: tar.TypeReg}, []byte(content), nil
	}
	return mobyarchive.ReplaceFileTarWrapper(archive, map[string]mobyarchive.TarModifierFunc{name: replace})
}
