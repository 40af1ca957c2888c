package config

import (
	"cmp"
	"encoding/base64"
	"maps"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/jdx/go-netrc"

	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/wire"
	"github.com/paddock/paddock/policy"
)

// Downloads is what the user's settings and a policy say of package registries, for network.packages.
type Downloads struct {
	// Mirrors and Authorities are for the sandbox's tools. They hold no login.
	Mirrors     Mirrors
	Authorities string
	// Registries are those that the user or the policy names.
	Registries []wire.Registry

	// logins has the value of an Authorization header by a registry's URL, without a last slash.
	// The keys from an .npmrc start with "//", and hold for all the addresses below them.
	logins map[string]string
	netrc  *netrc.Netrc
}

// Downloads reads the settings of the user's tools, with their logins.
func (c *Config) Downloads(p policy.Policy) (Downloads, error) {
	given := map[string]string{}
	maps.Copy(given, p.Env)
	for _, name := range p.Image.Secrets {
		if value := c.Getenv(name); value != "" {
			given[name] = value
		}
	}
	f, err := c.find(given, true)
	if err != nil {
		return Downloads{}, err
	}
	d := Downloads{Authorities: f.found.Authorities, logins: f.logins}
	d.takeMirrors(f.found.Mirrors)
	// These are in the sandbox already, or are for setup alone.
	for _, name := range slices.Sorted(maps.Keys(f.given)) {
		_, isInSandbox := p.Env[name]
		if kind := registryVariables[strings.ToUpper(name)]; kind != "" && isInSandbox {
			d.take(kind, f.given[name])
		} else if kind != "" {
			d.Mirrors.Variables[name] = d.take(kind, f.given[name])
		}
	}
	for _, address := range p.Registries {
		d.take(wire.OtherRegistry, address)
	}
	content, err := readToolFile(f.under("NETRC", ".netrc"))
	d.netrc, _ = netrc.ParseString(content) // a file that no tool could read has no logins
	return d, err
}

// registryVariables has the kind of registry that each variable names.
var registryVariables = map[string]wire.RegistryKind{
	"NPM_CONFIG_REGISTRY": wire.NPMRegistry, "YARN_NPM_REGISTRY_SERVER": wire.NPMRegistry, "YARN_REGISTRY": wire.NPMRegistry,
	"PIP_INDEX_URL": wire.PythonRegistry, "PIP_EXTRA_INDEX_URL": wire.PythonRegistry, "PDM_PYPI_URL": wire.PythonRegistry,
	"UV_INDEX": wire.PythonRegistry, "UV_INDEX_URL": wire.PythonRegistry,
	"UV_DEFAULT_INDEX": wire.PythonRegistry, "UV_EXTRA_INDEX_URL": wire.PythonRegistry,
	"GOPROXY": wire.GoRegistry, "GOSUMDB": wire.GoChecksums,
}

// takeMirrors notes each mirror as a registry, and keeps a copy without logins.
func (d *Downloads) takeMirrors(found Mirrors) {
	d.Mirrors = Mirrors{Variables: map[string]string{}, NPM: map[string]string{}}
	for _, name := range slices.Sorted(maps.Keys(found.Variables)) {
		d.Mirrors.Variables[name] = d.take(registryVariables[name], found.Variables[name])
	}
	for _, scope := range slices.Sorted(maps.Keys(found.NPM)) {
		d.Mirrors.NPM[scope] = d.take(wire.NPMRegistry, found.NPM[scope])
	}
	for _, index := range found.Python {
		index.URL = d.take(wire.PythonRegistry, index.URL)
		d.Mirrors.Python = append(d.Mirrors.Python, index)
	}
	d.Mirrors.Cargo = d.take(wire.CargoRegistry, found.Cargo)
	for _, name := range slices.Sorted(maps.Keys(found.CargoRegistries)) {
		d.Mirrors.Variables[cargoVariable(name, "INDEX")] = d.take(wire.CargoRegistry, found.CargoRegistries[name])
	}
	for _, mirror := range found.Maven {
		mirror.URL = d.take(wire.MavenRegistry, mirror.URL)
		d.Mirrors.Maven = append(d.Mirrors.Maven, mirror)
	}
}

var webAddress = text.Pattern(`(?i)https?://[^\s,|]+`)

// take notes the addresses in a setting as registries of a kind, unless that is empty. It returns the setting without logins.
func (d *Downloads) take(kind wire.RegistryKind, setting string) string {
	return webAddress().ReplaceAllStringFunc(setting, func(written string) string {
		address, err := url.Parse(written)
		if err != nil {
			return ""
		}
		login := address.User
		address.User = nil
		address.RawQuery = ""
		if login != nil {
			password, _ := login.Password()
			d.logins[loginKey(address.String())] = basicLogin(login.Username(), password)
		}
		if kind != "" {
			d.Registries = append(d.Registries, wire.Registry{Kind: kind, URL: address.String()})
		}
		return address.String()
	})
}

func loginKey(address string) string {
	return strings.TrimSuffix(strings.TrimPrefix(address, "sparse+"), "/")
}

func basicLogin(user, password string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+password))
}

// Login returns the user's Authorization header for a registry, or "".
// A .netrc may hold passwords for any site, so it counts only for a registry that the user or the policy names.
func (d Downloads) Login(registry wire.Registry) string {
	address, err := url.Parse(registry.URL)
	if login := d.logins[loginKey(registry.URL)]; login != "" || err != nil {
		return login
	}
	isNamed := slices.Contains(d.Registries, registry)
	// An .npmrc names no scheme, and a project must not have a token sent in the clear.
	mayBeNPM := registry.Kind == wire.NPMRegistry || registry.Kind == wire.OtherRegistry
	if mayBeNPM && (isNamed || address.Scheme == "https") {
		for dir := path.Join("/", address.Path); ; dir = path.Dir(dir) {
			if login := d.logins[loginKey("//"+address.Host+dir)]; login != "" {
				return login
			}
			if dir == "/" {
				break
			}
		}
	}
	if d.netrc == nil || !isNamed {
		return ""
	}
	if machine := cmp.Or(d.netrc.Machine(address.Host), d.netrc.Machine(address.Hostname())); machine != nil {
		return basicLogin(machine.Get("login"), machine.Get("password"))
	}
	return ""
}

// noteNPMLogins takes those of an .npmrc, whose keys read "//host/path/:_authToken".
func (f *finder) noteNPMLogins(settings map[string]setting) {
	for key := range settings {
		at := strings.LastIndex(key, ":")
		if !strings.HasPrefix(key, "//") || at < 0 {
			continue
		}
		value := func(name string) string { return f.expandSecrets(settings[key[:at+1]+name].value) }
		password, _ := base64.StdEncoding.DecodeString(value("_password"))
		switch registry := loginKey(key[:at]); {
		case value("_authToken") != "":
			f.logins[registry] = "Bearer " + value("_authToken")
		case value("_auth") != "":
			f.logins[registry] = "Basic " + value("_auth")
		case value("username") != "":
			f.logins[registry] = basicLogin(value("username"), string(password))
		}
	}
}

// expandSecrets fills in every variable, for a login that stays on this machine.
func (f *finder) expandSecrets(value string) string {
	return variableUse().ReplaceAllStringFunc(value, func(written string) string {
		return f.Getenv(strings.TrimPrefix(written[2:len(written)-1], "env."))
	})
}

func cargoVariable(registry, key string) string {
	return "CARGO_REGISTRIES_" + strings.ToUpper(strings.ReplaceAll(registry, "-", "_")) + "_" + key
}

// noteCargoLogins takes the token of each registry, by its name.
func (f *finder) noteCargoLogins(indexes map[string]string) error {
	var credentials struct {
		Registries map[string]struct{ Token string }
	}
	if err := readTOML(f.under("CARGO_HOME", ".cargo", "credentials.toml"), &credentials); err != nil {
		return err
	}
	for name, index := range indexes {
		if token := cmp.Or(f.Getenv(cargoVariable(name, "TOKEN")), credentials.Registries[name].Token); token != "" {
			f.logins[loginKey(index)] = token
		}
	}
	return nil
}
