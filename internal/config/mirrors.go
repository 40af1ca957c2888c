package config

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/text"
)

// Mirrors is where the user's own tools fetch packages. It has only addresses, and none of the tokens beside them.
type Mirrors struct {
	// Variables are for the tools that take their mirror from one.
	Variables map[string]string
	// NPM has the registry of each "@scope", and under "" that of all other packages.
	NPM    map[string]string
	Python []PythonIndex
	// Cargo is the index that replaces Cargo's own.
	Cargo string
	// CargoRegistries has the index of each further registry, by its name.
	CargoRegistries map[string]string
	Maven           []MavenMirror
}

// A PythonIndex is one for uv. The default one replaces the public index, and the others are asked first.
type PythonIndex struct {
	URL     string
	Default bool
	// Explicit is set on one that serves only the packages that name it.
	Explicit bool
}

// A MavenMirror stands for the repositories that MirrorOf matches.
type MavenMirror struct {
	ID       string `xml:"id"`
	MirrorOf string `xml:"mirrorOf"`
	URL      string `xml:"url"`
	Blocked  bool   `xml:"blocked"`
}

func (f *finder) findMirrors() error {
	return errors.Join(f.findNPM(), f.findPython(), f.findGo(), f.findCargo(), f.findMaven())
}

// A setting is a value, and the file or the variable that it is from.
type setting struct{ value, source string }

// choose returns a setting from the first of the variables that is set, or else the one from a file.
// IsGiven says that it was set for the build on purpose, and so is taken as it is.
func (f *finder) choose(inFile setting, variables ...string) (_ setting, isGiven bool) {
	for _, name := range variables {
		if value, isSet := f.given[name]; isSet {
			return setting{value: value, source: name}, true
		}
	}
	for _, name := range variables {
		if value := strings.TrimSpace(f.env.Get(name)); value != "" {
			return setting{value: value, source: name}, false
		}
	}
	return inFile, false
}

// mirror is choose for addresses.
func (f *finder) mirror(inFile setting, variables ...string) string {
	chosen, isGiven := f.choose(inFile, variables...)
	if isGiven {
		return chosen.value
	}
	return f.admit(chosen)
}

var remoteAddress = text.Pattern(`(?i)https?://`)

// admit returns addresses as a build may have them. A directory of this machine is of no use there,
// and a login is left out unless the user has allowed it.
func (f *finder) admit(s setting) string {
	value := strings.Join(strings.Fields(s.value), " ")
	if !remoteAddress().MatchString(value) {
		return ""
	}
	if !slices.Contains(f.found.Sources, s.source) {
		f.found.Sources = append(f.found.Sources, s.source)
	}
	if f.keepsLogins {
		f.noteLogins(s.source, value)
		return value
	}
	if len(Logins(value)) > 0 {
		f.note("The login in %s was left out; to pass it on, name a variable that has it in image.secrets, "+
			"or set logins = true under [build] in config.toml", s.source)
	}
	return queryPart().ReplaceAllString(loginPart().ReplaceAllString(value, "://"), "")
}

func (f *finder) setVariable(name, value string) {
	if value != "" {
		f.found.Mirrors.Variables[name] = value
	}
}

var variableUse = text.Pattern(`\$\{(env\.)?\w+\}`)

// expand fills in ${NAME}, as npm does, and ${env.NAME}, as Maven does. A credential is left for the tool to fill in.
func (f *finder) expand(value string) string {
	return variableUse().ReplaceAllStringFunc(value, func(written string) string {
		name := strings.TrimPrefix(written[2:len(written)-1], "env.")
		if secretName().MatchString(name) {
			return written
		}
		return cmp.Or(f.env.Get(name), written)
	})
}

// under returns a path below the directory or file that a variable names, or else below the home directory.
// It returns "" in place of a relative one, which would lead into the working directory.
func (f *finder) under(variable, inHome string, rest ...string) string {
	start := f.expandHome(f.env.Get(variable))
	if start == "" && f.env.Home() != "" {
		start = filepath.Join(f.env.Home(), inHome)
	}
	if !filepath.IsAbs(start) {
		return ""
	}
	return filepath.Join(start, filepath.Join(rest...))
}

// configFiles returns the places of a file in the user's directory of settings, on each system.
func (f *finder) configFiles(name ...string) []string {
	return []string{
		f.under("XDG_CONFIG_HOME", ".config", name...),
		f.under("", "Library/Application Support", name...),
		f.under("APPDATA", "AppData/Roaming", name...),
	}
}

// readToolFile returns "" for a file that does not exist.
func readToolFile(path string) (string, error) {
	if path == "" || path == os.DevNull {
		return "", nil
	}
	content, err := fsinfo.ReadFile(path, maxFile)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return "", nil
	}
	return decodeLeniently(content), err
}

// readSettings parses each of the files that exists. A later one wins.
func readSettings(parse func(string) map[string]string, paths ...string) (map[string]setting, error) {
	settings := map[string]setting{}
	for _, path := range paths {
		content, err := readToolFile(path)
		if err != nil {
			return nil, err
		}
		for key, value := range parse(content) {
			settings[key] = setting{value: value, source: path}
		}
	}
	return settings, nil
}
