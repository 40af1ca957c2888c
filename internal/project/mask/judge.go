package mask

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/project/repo"
)

// A suspicion is why the walk, which goes by names and types, picked a path.
type suspicion int

const (
	innocent suspicion = iota
	excluded
	specialFile
	byPolicy
	secretName
	// unhidden is a secret's name that the policy excepts. It needs no mask.
	unhidden
	gitConfig
	unlistable
)

func (s *Scanner) suspect(dir string, at place, entry fs.DirEntry) suspicion {
	name := entry.Name()
	isDir := entry.IsDir()
	if len(s.excluded) > 0 {
		if _, found := s.excluded[join(dir, name)]; found {
			return excluded
		}
	}
	switch {
	case entry.Type()&special != 0:
		return specialFile
	case s.listedByPolicy(dir, entry):
		return byPolicy
	case at.worktree != "" && s.listedByPolicy(strings.TrimPrefix(dir[len(at.worktree):], "/"), entry):
		return byPolicy
	case isDir:
		return innocent
	case at.gitConfig(name):
		return gitConfig
	case !at.secretName(name):
		return innocent
	case s.rules.Unhide.Covers(join(dir, name), false):
		return unhidden
	}
	return secretName
}

func (s *Scanner) listedByPolicy(dir string, entry fs.DirEntry) bool {
	// A pattern for a directory is also meant for a link to one.
	mayBeDir := entry.IsDir() || entry.Type()&fs.ModeSymlink != 0
	return s.rules.Hide.Match(dir, entry.Name(), mayBeDir) || s.backupOfListed(dir, entry.Name(), entry.IsDir())
}

// backupOfListed reports whether a name is that of a backup of what the policy hides.
func (s *Scanner) backupOfListed(dir, name string, isDir bool) bool {
	if s.rules.Hide.Empty() {
		return false
	}
	return anyOriginal(strings.ToLower(name), func(name string) bool { return s.rules.Hide.Match(dir, name, isDir) })
}

// Hider returns a test of whether an entry of a directory must be covered now.
// It is for a copy, during which files come and go.
func (s *Scanner) Hider(dir string) func(fs.DirEntry) bool {
	if dir == "." {
		dir = ""
	}
	at := placeOf(dir)
	at.git = at.git || s.rules.GitDir
	return func(entry fs.DirEntry) bool {
		why := s.suspect(dir, at, entry)
		if why == innocent || entry.Type()&fs.ModeSymlink != 0 {
			return false
		}
		_, needed := s.judge(join(dir, entry.Name()), why)
		return needed
	}
}

// judge decides on a suspect, and returns its mask if it needs one.
func (s *Scanner) judge(path string, why suspicion) (Mask, bool) {
	file := s.absolute(path)
	info, err := os.Lstat(file)
	if err != nil || why == unhidden {
		return Mask{}, false
	}
	mask := Mask{Path: path}
	if info.Mode()&fs.ModeSymlink != 0 && s.excluded[path] != Cached {
		// The secret is wherever the link leads. Outside the tree it is out of reach already.
		file, _ = filepath.EvalSymlinks(file)
		info, err = os.Lstat(file)
		target, inside := s.relative(file)
		if err != nil || !inside {
			return Mask{}, false
		}
		mask.Path = target
		mask.IsLinked = true
	}
	switch why {
	case excluded:
		mask.Kind = s.excluded[path]
	case specialFile:
		mask.Kind = Special
	case unlistable:
		mask.Kind = Unlistable
	case secretName:
		if info.IsDir() || s.spared(path, file, info) {
			return Mask{}, false
		}
	case gitConfig:
		content, err := fsinfo.ReadFile(file, maxInspected)
		scrubbed := scrub(string(content))
		hasNoCredential := err == nil && scrubbed == string(content)
		if info.IsDir() || hasNoCredential {
			return Mask{}, false
		}
		mask.Content = scrubbed + "\n"
	default:
	}
	mask.Dir = info.IsDir()
	mask.info = info
	mask.stamp = fsinfo.Born(file, info)
	return mask, true
}

// historyOf returns a mask for the git directory of a submodule that is hidden as a whole, which lies outside it.
func (s *Scanner) historyOf(hidden Mask) []Mask {
	if !hidden.Dir || hidden.Kind != Secret {
		return nil
	}
	repository, _ := repo.At(s.absolute(hidden.Path))
	gitDir, inside := s.relative(repository.GitDir)
	if !inside || repository.GitDir != repository.CommonDir {
		return nil
	}
	if mask, needed := s.judge(gitDir, byPolicy); needed {
		return []Mask{mask}
	}
	return nil
}

// spared reports whether a file may be seen although it goes by a secret's name.
func (s *Scanner) spared(name, file string, info fs.FileInfo) bool {
	if strings.EqualFold(filepath.Base(name), ".npmrc") {
		// Hiding one without a credential would turn off settings such as ignore-scripts.
		// An empty one may be half written.
		content, err := fsinfo.ReadFile(file, maxInspected)
		if err == nil && len(content) > 0 && !npmCredential.Match(content) && !slices.Contains(content, 0) {
			return true
		}
	}
	return s.committed(file, info)
}

// committed reports whether the last commit has the file just as it is. That is mostly a key that tests need.
// Its values are masked all the same.
func (s *Scanner) committed(file string, info fs.FileInfo) bool {
	changed := fsinfo.Changed(info)
	if changed.Equal(s.unchangedFixtures[file]) {
		return true
	}
	if !s.commits.Has(file) {
		return false
	}
	content, err := fsinfo.ReadFile(file, maxCompared)
	if err != nil || !s.commits.Holds(file, content) {
		return false
	}
	if time.Since(changed) > clockGrain {
		s.unchangedFixtures[file] = changed
	}
	return true
}

func join(dir, name string) string { return strings.TrimPrefix(dir+"/", "/") + name }
