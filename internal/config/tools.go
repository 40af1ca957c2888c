package config

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/text"
)

// parseLines reads the name=value lines of an .npmrc or of Go's env file.
func parseLines(content string) map[string]string {
	values := map[string]string{}
	for line := range strings.Lines(content) {
		name, value, _ := strings.Cut(line, "=")
		value = trailingComment().ReplaceAllString(strings.TrimSpace(value), "")
		values[strings.TrimSpace(name)] = strings.Trim(value, `"'`)
	}
	return values
}

var trailingComment = text.Pattern(`\s+[#;].*`)

// parsePip reads pip's INI format, with keys as "section.name". A value goes on in lines that are indented further.
func parsePip(content string) map[string]string {
	values := map[string]string{}
	var section, key string
	keyIndent := 0
	for line := range strings.Lines(content) {
		trimmed := strings.TrimSpace(line)
		indent := len(line) - len(strings.TrimLeft(line, " \t"))
		separator := strings.IndexAny(trimmed, "=:")
		switch {
		case trimmed == "" || trimmed[0] == '#' || trimmed[0] == ';':
		case key != "" && indent > keyIndent:
			values[key] = strings.TrimSpace(values[key] + " " + trimmed)
		case trimmed[0] == '[':
			section = strings.Trim(trimmed, "[]")
			key = ""
		case separator > 0:
			name := strings.ReplaceAll(strings.ToLower(strings.TrimSpace(trimmed[:separator])), "_", "-")
			key = section + "." + name
			keyIndent = indent
			values[key] = strings.TrimSpace(trimmed[separator+1:])
		}
	}
	return values
}

// readTOML decodes a tool's file, if it exists.
func readTOML[T any](path string, into *T) error {
	content, err := readToolFile(path)
	if err != nil {
		return err
	}
	if err := toml.Unmarshal([]byte(content), into); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

func (f *finder) findNPM() error {
	path := f.under("npm_config_userconfig", ".npmrc")
	if f.env.Get("NPM_CONFIG_USERCONFIG") != "" {
		path = f.under("NPM_CONFIG_USERCONFIG", "")
	}
	settings, err := readSettings(parseLines, path)
	if err != nil {
		return err
	}
	f.tryAuthorities("npm's cafile", f.expand(settings["cafile"].value))
	f.noteNPMLogins(settings)
	registries := map[string]string{}
	for key, s := range settings {
		s.value = f.expand(s.value)
		settings[key] = s
		if scope, isRegistry := strings.CutSuffix(key, ":registry"); isRegistry && strings.HasPrefix(scope, "@") {
			registries[scope] = f.admit(s)
		}
	}
	general := f.mirror(settings["registry"], "npm_config_registry", "NPM_CONFIG_REGISTRY")
	registries[""] = strings.Join(strings.Fields(general), "")
	maps.DeleteFunc(registries, func(_, address string) bool { return address == "" })
	f.found.Mirrors.NPM = registries
	return nil
}

// findPython lets pip's default index serve uv and the other way round, since a recipe may use the one to install the other.
func (f *finder) findPython() error {
	paths := []string{f.under("", ".pip/pip.conf")}
	paths = slices.Concat(paths, f.configFiles("pip", "pip.conf"), f.configFiles("pip", "pip.ini"))
	if f.env.Get("PIP_CONFIG_FILE") != "" {
		paths = append(paths, f.under("PIP_CONFIG_FILE", ""))
	}
	settings, err := readSettings(parsePip, paths...)
	if err != nil {
		return err
	}
	pip := func(name string) setting { return cmp.Or(settings["install."+name], settings["global."+name]) }
	f.tryAuthorities("pip's cert", pip("cert").value)
	pipIndex := f.mirror(pip("index-url"), "PIP_INDEX_URL")
	f.setVariable("PIP_EXTRA_INDEX_URL", f.mirror(pip("extra-index-url"), "PIP_EXTRA_INDEX_URL"))
	trusted, _ := f.choose(pip("trusted-host"), "PIP_TRUSTED_HOST")
	f.setVariable("PIP_TRUSTED_HOST", trusted.value)

	uvIndex, err := f.findUV()
	if err != nil {
		return err
	}
	f.setVariable("PIP_INDEX_URL", cmp.Or(pipIndex, uvIndex))
	if index := cmp.Or(uvIndex, pipIndex); index != "" {
		f.found.Mirrors.Python = append(f.found.Mirrors.Python, PythonIndex{URL: index, Default: true})
		f.setVariable("PDM_PYPI_URL", cmp.Or(pipIndex, uvIndex))
	}
	return nil
}

// findUV notes uv's further indexes, and returns its default one.
func (f *finder) findUV() (string, error) {
	var settings struct {
		IndexURL string   `toml:"index-url"`
		Extra    []string `toml:"extra-index-url"`
		Index    []PythonIndex
	}
	paths := f.configFiles("uv", "uv.toml")
	if f.env.Get("UV_CONFIG_FILE") != "" {
		paths = []string{f.under("UV_CONFIG_FILE", "")}
	}
	var source string
	for _, path := range paths {
		if fsinfo.Exists(path) {
			source = path
		}
	}
	if err := readTOML(source, &settings); err != nil {
		return "", err
	}
	var further []string
	for _, index := range settings.Index {
		if index.Default {
			settings.IndexURL = index.URL
		} else if !index.Explicit {
			further = append(further, index.URL)
		}
	}
	for _, address := range append(further, settings.Extra...) {
		if admitted := f.admit(setting{value: address, source: source}); admitted != "" {
			f.found.Mirrors.Python = append(f.found.Mirrors.Python, PythonIndex{URL: admitted})
		}
	}
	for _, name := range []string{"UV_INDEX", "UV_EXTRA_INDEX_URL"} {
		f.setVariable(name, f.mirror(setting{}, name))
	}
	return f.mirror(setting{value: settings.IndexURL, source: source}, "UV_DEFAULT_INDEX", "UV_INDEX_URL"), nil
}

var (
	// localProxy matches an entry of GOPROXY that is a directory of this machine, and bareProxy one for which Go assumes HTTPS.
	localProxy = text.Pattern(`file://[^,|]*[,|]?`)
	bareProxy  = text.Pattern(`(^|[,|])([^/,|]*\.[^/,|]*)`)
)

func (f *finder) findGo() error {
	paths := f.configFiles("go", "env")
	if f.env.Get("GOENV") != "" {
		paths = []string{f.under("GOENV", "")}
	}
	settings, err := readSettings(parseLines, paths...)
	if err != nil {
		return err
	}
	if proxy, isGiven := f.choose(settings["GOPROXY"], "GOPROXY"); !isGiven {
		proxy.value = bareProxy().ReplaceAllString(localProxy().ReplaceAllString(proxy.value, ""), "${1}https://$2")
		f.setVariable("GOPROXY", f.admit(proxy))
	}
	for _, name := range []string{"GOPRIVATE", "GONOPROXY", "GONOSUMDB", "GOSUMDB", "GOINSECURE"} {
		chosen, _ := f.choose(settings[name], name)
		f.setVariable(name, loginPart().ReplaceAllString(chosen.value, "://"))
	}
	return nil
}

func (f *finder) findCargo() error {
	var settings struct {
		Source map[string]struct {
			ReplaceWith string `toml:"replace-with"`
			Registry    string
		}
		Registries map[string]struct{ Index string }
		HTTP       struct{ CAInfo string }
	}
	path := f.under("CARGO_HOME", ".cargo", "config")
	if !fsinfo.Exists(path) {
		path = f.under("CARGO_HOME", ".cargo", "config.toml")
	}
	if err := readTOML(path, &settings); err != nil {
		return err
	}
	f.tryAuthorities("Cargo's http.cainfo", settings.HTTP.CAInfo)
	name := "crates-io"
	// A replacement can be replaced in turn. The count ends a circle.
	for range len(settings.Source) {
		name = cmp.Or(settings.Source[name].ReplaceWith, name)
	}
	if name != "crates-io" {
		index := cmp.Or(settings.Source[name].Registry, settings.Registries[name].Index)
		f.found.Mirrors.Cargo = f.admit(setting{value: index, source: path})
	}
	if !f.keepsLogins {
		return nil
	}
	f.found.Mirrors.CargoRegistries = map[string]string{}
	for name, registry := range settings.Registries {
		if strings.HasPrefix(registry.Index, "sparse+") {
			f.found.Mirrors.CargoRegistries[name] = registry.Index
		}
	}
	return f.noteCargoLogins(f.found.Mirrors.CargoRegistries)
}

func (f *finder) findMaven() error {
	path := f.under("", ".m2/settings.xml")
	content, err := readToolFile(path)
	if err != nil || strings.TrimSpace(content) == "" {
		return err
	}
	var settings struct {
		Mirrors []MavenMirror `xml:"mirrors>mirror"`
		Servers []struct {
			ID       string `xml:"id"`
			Username string `xml:"username"`
			Password string `xml:"password"`
		} `xml:"servers>server"`
	}
	decoder := xml.NewDecoder(strings.NewReader(content))
	decoder.Strict = false
	// It is UTF-8 by now, whatever its first line says.
	decoder.CharsetReader = func(_ string, input io.Reader) (io.Reader, error) { return input, nil }
	if err := decoder.Decode(&settings); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	for _, mirror := range settings.Mirrors {
		if mirror.Blocked {
			continue
		}
		mirror.URL = f.admit(setting{value: f.expand(mirror.URL), source: path})
		if mirror.URL != "" {
			f.found.Mirrors.Maven = append(f.found.Mirrors.Maven, mirror)
		}
		for _, server := range settings.Servers {
			if server.ID == mirror.ID && server.Username != "" {
				f.logins[loginKey(mirror.URL)] = basicLogin(f.expandSecrets(server.Username), f.expandSecrets(server.Password))
			}
		}
	}
	return nil
}
