package results

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/wire"
)

// maxSelected keeps a selection short enough for a command line.
const maxSelected = 200

// A Selector gathers tests to run again. The zero value has none.
type Selector struct {
	files, keys map[string]bool
	// anyFile and anyKey are set once a test was added of which that is not known.
	anyFile, anyKey bool
}

// Add adds the test with a key in a file. An empty file or key is any.
func (s *Selector) Add(file, key string) {
	if s.files == nil {
		s.files = map[string]bool{}
		s.keys = map[string]bool{}
	}
	s.files[file] = true
	s.keys[key] = true
	s.anyFile = s.anyFile || file == ""
	s.anyKey = s.anyKey || key == ""
}

// AddFrom adds tests, as the first of the tables that has each names it.
func (s *Selector) AddFrom(tests []Test, tables ...Table) {
	for _, test := range tests {
		var found entry
		for _, table := range slices.Backward(tables) {
			if listed, isListed := table.entries[test]; isListed {
				found = listed
			}
		}
		// Paddock cannot tell a runner that only writes JUnit files what to run.
		if test.Runner == wire.JUnitRunner {
			found = entry{}
		}
		s.Add(found.file, found.key)
	}
}

// Empty reports whether nothing was added.
func (s *Selector) Empty() bool { return s.files == nil }

// Selection returns one that has at least all that was added.
func (s *Selector) Selection() (only wire.Selection) {
	if !s.anyFile && len(s.files) <= maxSelected {
		only.Files = slices.Sorted(maps.Keys(s.files))
	}
	if !s.anyKey && len(s.keys) <= maxSelected {
		only.Keys = slices.Sorted(maps.Keys(s.keys))
	}
	return only
}

// Has reports whether a test of a table is among those added.
func (s *Selector) Has(table Table, test Test) bool {
	hasFile := s.anyFile || s.files[table.File(test)]
	for file := range s.files {
		hasFile = hasFile || table.IsIn(test, file)
	}
	return hasFile && (s.anyKey || s.keys[table.Key(test)])
}

// RunnerOf returns the family of runners for the tests in a source file, or "" if Paddock knows none.
func RunnerOf(source string) string {
	switch path.Ext(source) {
	case ".go":
		return wire.GoRunner
	case ".py":
		return wire.PythonRunner
	case ".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx":
		return wire.NodeRunner
	case ".rs":
		return wire.CargoRunner
	case ".java", ".kt", ".groovy", ".scala":
		return wire.JVMRunner
	}
	return ""
}

// IsIn reports whether a test may be declared in a source file. Not every runner says where it is.
func (t Table) IsIn(test Test, source string) bool {
	given := t.File(test)
	switch {
	case test.Runner != RunnerOf(source):
		return false
	case given == "":
		return true
	case test.Runner == wire.GoRunner:
		return given == path.Dir(source)
	case test.Runner == wire.JVMRunner:
		return strings.HasSuffix("/"+strings.TrimSuffix(source, path.Ext(source)), "/"+given)
	}
	return given == source
}

// KeysIn returns the keys of the tests that may be declared in a source file.
func (t Table) KeysIn(source string) map[string]bool {
	keys := map[string]bool{}
	for _, test := range t.Tests {
		if test.Name != "" && t.IsIn(test, source) {
			keys[t.Key(test)] = true
		}
	}
	return keys
}
