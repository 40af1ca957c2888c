package repo

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/go-git/gcfg"

	"github.com/paddock/paddock/internal/host/env"
	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/text"
)

// maxSettingsFiles ends a circle of includes.
const maxSettingsFiles = 100

// A Setting is one line of a git configuration. Its section and name are in lower case.
type Setting struct{ Section, Subsection, Name, Value string }

// Settings is a git configuration, in the order in which git reads it.
type Settings []Setting

// Get returns the last value of a key that has no subsection, such as "core.autocrlf".
func (s Settings) Get(key string) string {
	for _, setting := range slices.Backward(s) {
		if setting.Subsection == "" && setting.Section+"."+setting.Name == key {
			return setting.Value
		}
	}
	return ""
}

// readSettings reads a configuration and the files that it includes, and lists them all, whether or not they exist.
// It follows an includeIf if holds accepts its condition.
func readSettings(e env.Env, file string, holds func(condition, dir string) bool) (settings Settings, files []string) {
	var read func(file string)
	read = func(file string) {
		if len(files) == maxSettingsFiles {
			return
		}
		files = append(files, file)
		dir := filepath.Dir(file)
		for _, s := range readOwnSettings(file) {
			settings = append(settings, s)
			if s.Name != "path" {
				continue
			}
			if s.Section == "include" || s.Section == "includeif" && holds(s.Subsection, dir) {
				read(expand(e, dir, s.Value))
			}
		}
	}
	read(file)
	return settings, files
}

// readOwnSettings reads a configuration without the files that it includes.
func readOwnSettings(file string) Settings {
	content, _ := fsinfo.ReadFile(file, maxPointer)
	return parseSettings(string(content))
}

var sectionHeader = text.Pattern(`(?m)^[ \t]*\[(?:[^"\]\n]|"(?:\\.|[^"\\\n])*")*\]`)

// parseSettings takes one section at a time.
// The library refuses some of what git accepts, and that must not hide the rest.
func parseSettings(content string) (settings Settings) {
	add := func(section, subsection, name, value string, blank bool) error { //nolint:unparam // The library sets the type.
		if blank {
			value = "true"
		}
		settings = append(settings, Setting{strings.ToLower(section), subsection, strings.ToLower(name), value})
		return nil
	}
	content = strings.ToValidUTF8(strings.TrimPrefix(content, "\uFEFF"), "?")
	marked := sectionHeader().ReplaceAllString(content, "\x00$0\n") // a NUL starts each section
	for section := range strings.SplitSeq(marked, "\x00") {
		_ = gcfg.ReadWithCallback(strings.NewReader(section), add)
	}
	return settings
}

// expand makes a path of a configuration absolute.
func expand(e env.Env, dir, file string) string {
	if rest, found := strings.CutPrefix(file, "~/"); found {
		return filepath.Join(e.Home(), rest)
	}
	if filepath.IsAbs(file) {
		return filepath.Clean(file)
	}
	return filepath.Join(dir, file)
}

// userDir is where git looks for the user's files besides the home directory.
// Unlike most programs, it does so on a Mac too.
func userDir(e env.Env) string {
	return filepath.Join(cmp.Or(e.Get("XDG_CONFIG_HOME"), expand(e, "", "~/.config")), "git")
}

// systemFile returns where the git on PATH has its system's settings. One that is installed in a directory of its own,
// as Git for Windows and Homebrew's are, has them in etc there. That lies one or two levels above the program.
func systemFile(e env.Env) string {
	const usual = "/etc/gitconfig"
	dirs := filepath.SplitList(e.Get("PATH"))
	// An MCP host may start Paddock without the user's PATH.
	if programs := e.Get("ProgramFiles"); programs != "" {
		dirs = append(dirs, filepath.Join(programs, "Git", "cmd"))
	}
	for _, dir := range dirs {
		hasGit := fsinfo.Exists(filepath.Join(dir, "git")) || fsinfo.Exists(filepath.Join(dir, "git.exe"))
		if !filepath.IsAbs(dir) || !hasGit {
			continue
		}
		for _, above := range []string{"..", "../.."} {
			if file := filepath.Join(dir, above, "etc", "gitconfig"); fsinfo.Exists(file) {
				return file
			}
		}
		break
	}
	return usual
}

// userFiles lists the configurations that hold for all of the user's repositories.
func userFiles(e env.Env) (files []string) {
	if e.Get("GIT_CONFIG_NOSYSTEM") == "" {
		files = append(files, cmp.Or(e.Get("GIT_CONFIG_SYSTEM"), systemFile(e)))
	}
	if chosen := e.Get("GIT_CONFIG_GLOBAL"); chosen != "" {
		return append(files, chosen)
	}
	return append(files, filepath.Join(userDir(e), "config"), expand(e, "", "~/.gitconfig"))
}

// UserSettings returns what the user's own configuration says for this repository.
func (r Repo) UserSettings(e env.Env) (all Settings) {
	holds := func(condition, dir string) bool { return r.inGitDir(e, condition, dir) }
	for _, file := range userFiles(e) {
		settings, _ := readSettings(e, file, holds)
		all = append(all, settings...)
	}
	return all
}

// OwnSettings returns what the repository's own configuration says.
func (r Repo) OwnSettings(e env.Env) (all Settings) {
	if r.GitDir == "" {
		return nil
	}
	holds := func(condition, dir string) bool { return r.inGitDir(e, condition, dir) }
	for _, file := range r.ownFiles() {
		settings, _ := readSettings(e, file, holds)
		all = append(all, settings...)
	}
	return all
}

func (r Repo) ownFiles() []string {
	return []string{filepath.Join(r.CommonDir, "config"), filepath.Join(r.GitDir, "config.worktree")}
}

// UserFile returns the content of the user's "ignore" or "attributes" file, which key can put elsewhere.
// One of over 64 KiB counts as empty.
func (s Settings) UserFile(e env.Env, key, name string) string {
	content, _ := fsinfo.ReadFile(expand(e, userDir(e), cmp.Or(s.Get(key), name)), 64<<10)
	return string(content)
}

// inGitDir judges an includeIf's condition. Those that are not about the repository's place never hold.
func (r Repo) inGitDir(e env.Env, condition, dir string) bool {
	kind, glob, _ := strings.Cut(condition, ":")
	whole := strings.HasSuffix(glob, "/")
	if strings.HasPrefix(glob, "~/") || strings.HasPrefix(glob, "./") || filepath.IsAbs(glob) {
		glob = filepath.ToSlash(expand(e, dir, glob))
	} else {
		glob = "**/" + strings.TrimSuffix(glob, "/")
	}
	if whole {
		glob += "/**"
	}
	gitDir := filepath.ToSlash(r.GitDir)
	switch kind {
	case "gitdir":
		return doublestar.MatchUnvalidated(glob, gitDir)
	case "gitdir/i":
		return doublestar.MatchUnvalidated(strings.ToLower(glob), strings.ToLower(gitDir))
	}
	return false
}

// commandKeys name the settings, in any section, whose value git runs.
var commandKeys = []string{
	"fsmonitor", "sshcommand", "editor", "pager", "askpass", "gitproxy", "helper", "program",
	"clean", "smudge", "process", "textconv", "command", "external", "driver", "cmd",
}

// Obeyed lists, as absolute paths, what git reads or runs in this repository. Files are its configurations and
// the programs that they name, and hookDirs the directories in which it looks for hooks.
func (r Repo) Obeyed(e env.Env) (files, hookDirs []string) {
	if r.GitDir == "" {
		return nil, nil
	}
	hookDirs = []string{filepath.Join(r.CommonDir, "hooks")}
	always := func(string, string) bool { return true }
	for _, file := range append(userFiles(e), r.ownFiles()...) {
		settings, read := readSettings(e, file, always)
		files = append(files, read...)
		for _, s := range settings {
			switch {
			case s.Section == "core" && s.Name == "hookspath":
				hookDirs = append(hookDirs, expand(e, r.Root, s.Value))
			case slices.Contains(commandKeys, s.Name):
				files = append(files, r.filesIn(e, s.Value)...)
			}
		}
	}
	return files, hookDirs
}

// filesIn returns the words of a command that name files.
func (r Repo) filesIn(e env.Env, command string) (files []string) {
	for _, word := range strings.Fields(command) {
		file := expand(e, r.Root, strings.Trim(word, `!"';`))
		if info, err := os.Stat(file); err == nil && info.Mode().IsRegular() {
			files = append(files, file)
		}
	}
	return files
}
