package stage

import (
	"fmt"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/changes"
	. "github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/internal/wire"
)

func TestMain(m *testing.M) { Main(m) }

func TestBatchesKeepEveryPathInOrder(t *testing.T) {
	long := wire.Path(strings.Repeat("x", batchBytes/2))
	Equal(t, batches([]wire.Path{"a", long, long, "b"}), [][]wire.Path{{"a", long, long}, {"b"}})
	Equal(t, len(batches(nil)), 0)
}

func TestIgnoredFilesAreSummedUpByDirectory(t *testing.T) {
	var files privateFiles
	for i := range maxNamed + 1 {
		files.add("build", fmt.Sprint("build/", i), 1)
	}
	files.add("a.log", "a.log", 1)
	files.add(".git", ".git/index", 1)
	Equal(t, files.summary(), changes.Unlisted{Ignored: 12, LeftOut: []wire.Path{"a.log", "build/"}, GitDirs: []wire.Path{".git"}})
	files.remove("a.log", "a.log")
	Equal(t, files.summary().LeftOut, []wire.Path{"build/"})
}
