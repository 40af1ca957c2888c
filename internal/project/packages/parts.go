package packages

import (
	"encoding/json"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/paddock/paddock/internal/text"
)

// dependencyKeys lists the keys of a manifest that say what to install. A dot leads into a table.
var dependencyKeys = map[string][]string{
	"package.json": strings.Fields(`dependencies devDependencies optionalDependencies peerDependencies
		peerDependenciesMeta dependenciesMeta bundledDependencies overrides resolutions pnpm packageManager
		allowScripts trustedDependencies`),
	"composer.json": strings.Fields(`require require-dev conflict repositories minimum-stability prefer-stable`),
	"pyproject.toml": strings.Fields(`project.dependencies project.optional-dependencies project.requires-python
		dependency-groups build-system tool.uv tool.pdm tool.hatch.envs
		tool.poetry.dependencies tool.poetry.dev-dependencies tool.poetry.group tool.poetry.extras tool.poetry.source`),
	"cargo.toml": strings.Fields(`dependencies dev-dependencies build-dependencies target workspace.dependencies`),
}

// installScripts are run by an install, so they too decide what is installed.
var installScripts = strings.Fields(`scripts.preinstall scripts.install scripts.postinstall scripts.prepare`)

var (
	mavenDependencies = text.Pattern(`(?s)<dependencyManagement>.*?</dependencyManagement>|<dependencies>.*?</dependencies>|` +
		`<([\w.-]*[vV]ersion)>[^<]*</[\w.-]*[vV]ersion>`)
	gradleDependencies = text.Pattern(`(?m)^\s*(\w+[ (]+(\w+\()?(["'][\w.-]+:[\w.-]+[^"']*["']|libs\.[\w.]+)[ )\r]*|` +
		`id[ (]+["'][\w.-]+["'][ )]+version .*)$`)
	setupCfgDependencies = text.Pattern(`(?m)^\w+_requires?\s*=.*(\n[ \t]+.*)*|^\[options\.extras_require\](\n[^\[\n].*|\n)*`)
	dotnetDependencies   = text.Pattern(`(?s)<Package(Reference|Version)\b([^>]*/>|.*?</Package(Reference|Version)>)`)
)

// dependencyPattern matches the parts that say what to install, in a manifest that is no table of keys. It may be nil.
func dependencyPattern(file string) *regexp.Regexp {
	switch name := baseName(file); {
	case name == "pom.xml":
		return mavenDependencies()
	case strings.HasSuffix(name, ".gradle"), strings.HasSuffix(name, ".gradle.kts"):
		return gradleDependencies()
	case name == "setup.cfg":
		return setupCfgDependencies()
	case strings.HasSuffix(name, "proj"):
		return dotnetDependencies()
	}
	return nil
}

// Needs returns what a file says about the packages to install. Two versions with the same result install the same.
// For a file of which that cannot be told, it is the whole content.
func Needs(file, content string) string {
	if pattern := dependencyPattern(file); pattern != nil {
		return compact(strings.Join(pattern.FindAllString(content, -1), " "))
	}
	all, isTable := decodeTable(file, content)
	if !isTable {
		return content
	}
	needs := table{}
	needs.take(all, dependencyKeys[baseName(file)])
	needs.take(all, installScripts)
	return needs.encode(file)
}

// Alterations returns what a file has an install do to the packages once they are there: a patch, or the project's scripts.
// No package manager takes that back by itself.
func Alterations(file, content string) string {
	if slices.Contains(strings.Split(strings.ToLower(path.Dir(file)), "/"), "patches") {
		return content
	}
	all, _ := decodeTable(file, content)
	scripts := table{}
	scripts.take(all, installScripts)
	if len(scripts) == 0 {
		return ""
	}
	return scripts.encode(file)
}

// OnlyNeedsDiffer reports whether two versions of a manifest are the same apart from their dependencies.
func OnlyNeedsDiffer(file, before, after string) bool {
	if pattern := dependencyPattern(file); pattern != nil {
		return compact(pattern.ReplaceAllString(before, "")) == compact(pattern.ReplaceAllString(after, ""))
	}
	older, isOlderTable := decodeTable(file, before)
	newer, isNewerTable := decodeTable(file, after)
	if !isOlderTable || !isNewerTable {
		return false
	}
	older.take(table{}, dependencyKeys[baseName(file)])
	newer.take(table{}, dependencyKeys[baseName(file)])
	return older.encode(file) == newer.encode(file)
}

// WithNeedsOf returns a manifest with the dependencies of another version of it, if the two can be put together.
// Otherwise it returns the manifest as it is.
func WithNeedsOf(file, content, other string) string {
	own, isOwnTable := decodeTable(file, content)
	theirs, isOtherTable := decodeTable(file, other)
	if !isOwnTable || !isOtherTable || Needs(file, content) == Needs(file, other) {
		return content
	}
	own.take(theirs, dependencyKeys[baseName(file)])
	// A script that has gone may need a package that went with it.
	for _, key := range installScripts {
		if theirs.inner("scripts")[strings.TrimPrefix(key, "scripts.")] == nil {
			own.take(theirs, []string{key})
		}
	}
	return own.encode(file)
}

func compact(content string) string { return strings.Join(strings.Fields(content), "") }

// A table is a manifest, or one of its tables, with whatever keys it has.
type table map[string]any

// decodeTable returns false for a file that is not in dependencyKeys, or cannot be read.
func decodeTable(file, content string) (_ table, isTable bool) {
	if dependencyKeys[baseName(file)] == nil {
		return nil, false
	}
	var decoded map[string]any
	encoded := []byte(strings.TrimPrefix(content, "\uFEFF"))
	unmarshal := json.Unmarshal
	if path.Ext(file) == ".toml" {
		unmarshal = toml.Unmarshal
	}
	err := unmarshal(encoded, &decoded)
	return decoded, err == nil && decoded != nil
}

func (t table) encode(file string) string {
	marshal := json.Marshal
	if path.Ext(file) == ".toml" {
		marshal = toml.Marshal
	}
	encoded, _ := marshal(map[string]any(t)) // it was decoded from the same format
	return string(encoded)
}

// take gives each of the keys the value that it has in another table, and removes those that the other lacks.
func (t table) take(from table, keys []string) {
	for _, key := range keys {
		name, rest, isNested := strings.Cut(key, ".")
		value, isThere := from[name]
		if isNested {
			inner := t.inner(name)
			inner.take(from.inner(name), []string{rest})
			value = map[string]any(inner)
			isThere = len(inner) > 0
		}
		if isThere {
			t[name] = value
		} else {
			delete(t, name)
		}
	}
}

// inner returns the table under a key, or a new one.
func (t table) inner(name string) table {
	if inner, isTable := t[name].(map[string]any); isTable {
		return inner
	}
	return table{}
}
