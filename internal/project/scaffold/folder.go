package scaffold

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/pelletier/go-toml/v2"
	"github.com/tailscale/hujson"
	"sigs.k8s.io/yaml"

	"github.com/paddock/paddock/internal/host/env"
	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/project/mask"
	"github.com/paddock/paddock/internal/project/secrets"
	"github.com/paddock/paddock/internal/project/workdir"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/policy"
)

// maxFile bounds what is read of one file.
const maxFile = 32 << 20

// A project is the files that a sandbox and a build would see.
type project struct {
	root string
	// files holds their paths from root, sorted.
	files []string
	// unread says, by its path, why a file could not be made sense of.
	unread map[string]error
	// testRuns are the steps of its CI that run tests.
	testRuns []*testRun
	// isSecret reports whether a value is a key, or that of a hidden file.
	isSecret func(value string) bool
}

// A folder is one directory of a project. Its methods take paths from there.
type folder struct {
	*project
	dir string
}

func readProject(e env.Env, dir string) (folder, error) {
	root, err := workdir.Resolve(e, dir)
	if err != nil {
		return folder{}, err
	}
	files, err := mask.Visible(e, root, policy.Default())
	// No policy could name these.
	files = slices.DeleteFunc(files, func(file string) bool {
		return !utf8.ValidString(file) || strings.ContainsFunc(file, unicode.IsControl)
	})
	top := folder{project: &project{root: root, files: files, unread: map[string]error{}}, dir: "."}
	top.testRuns = top.readWorkflows()
	masker := sync.OnceValue(func() *secrets.Masker {
		return secrets.For(secrets.Project{Env: e, Dir: root, Policy: policy.Default()})
	})
	top.isSecret = func(value string) bool { return masker().Mask(value, "the policy") != value }
	return top, err
}

// faults says which files were passed over.
func (p *project) faults() (notes []string) {
	for _, file := range slices.Sorted(maps.Keys(p.unread)) {
		notes = append(notes, fmt.Sprintf("%s could not be read whole, so the policy may not fit it: %s.",
			file, text.Line(p.unread[file].Error(), 200)))
	}
	return notes
}

func (f folder) sub(dir string) folder { return folder{project: f.project, dir: f.path(dir)} }
func (f folder) top() folder           { return folder{project: f.project, dir: "."} }

// path returns a path from the top of the project.
func (f folder) path(name string) string { return path.Join(f.dir, name) }

// has reports whether there is any of the files.
func (f folder) has(names ...string) bool { return len(f.existing(names...)) > 0 }

// existing returns those of the files that there are.
func (f folder) existing(names ...string) (found []string) {
	for _, name := range names {
		if _, isThere := slices.BinarySearch(f.files, f.path(name)); isThere {
			found = append(found, name)
		}
	}
	return found
}

// below returns all the files in and below the folder.
func (f folder) below() (names []string) {
	if f.dir == "." {
		return f.files
	}
	start, _ := slices.BinarySearch(f.files, f.dir+"/")
	for _, file := range f.files[start:] {
		name, inside := strings.CutPrefix(file, f.dir+"/")
		if !inside {
			break
		}
		names = append(names, name)
	}
	return names
}

// glob returns the files that match a pattern.
func (f folder) glob(pattern string) (names []string) {
	for _, name := range f.below() {
		if matches, _ := doublestar.Match(pattern, name); matches {
			names = append(names, name)
		}
	}
	return names
}

// inputs returns image.inputs for each of the files, directories and patterns that there is anything of.
func (f folder) inputs(names ...string) (globs []string) {
	for _, name := range names {
		isPattern := strings.Contains(name, "*")
		switch {
		case isPattern && len(f.glob(name)) > 0:
			globs = append(globs, path.Join(literalGlob(f.dir), name))
		case !isPattern && (f.has(name) || len(f.sub(name).below()) > 0):
			globs = append(globs, literalGlob(f.path(name)))
		}
	}
	return globs
}

// literalGlob returns a glob that matches a path. It uses no backslash, which a cache's entry may not have.
func literalGlob(name string) string {
	return strings.NewReplacer("[", "?", "]", "?", "{", "?", "}", "?", "*", "?", `\`, "?").Replace(name)
}

// read returns a text file's content, or "" if there is none.
func (f folder) read(name string) string {
	if name == "" || !f.has(name) {
		return ""
	}
	content, err := fsinfo.ReadFile(filepath.Join(f.root, f.path(name)), maxFile)
	decoded := ""
	if err == nil {
		decoded, err = text.Decode(content)
	}
	if err != nil {
		f.unread[f.path(name)] = err
	}
	return decoded
}

// peek is read for a file that may be no text, which is then no fault.
func (f folder) peek(name string) string {
	_, wasUnread := f.unread[f.path(name)]
	content := f.read(name)
	if !wasUnread {
		delete(f.unread, f.path(name))
	}
	return content
}

// readAll returns the content of several files as one text.
func (f folder) readAll(names ...string) string {
	var all strings.Builder
	for _, name := range names {
		all.WriteString(f.read(name) + "\n")
	}
	return all.String()
}

// find returns the pattern's group in a file of this folder, or else of the nearest above it.
func (f folder) find(name, pattern string) string {
	if found := first(pattern, f.read(name)); found != "" || f.dir == "." {
		return found
	}
	return f.sub("..").find(name, pattern)
}

// pinned returns a tool's version from the files of version managers such as asdf and mise.
func (f folder) pinned(tool, version string) string {
	if found := f.find(".tool-versions", `(?m)^(?:`+tool+`)\s+\D*(`+version+`)`); found != "" {
		return found
	}
	inMise := `(?m)^(?:` + tool + `)\s*=\s*"\D*(` + version + `)`
	return cmp.Or(f.find("mise.toml", inMise), f.find(".mise.toml", inMise))
}

// first returns the pattern's group at its first match, or "".
func first(pattern, content string) string {
	if match := regexp.MustCompile(pattern).FindStringSubmatch(content); match != nil {
		return match[1]
	}
	return ""
}

// every returns the pattern's group at each match.
func every(pattern, content string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(content, -1) {
		found = append(found, match[1])
	}
	return found
}

// decode reads a file of JSON, TOML or YAML. It returns what it could read, and notes a failure.
func decode[T any](f folder, name string) (value T) {
	content := []byte(f.read(name))
	if len(content) == 0 {
		return value
	}
	var err error
	switch path.Ext(name) {
	case ".toml":
		err = toml.Unmarshal(content, &value)
	case ".json":
		content, err = hujson.Standardize(content)
		if err == nil {
			err = json.Unmarshal(content, &value)
		}
	default:
		err = yaml.Unmarshal(content, &value)
	}
	if err != nil {
		f.unread[f.path(name)] = err
	}
	return value
}
