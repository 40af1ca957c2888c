package policy

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// FileName is the name of a project's policy.
const FileName = ".paddock.toml"

// Widening is a key by which a project's file allows more than what came before it.
type Widening struct {
	File string
	Line int
	Key  string
	// Value is the key's value in the merged policy, with the hash of any file that it names.
	Value string
}

// UntrustedError refuses a project's policy that widens, and is not trusted.
type UntrustedError struct {
	Dir       string
	Widenings []Widening
}

func (e *UntrustedError) Error() string {
	var named []string
	for _, w := range e.Widenings {
		named = append(named, w.Key)
	}
	quotedDir := "'" + strings.ReplaceAll(e.Dir, "'", `'\''`) + "'"
	return fmt.Sprintf("%s widens the sandbox (%s), which needs the user's consent; "+
		"the user can review and allow it with: paddock policy trust --cd %s",
		e.Widenings[0].File, strings.Join(named, ", "), quotedDir)
}

// Options adjusts Load. With the zero value there is no policy of the user's, and no project is trusted.
type Options struct {
	// Base replaces Default as the starting point.
	Base *Policy
	// UserFile is the config.toml whose [policy] table comes first. It need not exist.
	UserFile string
	// Trusted is asked about all the widenings of one file.
	Trusted func([]Widening) bool
	// Replaced has text that is read in place of a project's file, by that file's real path.
	Replaced map[string]string
}

// Load merges, in order, the defaults, the user's policy, and the .paddock.toml files from the repository's
// root down to dir, an absolute path. After any error, an *UntrustedError too, there is no policy to use.
func Load(dir string, options Options) (Policy, error) {
	root, paths, err := projectFiles(dir)
	if err != nil {
		return Policy{}, err
	}
	p := Default()
	if options.Base != nil {
		p = *options.Base
	}
	p.origins = map[string][]string{}
	if mayExist(options.UserFile) {
		if _, err := p.mergeFile(options.UserFile, root, true, nil); err != nil {
			return Policy{}, err
		}
	}
	var untrusted []Widening
	for _, path := range paths {
		widenings, err := p.mergeFile(path, filepath.Dir(path), false, options.Replaced)
		if err != nil {
			return Policy{}, err
		}
		if len(widenings) > 0 && (options.Trusted == nil || !options.Trusted(widenings)) {
			untrusted = append(untrusted, widenings...)
		}
	}
	if len(untrusted) > 0 {
		return Policy{}, &UntrustedError{dir, untrusted}
	}
	return p, p.Validate()
}

// projectFiles returns the repository's root, or dir if there is none, and the policies from the top down.
func projectFiles(dir string) (root string, paths []string, err error) {
	start, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return "", nil, err
	}
	for dir = start; ; dir = filepath.Dir(dir) {
		if path := filepath.Join(dir, FileName); mayExist(path) {
			paths = slices.Insert(paths, 0, path)
		} else if err := refuseMisnamed(dir); err != nil {
			return "", nil, err
		}
		if mayExist(filepath.Join(dir, ".git")) {
			return dir, paths, nil
		}
		if dir == filepath.Dir(dir) {
			return start, paths, nil
		}
	}
}

// mayExist counts a file that cannot be looked at, so that a policy is never passed over in silence.
func mayExist(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

func refuseMisnamed(dir string) error {
	for _, name := range []string{".Paddock.toml", ".paddock.TOML", ".PADDOCK.TOML", ".paddock.toml.txt"} {
		if path := filepath.Join(dir, name); mayExist(path) {
			return fmt.Errorf("%s would not be obeyed; rename it to %s", path, FileName)
		}
	}
	return nil
}

func (p *Policy) mergeFile(path, dir string, user bool, replaced map[string]string) ([]Widening, error) {
	content, isReplaced := replaced[path]
	var err error
	if !isReplaced {
		content, err = readText(path)
	}
	if err != nil {
		return nil, err
	}
	f, err := parse(path, content, user)
	if err != nil {
		return nil, err
	}
	f.dir = dir
	f.isUsers = user
	return p.merge(f)
}

func (p *Policy) merge(f *file) (widenings []Widening, _ error) {
	for _, k := range keys {
		line := f.lines[k.name]
		if line == 0 {
			continue
		}
		widens, err := k.set(p, f)
		if err == nil && k.check != nil {
			err = k.check(p)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: line %d: %s %w", f.path, line, k.name, err)
		}
		if !k.adds {
			delete(p.origins, k.name)
		}
		p.origins[k.name] = append(p.origins[k.name], fmt.Sprintf("%s:%d", f.path, line))
		if widens {
			widenings = append(widenings, Widening{File: f.path, Line: line, Key: k.name, Value: k.show(p)})
		}
	}
	return widenings, nil
}
