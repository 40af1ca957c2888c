package mask

import (
	"fmt"
	"path"
	"slices"
	"strings"
)

// Sensitive lists the files of a tree that may hold secret values, whether or not they are hidden.
// Each list is sorted, with the paths near Root first.
type Sensitive struct {
	Root string
	// Secret has what the policy hides, what has a secret's name, and git's settings. An entry can be a directory or a link.
	Secret []string
	// Settings has the other files whose names are those of settings.
	Settings []string
	// WorkTrees has each directory that holds a .git, apart from those of dependencies.
	WorkTrees []string
}

// Sensitive returns the files as the last call of Masks saw them.
func (s *Scanner) Sensitive() Sensitive {
	if s.sensitive != nil {
		return *s.sensitive
	}
	found := Sensitive{Root: s.root}
	found.add(s.top, ".")
	nearFirst := func(a, b string) int {
		if depth := strings.Count(a, "/") - strings.Count(b, "/"); depth != 0 {
			return depth
		}
		return strings.Compare(a, b)
	}
	for _, list := range [][]string{found.Secret, found.Settings, found.WorkTrees} {
		slices.SortFunc(list, nearFirst)
	}
	s.sensitive = &found
	return found
}

func (s *Sensitive) add(d *directory, dir string) {
	for _, found := range d.suspects {
		if slices.Contains([]suspicion{byPolicy, secretName, unhidden, gitConfig}, found.why) {
			s.Secret = append(s.Secret, path.Join(dir, found.name))
		}
	}
	for _, name := range d.settings {
		s.Settings = append(s.Settings, path.Join(dir, name))
	}
	if d.workTree && !placeOf(dir).dependency {
		s.WorkTrees = append(s.WorkTrees, dir)
	}
	for name, child := range d.children {
		if dir == "." {
			s.add(child, name)
		} else {
			s.add(child, dir+"/"+name)
		}
	}
}

// SettingsName reports whether a file's name is that of settings, which may be written as code.
func SettingsName(name string) bool {
	extension := strings.ToLower(path.Ext(name))
	switch extension {
	case ".json", ".jsonc", ".yml", ".yaml", ".toml", ".ini", ".cfg", ".conf", ".config", ".properties", ".xml", ".plist",
		".xcconfig", ".cnf", ".hcl", ".http":
		return true
	case ".py", ".php", ".js", ".mjs", ".cjs", ".ts", ".rb", ".exs", ".sh", ".ps1", ".local":
		name = strings.ToLower(name)
		hasWord := func(word string) bool { return strings.Contains(name, word) }
		isTest := hasWord("test") || hasWord("spec")
		return !isTest && slices.ContainsFunc([]string{"local", "secret", "config", "settings", "credential", "env"}, hasWord)
	}
	return extension == name && strings.HasSuffix(name, "rc")
}

// ExampleName reports whether a file's name is that of an example of settings, such as .env.example or config.sample.php.
func ExampleName(name string) bool {
	words := strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return strings.ContainsRune(".-_ ", r) })
	isSample := func(word string) bool { return slices.Contains(sampleWords, word) }
	isSettings := func(word string) bool {
		return slices.Contains([]string{"env", "envrc", "vars", "config", "settings"}, word)
	}
	return slices.ContainsFunc(words, isSample) && slices.ContainsFunc(words, isSettings)
}

// HidesName reports whether the rules hide a file at a path, going by its name alone. It is for paths in git's history.
func (s *Scanner) HidesName(file string) bool {
	dir := ""
	for name := range strings.SplitSeq(file, "/") {
		isDir := len(join(dir, name)) < len(file)
		if s.rules.Hide.Match(dir, name, isDir) || s.backupOfListed(dir, name, isDir) {
			return true
		}
		dir = join(dir, name)
	}
	return SecretName(file) && !s.rules.Unhide.Covers(file, false)
}

// NameRules returns a text that differs whenever HidesName may. It is the same in each worktree that has the same policy.
func (s *Scanner) NameRules() string {
	return fmt.Sprintf("%s %s %q", s.rules.Hide.FromRoot(), s.rules.Unhide.FromRoot(), []string{
		fmt.Sprint(dependencyDirs, credentialDirs, toolFiles, loginFiles, settingsFiles, settingsExtensions),
		fmt.Sprint(sshKeys, keyExtensions, sampleWords, backupWords),
	})
}
