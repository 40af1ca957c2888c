package packages

import (
	"net/url"
	"path"
	"regexp"
	"strings"

	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/wire"
)

// Each of these has the address of a registry as its last group.
var (
	npmRegistry = text.Pattern(`(?im)^\s*"?(@[\w.-]+:)?(registry|npmRegistryServer)"?\s*[=: ]\s*["']?(https?://[^\s"']+)`)
	pipRegistry = text.Pattern(`(?m)^\s*(-i|--index-url|--extra-index-url|-f|--find-links)[ =]+(https?://\S+)`)
	// A table of uv, Poetry or PDM has the address under "url".
	pythonRegistry = text.Pattern(`(?m)(^\[+(tool\.(uv\.index|poetry\.source|pdm\.source)|index|source)\]+[^\[]*?^url|` +
		`^(extra-)?index-url|\{ registry)\s*=\s*\[?\s*["'](https?://[^\s"']+)`)
	cargoRegistry = text.Pattern(`(?m)^\s*(index|registry|[\w-]+\s*=\s*\{\s*index)\s*=\s*["']sparse\+(https?://[^\s"']+)`)
	mavenRegistry = text.Pattern(`(?s)<(repository|pluginRepository)>.*?<url>\s*(https?://[^\s<]+)`)
	// The address of a "maven" block.
	gradleRegistry = text.Pattern(`\bmaven\s*(\{[^}]*?\burl\b[^"'}]*|\(\s*(url\s*=\s*)?)["'](https?://[^\s"'$]+)["']`)
	gemRegistry    = text.Pattern(`(?m)^\s*source[ (]+["'](https?://[^\s"']+)`)
	nugetRegistry  = text.Pattern(`value="(https?://[^\s"]+/)index\.json"`)

	// publishing is the part of a POM that says where the project's own releases go.
	publishing = text.Pattern(`(?s)<distributionManagement>.*?</distributionManagement>|<!--.*?-->`)
)

// RegistriesIn returns those that one of a project's files names, without any login.
func RegistriesIn(file, content string) (registries []wire.Registry) {
	kind, pattern := registryPattern(file)
	if pattern == nil {
		return nil
	}
	if kind == wire.MavenRegistry {
		content = publishing().ReplaceAllString(content, "")
	}
	for _, match := range pattern.FindAllStringSubmatch(content, -1) {
		if address, err := url.Parse(match[len(match)-1]); err == nil {
			address.User = nil
			address.RawQuery = ""
			registries = append(registries, wire.Registry{Kind: kind, URL: address.String()})
		}
	}
	return registries
}

func registryPattern(file string) (wire.RegistryKind, *regexp.Regexp) {
	switch name := baseName(file); {
	case name == ".npmrc", name == ".yarnrc", name == ".yarnrc.yml", name == "bunfig.toml", name == "pnpm-workspace.yaml":
		return wire.NPMRegistry, npmRegistry()
	case name == "pyproject.toml", name == "uv.toml", name == "uv.lock", name == "pipfile":
		return wire.PythonRegistry, pythonRegistry()
	case path.Ext(name) == ".txt" && IsManifest(file):
		return wire.PythonRegistry, pipRegistry()
	case path.Base(path.Dir(file)) == ".cargo":
		return wire.CargoRegistry, cargoRegistry()
	case name == "pom.xml":
		return wire.MavenRegistry, mavenRegistry()
	case strings.HasSuffix(name, ".gradle"), strings.HasSuffix(name, ".gradle.kts"):
		return wire.MavenRegistry, gradleRegistry()
	case name == "gemfile":
		return wire.OtherRegistry, gemRegistry()
	case name == "nuget.config":
		return wire.OtherRegistry, nugetRegistry()
	}
	return "", nil
}
