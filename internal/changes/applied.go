package changes

import (
	"os"
	"path/filepath"
	"time"

	"github.com/moby/sys/atomicwriter"

	"github.com/paddock/paddock/internal/host/env"
	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/text/jsonx"
	"github.com/paddock/paddock/internal/wire"
)

// appliedFile, in the state directory, says which projects Paddock has written to, and in which order.
const appliedFile = "applied.json"

// An applyCount numbers all applies and undos.
type applyCount struct {
	Last int64 `json:"last"`
	// Projects has the number of the last one in each project.
	Projects map[wire.Path]int64 `json:"projects"`
}

// AppliedFile returns the file that changes whenever an apply or an undo changes a project.
func AppliedFile(e env.Env) (string, error) {
	dir, err := e.StateDir()
	return filepath.Join(dir, appliedFile), err
}

// readApplyCount returns the zero value if the file is missing or damaged.
func readApplyCount(e env.Env) applyCount {
	file, _ := AppliedFile(e)
	content, _ := os.ReadFile(file)
	count, _ := jsonx.Lenient[applyCount](content)
	return count
}

// countApply notes that a project is about to be written to. It needs the lock of the applies.
func countApply(e env.Env, project string) error {
	file, err := AppliedFile(e)
	if err != nil {
		return err
	}
	count := readApplyCount(e)
	// The numbers follow the clock, so that they go on rising if the file is lost.
	count.Last = max(count.Last+1, time.Now().UnixMicro())
	projects := map[wire.Path]int64{wire.Path(project): count.Last}
	for dir, number := range count.Projects {
		if string(dir) != project && fsinfo.Exists(string(dir)) {
			projects[dir] = number
		}
	}
	count.Projects = projects
	return atomicwriter.WriteFile(file, jsonx.Raw(count), 0o600)
}

// LastApplyIn returns a number that differs once Paddock has written to a directory, or to a project above or below it.
func LastApplyIn(e env.Env, dir string) (last int64) {
	isIn := func(inner, outer string) bool {
		relative, err := filepath.Rel(outer, inner)
		return err == nil && filepath.IsLocal(relative)
	}
	for project, number := range readApplyCount(e).Projects {
		if isIn(string(project), dir) || isIn(dir, string(project)) {
			last = max(last, number)
		}
	}
	return last
}
