package workspace

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/host/env"
	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/project/mask"
	"github.com/paddock/paddock/internal/project/trust"
	"github.com/paddock/paddock/internal/wire"
)

// writtenFiles tells a read-write delegate's changes from the user's by when they were made: during a call.
// So it takes an edit of the user's during a call for the delegate's.
type writtenFiles struct {
	env  env.Env
	tree *tree
	// existed maps each path that the delegate has touched to whether it was there before.
	existed map[string]bool
	// before is the tree as the current call found it, which began at began.
	before *mask.Listing
	began  time.Time
}

func (w *writtenFiles) begin() {
	// A file that was written just now must not look as if the call had written it.
	time.Sleep(wire.ClockGrain)
	w.before = w.tree.scanner.Listing()
	w.began = time.Now().Add(-wire.ClockGrain / 2)
}

// end returns the paths that the call has changed.
func (w *writtenFiles) end() (changed []string, _ error) {
	if !w.tree.scanner.ChangedSince(w.began) {
		return nil, nil
	}
	var absolute []string
	note := func(file string) {
		if _, known := w.existed[file]; !known {
			w.existed[file] = w.before.HasFile(file)
		}
		changed = append(changed, file)
		absolute = append(absolute, filepath.Join(w.tree.dir, file))
	}
	after := w.tree.scanner.Listing()
	for file := range after.Files {
		info, err := os.Lstat(filepath.Join(w.tree.dir, file))
		if err != nil || strings.Contains("/"+file, "/.git/") {
			continue
		}
		dir := filepath.ToSlash(filepath.Dir(file))
		if fsinfo.Changed(info).After(w.began) || after.Inode(dir) != w.before.Inode(dir) {
			note(file)
		}
	}
	for file := range w.before.Gone(after) {
		note(file)
	}
	return changed, trust.MarkChanged(w.env, absolute)
}

// status returns lines of `git status --porcelain`, without ignored files.
func (w *writtenFiles) status() (lines []string) {
	for file, existed := range w.existed {
		exists := fsinfo.Exists(filepath.Join(w.tree.dir, file))
		var status string
		switch {
		case !existed && !exists, w.tree.ignores().Ignored(file, false):
			continue
		case !existed:
			status = "?? "
		case exists:
			status = " M "
		default:
			status = " D "
		}
		lines = append(lines, status+patch.Quote(file))
	}
	slices.SortFunc(lines, func(a, b string) int { return strings.Compare(a[3:], b[3:]) })
	return lines
}
