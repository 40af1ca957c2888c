package changes

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/project/ignore"
	"github.com/paddock/paddock/internal/wire"
)

// cacheSignature starts the file CACHEDIR.TAG, by which a tool marks its cache.
const cacheSignature = "Signature: 8a477f597d28d172789f06886806bc55"

// caches has the new files that lie in a directory which keeps itself out of git, each with that directory.
// The project's ignore rules need not know of such a one, as they do not of pytest's cache or a virtual environment.
type caches map[wire.Path]string

// findCaches goes by the new files that mark a directory: a .gitignore that ignores itself, or a CACHEDIR.TAG.
func (r reviewer) findCaches() caches {
	if r.writesThrough {
		return nil // ignored files are written like any other
	}
	rules := map[string]ignore.Rules{}
	for _, f := range r.state.Files {
		dir, name := path.Split(string(f.Path))
		dir = path.Clean(dir)
		if name != ".gitignore" && name != "CACHEDIR.TAG" || dir == "." || !f.isNew() {
			continue
		}
		content, _ := r.content(f.Ours) // damage is reported when it is shown or applied
		if name == "CACHEDIR.TAG" && strings.HasPrefix(content, cacheSignature) {
			rules[dir] = ignore.Rules{}.With(dir, "*")
		} else if own := (ignore.Rules{}).With(dir, content); name == ".gitignore" && own.Match(string(f.Path), false) {
			rules[dir] = own
		}
	}
	found := caches{}
	for _, f := range r.state.Files {
		if len(rules) == 0 || !f.isNew() {
			continue
		}
		for dir := path.Dir(string(f.Path)); dir != "."; dir = path.Dir(dir) {
			if rules[dir].Covers(string(f.Path), false) {
				found[f.Path] = dir
			}
		}
	}
	return found
}

// isNew reports whether the entry adds a file. One that the user has made meanwhile, with an unknown base, counts too.
func (f File) isNew() bool { return f.Pending() && f.Base.Mode == patch.Absent }

// dirs names the directories, each with a final slash.
func (c caches) dirs() (all []wire.Path) {
	for _, dir := range slices.Compact(slices.Sorted(maps.Values(c))) {
		all = append(all, wire.Path(dir+"/"))
	}
	return all
}
