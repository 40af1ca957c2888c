package config

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/wire"
)

// NetworkVariables lists those by which a company's network is set up: its proxy, its certificate authorities and its mirrors.
func NetworkVariables() []string {
	return slices.Concat(wire.RootsVariables, []string{
		"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy", "SSL_CERT_DIR",
		"npm_config_cafile", "NPM_CONFIG_CAFILE", "npm_config_registry", "NPM_CONFIG_REGISTRY", "NPM_CONFIG_USERCONFIG",
		"PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "PIP_TRUSTED_HOST", "PIP_CONFIG_FILE",
		"UV_DEFAULT_INDEX", "UV_INDEX_URL", "UV_INDEX", "UV_EXTRA_INDEX_URL", "UV_CONFIG_FILE",
		"GOPROXY", "GOPRIVATE", "GONOPROXY", "GONOSUMDB", "GOSUMDB", "GOINSECURE", "GOENV", "CARGO_HOME",
	})
}

// NetworkInDotenv returns those of them that .env sets, and that the environment does not have in any letter case.
func (c *Config) NetworkInDotenv() map[string]string {
	found := map[string]string{}
	for _, name := range NetworkVariables() {
		isSet := c.env.Get(name)+c.env.Get(strings.ToUpper(name))+c.env.Get(strings.ToLower(name)) != ""
		if value := strings.TrimSpace(c.dotenv[name]); value != "" && !isSet {
			found[name] = c.expandHome(value)
		}
	}
	return found
}

// Authorities returns the user's further certificate authorities as PEM, and a note on each file that adds none.
func (c *Config) Authorities() (certificates string, notes []string) {
	f := &finder{Config: c}
	for _, path := range c.settings.Build.Certificates {
		f.tryAuthorities("build.certificates", path)
	}
	f.findAuthorities()
	return f.found.Authorities, f.found.Notes
}

func (f *finder) findAuthorities() {
	for _, name := range append(slices.Clone(wire.RootsVariables), "npm_config_cafile", "NPM_CONFIG_CAFILE") {
		f.tryAuthorities(name, f.env.Get(name))
	}
}

// BuildProxy returns the environment's proxy for a build, and notes on what was left out of it.
// A project's commands get a login only if the user has allowed that, as with a mirror's. Paddock's own always do.
func (c *Config) BuildProxy(forProject bool) (p engine.Proxy, notes []string) {
	get := func(name string) string {
		return strings.TrimSpace(cmp.Or(c.env.Get(name), c.env.Get(strings.ToLower(name))))
	}
	admit := func(name string) string {
		value := get(name)
		if value != "" && !strings.Contains(value, "://") {
			value = "http://" + value
		}
		address, err := url.Parse(value)
		if value == "" || err != nil {
			return ""
		}
		isLoopback := slices.Contains([]string{"localhost", "::1"}, address.Hostname()) || strings.HasPrefix(address.Host, "127.")
		if isLoopback && c.env.Get("PADDOCK_BUILD_NETWORK") != "host" {
			notes = append(notes, name+" was left out, since a build reaches localhost only with PADDOCK_BUILD_NETWORK=host")
			return ""
		}
		if address.User != nil && forProject && !c.settings.Build.Logins {
			notes = append(notes, "The login in "+name+" was left out; "+
				"to pass it on, set logins = true under [build] in config.toml")
			address.User = nil
			return address.String()
		}
		return value
	}
	p.HTTP = admit("HTTP_PROXY")
	p.HTTPS = admit("HTTPS_PROXY")
	p.Except = get("NO_PROXY")
	return p, notes
}
