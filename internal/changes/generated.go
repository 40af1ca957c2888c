package changes

import (
	"path"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/changes/patch"
)

// MaxGenerated bounds the bytes of Generated.Files, and MaxGeneratedFiles their number.
const (
	MaxGenerated      = 128 << 20
	MaxGeneratedFiles = 20_000
)

// Generated is the ignored files of the user's that a delegate has made again, such as the output of a code generator.
// An apply never writes them, but the user's copies no longer fit the change.
type Generated struct {
	// Files has the delegate's versions. One that is past the limits is absent, so that nothing goes by the user's.
	Files []patch.File
	// Earlier has the user's versions, in mode read-write. In mode staged the project still has those.
	Earlier []patch.File
	// Order has when these files and the changes for review were last written, by the container's clock.
	Order map[string]int64
}

// toolDirs hold what a tool keeps for itself. It brings that up to date when it runs.
var toolDirs = strings.Fields(`__pycache__ .pytest_cache .mypy_cache .ruff_cache .hypothesis .tox .nox .venv venv site-packages
	node_modules .yarn .turbo .nx .cache .parcel-cache .nyc_output coverage htmlcov target .gradle .git`)

// MayBeGenerated is false for an ignored file that is a tool's cache, an installed dependency or a log.
func MayBeGenerated(file string) bool {
	isToolDir := func(name string) bool { return slices.Contains(toolDirs, name) }
	isLeftOver := slices.Contains([]string{".pyc", ".log", ".tsbuildinfo", ".eslintcache", ".coverage"}, path.Ext(file))
	return !isLeftOver && !slices.ContainsFunc(strings.Split(file, "/"), isToolDir)
}

// GeneratedBy returns the ignored files that a sandbox in mode read-write has replaced.
func (l Layer) GeneratedBy(sandbox string) (generated Generated, err error) {
	err = l.View(func(state *State) error {
		ignored := writtenBy(state, sandbox).LeftOut
		room := int64(MaxGenerated)
		for _, f := range netChanges(state.Applies, sandbox) {
			file := string(f.Path)
			if _, isIgnored := slices.BinarySearch(ignored, f.Path); !isIgnored || !MayBeGenerated(file) {
				continue
			}
			room -= l.Objects().size(f.Base) + l.Objects().size(f.Ours)
			if room < 0 || len(generated.Files) == MaxGeneratedFiles {
				break
			}
			before, after, err := l.Objects().contents(f.Base, f.Ours)
			if err != nil {
				return err
			}
			generated.Earlier = append(generated.Earlier, patch.File{Path: file, Mode: f.Base.Mode, Content: before})
			generated.Files = append(generated.Files, patch.File{Path: file, Mode: f.Ours.Mode, Content: after})
		}
		return nil
	})
	return generated, err
}
