package box

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/box/download"
	"github.com/paddock/paddock/internal/box/link"
	"github.com/paddock/paddock/internal/config"
	"github.com/paddock/paddock/internal/image"
	"github.com/paddock/paddock/internal/wire"
	"github.com/paddock/paddock/policy"
)

// downloads is one container's route to the package registries.
type downloads struct {
	route *download.Route
	// env holds the variables that a command needs to use it, as NAME=value.
	env []string
}

// alwaysDownloads reports whether every command may use the route. A check and a read-only delegate have it only for an install.
func (c Config) alwaysDownloads() bool {
	return c.Policy.Packages && c.Policy.Mode != policy.ReadOnly && !c.offline
}

// toolSettings lets package managers install, and keeps them from asking for what is no download, which would be refused.
var toolSettings = map[string]string{
	"npm_config_audit": "false", "npm_config_fund": "false", "npm_config_update_notifier": "false",
	"YARN_ENABLE_TELEMETRY": "0", "PIP_DISABLE_PIP_VERSION_CHECK": "1", "UV_NO_SYNC": "0",
}

// prepareDownloads makes the route of a container in which no command has run yet, so that its answer can be trusted.
func (c *connection) prepareDownloads(ctx context.Context, l *link.Link) (*downloads, error) {
	settings, err := c.host.Config()
	if err != nil {
		return nil, err
	}
	users, err := settings.Downloads(c.config.Policy)
	if err != nil {
		return nil, err
	}
	variables, files := image.MirrorSettings(users.Mirrors)
	ctx, cancel := context.WithTimeout(ctx, replyGrace)
	defer cancel()
	setUp := wire.Packages{Authorities: download.Authority() + users.Authorities, Files: files}
	reply, err := l.Ask(ctx, wire.Request{Packages: &setUp})
	var tools wire.PackageTools
	if err == nil {
		err = json.Unmarshal([]byte(reply.Text), &tools)
	}
	if err != nil {
		return nil, fmt.Errorf("prepare the sandbox for network.packages: %w", err)
	}
	registries := joinRegistries(users, slices.Concat(c.image.Registries, tools.Registries))
	maps.Copy(variables, toolSettings)
	// Where its proxy has no such module, Go would go on to the module's own host, and report only that refusal.
	if proxies := goProxies(users.Registries, tools.Registries); proxies != "" {
		variables["GOPROXY"] = proxies
	}
	prepared := &downloads{env: tools.Env}
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		if _, isPolicys := c.config.Policy.Env[name]; !isPolicys {
			prepared.env = append(prepared.env, name+"="+variables[name])
		}
	}
	route := download.Config{Registries: registries, Reach: c.newProxy().ToRegistries(users.Authorities), Decided: c.decided}
	prepared.route = download.New(route)
	return prepared, nil
}

// joinRegistries gives the user's registries, and those of the project and its tools, their logins.
func joinRegistries(users config.Downloads, others []wire.Registry) (all []download.Registry) {
	for _, registry := range slices.Concat(users.Registries, others) {
		joined := download.Registry{Registry: registry, Named: slices.Contains(users.Registries, registry)}
		joined.Login = users.Login(registry)
		if !slices.Contains(all, joined) {
			all = append(all, joined)
		}
	}
	return all
}

// goProxies returns those in the first list that has any, as GOPROXY takes them.
func goProxies(lists ...[]wire.Registry) string {
	for _, registries := range lists {
		var proxies []string
		for _, registry := range registries {
			if registry.Kind == wire.GoRegistry && !slices.Contains(proxies, registry.URL) {
				proxies = append(proxies, registry.URL)
			}
		}
		if len(proxies) > 0 {
			return strings.Join(proxies, ",")
		}
	}
	return ""
}

// openRoute returns the route that the proxy may use now, or nil.
func (c *connection) openRoute() *download.Route {
	if open := c.openDownloads.Load(); open != nil {
		return open.route
	}
	return nil
}

// withDownloads gives a command the variables of the route, while that is open.
func (c *connection) withDownloads(request wire.Request) wire.Request {
	open := c.openDownloads.Load()
	switch {
	case open == nil:
	case request.Shell != nil:
		shell := *request.Shell
		shell.Env = slices.Concat(open.env, shell.Env)
		request.Shell = &shell
	case request.Exec != nil:
		program := *request.Exec
		program.Env = slices.Concat(open.env, program.Env)
		request.Exec = &program
	}
	return request
}
