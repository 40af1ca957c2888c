//go:build linux

package filetools

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/paddock/paddock/internal/project/ignore"
	"github.com/paddock/paddock/internal/wire"
)

const maxIgnoreFile = 1 << 20

// A search visits, in order, the files under one path that match a glob and that git would not ignore.
type search struct {
	root  string // the working directory
	start string // absolute
	// globs has each way to read the glob. It is empty if all files are wanted.
	globs []string
	isDir bool
}

// literalBrackets is for names such as app/[id]/page.tsx.
var literalBrackets = strings.NewReplacer(`\[`, `\[`, `\]`, `\]`, "[", `\[`, "]", `\]`)

func newSearch(root, path, glob string) (search, error) {
	path = Meant(root, path)
	if glob == "" && strings.Contains(path, "*") && !exists(path) {
		glob = path
		path = ""
	}
	s := search{root: root, start: filepath.Join(root, path)}
	if filepath.IsAbs(path) {
		s.start = filepath.Clean(path)
	}
	if glob != "" {
		s.globs = readingsOf(glob, s.start)
		if len(s.globs) == 0 {
			return s, fmt.Errorf("%q is not a valid glob; examples: *.go, src/**/*.{js,ts}", glob)
		}
	}
	info, err := os.Stat(s.start)
	if err != nil {
		return s, explain(cmp.Or(path, "."), err)
	}
	s.isDir = info.IsDir()
	return s, nil
}

// relative names a path as the model should: from the working directory, if it lies inside.
func (s search) relative(path string) string { return strings.TrimPrefix(path, s.root+"/") }

// readingsOf returns the valid globs that a model may mean by one, for a search from a directory.
func readingsOf(glob, start string) []string {
	glob = strings.TrimPrefix(strings.TrimPrefix(glob, "./"), start+"/")
	if strings.HasSuffix(glob, "/") {
		glob += "**"
	}
	readings := slices.Compact([]string{glob, literalBrackets.Replace(glob)})
	return slices.DeleteFunc(readings, func(reading string) bool { return !doublestar.ValidatePattern(reading) })
}

func (s search) selects(path string) bool {
	return s.globs == nil || slices.ContainsFunc(s.globs, func(glob string) bool {
		if !strings.Contains(glob, "/") {
			return doublestar.MatchUnvalidated(glob, filepath.Base(path))
		}
		return doublestar.MatchUnvalidated(glob, strings.TrimPrefix(path, s.start+"/")) ||
			doublestar.MatchUnvalidated(glob, s.relative(path))
	})
}

// files yields each path, and whether it is a regular file. It follows no symlink below the start.
func (s search) files(ctx context.Context) iter.Seq2[string, bool] {
	return func(yield func(string, bool) bool) {
		if !s.isDir {
			yield(s.start, true)
			return
		}
		s.walk(ctx, s.start, s.rulesAbove(), yield)
	}
}

// rulesAbove returns the ignore rules of the directories between the working directory and the start.
func (s search) rulesAbove() (rules ignore.Rules) {
	below, inside := strings.CutPrefix(s.start+"/", s.root+"/")
	if !inside {
		return rules
	}
	rules = withFile(rules, s.root, ".git/info/exclude")
	dir := s.root
	for name := range strings.FieldsFuncSeq(below, func(r rune) bool { return r == '/' }) {
		rules = withFile(rules, dir, ".gitignore")
		dir = filepath.Join(dir, name)
	}
	return rules
}

// walk reports whether the search should go on.
func (s search) walk(ctx context.Context, dir string, rules ignore.Rules, yield func(string, bool) bool) bool {
	entries, _ := os.ReadDir(dir) // what cannot be read cannot match
	for _, entry := range entries {
		if entry.Name() == ".gitignore" {
			rules = withFile(rules, dir, ".gitignore")
		}
	}
	for _, entry := range entries {
		path := strings.TrimSuffix(dir, "/") + "/" + entry.Name()
		switch {
		case ctx.Err() != nil:
			return false
		case entry.Name() == ".git" || path == "/proc" || path == "/sys" || rules.Match(path[1:], entry.IsDir()):
			continue
		case entry.IsDir():
			if !s.walk(ctx, path, rules, yield) {
				return false
			}
		case s.selects(path) && !yield(path, entry.Type().IsRegular()):
			return false
		}
	}
	return true
}

func withFile(rules ignore.Rules, dir, name string) ignore.Rules {
	file, _, err := OpenRegular(filepath.Join(dir, name))
	if err != nil {
		return rules
	}
	defer file.Close()
	content, _ := io.ReadAll(io.LimitReader(file, maxIgnoreFile))
	return rules.With(dir[1:], string(content))
}

// Find lists the files that match a glob. Root is the working directory.
func Find(ctx context.Context, root string, r wire.Find) (string, error) {
	s, err := newSearch(root, r.Path, r.Pattern)
	if err != nil {
		return "", err
	}
	out := page{room: maxEntries}
	for path := range s.files(ctx) {
		if !out.add(shown(s.relative(path))) {
			return out.String() + "[more files match; narrow the pattern or the path]", nil
		}
	}
	return cmp.Or(out.String(), "(no files match)"), context.Cause(ctx)
}
