package box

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

// A tally tells a read-write delegate's changes from the user's by when they were made: during a call.
type tally struct {
	env  env.Env
	tree *tree
	// touched maps a path to whether it existed before the delegate first touched it.
	touched map[string]bool
	before  *mask.Listing
	began   time.Time
}

func (t *tally) begin() {
	// A file that was written just now must not look as if the call had written it.
	time.Sleep(wire.ClockGrain)
	t.before, t.began = t.tree.scanner.Listing(), time.Now().Add(-wire.ClockGrain/2)
}

func (t *tally) end() error {
	if !t.tree.scanner.ChangedSince(t.began) {
		return nil
	}
	var changed []string
	note := func(file string) {
		if _, known := t.touched[file]; !known {
			t.touched[file] = t.before.HasFile(file)
		}
		changed = append(changed, filepath.Join(t.tree.dir, file))
	}
	after := t.tree.scanner.Listing()
	for file := range after.Files {
		info, err := os.Lstat(filepath.Join(t.tree.dir, file))
		dir := filepath.ToSlash(filepath.Dir(file))
		if err == nil && !strings.Contains("/"+file, "/.git/") && (fsinfo.Changed(info).After(t.began) || after.Inode(dir) != t.before.Inode(dir)) {
			note(file)
		}
	}
	for file := range t.before.Gone(after) {
		note(file)
	}
	return trust.MarkChanged(t.env, changed)
}

// Touched returns what the delegate has changed in mode read-write, as lines of `git status --porcelain`.
func (s *Sandbox) Touched() (lines []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.tally == nil {
		return nil
	}
	for file, existed := range s.tally.touched {
		status := map[[2]bool]string{{false, true}: "??", {true, true}: " M", {true, false}: " D"}[[2]bool{existed, fsinfo.Exists(filepath.Join(s.config.Dir, file))}]
		if status != "" && !s.tally.tree.ignores().Ignored(file, false) {
			lines = append(lines, status+" "+patch.Quote(file))
		}
	}
	slices.SortFunc(lines, func(a, b string) int { return strings.Compare(a[3:], b[3:]) })
	return lines
}
