package mask

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/fsinfo"
	"github.com/paddock/paddock/internal/repo"
)

// A suspicion is why the walk, which goes by names and types, picked a path.
type suspicion int

const (
	innocent suspicion = iota
	excluded
	specialFile
	byPolicy
	secretName
	gitConfig
	protected
	unlistable
)

func (s *Scanner) suspect(dir string, at place, entry fs.DirEntry) suspicion {
	name, isDir := entry.Name(), entry.IsDir()
	if len(s.excluded) > 0 {
		if _, found := s.excluded[join(dir, name)]; found {
			return excluded
		}
	}
	switch {
	case entry.Type()&special != 0:
		return specialFile
	// A pattern for a directory is also meant for a link to one.
	case s.rules.Hide.Match(dir, name, isDir || entry.Type()&fs.ModeSymlink != 0):
		return byPolicy
	case isDir:
	case at.gitConfig(name):
		return gitConfig
	case at.secretName(name) && !s.rules.Unhide.Covers(join(dir, name), false):
		return secretName
	}
	return innocent
}

// judge decides on a suspect, and returns its mask if it needs one.
func (s *Scanner) judge(path string, why suspicion) (Mask, bool) {
	file := s.absolute(path)
	info, err := os.Lstat(file)
	if err != nil {
		return Mask{}, false
	}
	mask := Mask{Path: path, Listed: why == byPolicy, Protected: why == protected}
	if info.Mode()&fs.ModeSymlink != 0 && why != protected {
		// The secret is wherever the link leads. Outside the tree it is out of reach already.
		var inside bool
		file, _ = filepath.EvalSymlinks(file)
		info, err = os.Lstat(file)
		if mask.Path, inside = s.relative(file); err != nil || !inside {
			return mask, false
		}
	}
	switch why {
	case excluded:
		mask.Kind = s.excluded[path]
	case specialFile:
		mask.Kind = Special
	case unlistable:
		mask.Kind = Unlistable
	case protected:
		mask.Kind = Protected
	case secretName:
		if info.IsDir() || s.spared(path, file) {
			return mask, false
		}
	case gitConfig:
		content, err := fsinfo.ReadFile(file, maxInspected)
		if mask.Content = scrub(string(content)); info.IsDir() || err == nil && mask.Content == string(content) {
			return mask, false
		}
		mask.Content += "\n"
	default:
	}
	mask.Dir, mask.info, mask.stamp = info.IsDir(), info, fsinfo.Changed(info)
	if !info.Mode().IsRegular() {
		mask.stamp = fsinfo.Born(file, info)
	}
	return mask, true
}

// spared reports whether a file may be seen although it goes by a secret's name.
func (s *Scanner) spared(name, file string) bool {
	if strings.EqualFold(filepath.Base(name), ".npmrc") {
		// Hiding one without a credential would turn off settings such as ignore-scripts.
		if content, err := fsinfo.ReadFile(file, maxInspected); err == nil && !npmCredential.Match(content) && !slices.Contains(content, 0) {
			return true
		}
	}
	return s.tracked(file)
}

// tracked reports whether git has the file, whose history then shows it anyway.
func (s *Scanner) tracked(file string) bool {
	repository, found := repo.Find(filepath.Dir(file))
	if !found || repository.GitDir == "" {
		return false
	}
	info, err := os.Stat(filepath.Join(repository.GitDir, "index"))
	if err != nil {
		return false
	}
	index := s.indexes[repository.Root]
	if !index.changed.Equal(fsinfo.Changed(info)) {
		index = trackedFiles{fsinfo.Changed(info), repository.Tracked(SecretName)}
		s.indexes[repository.Root] = index
	}
	path, err := filepath.Rel(repository.Root, file)
	return err == nil && index.paths[filepath.ToSlash(path)]
}

func join(dir, name string) string { return strings.TrimPrefix(dir+"/", "/") + name }
