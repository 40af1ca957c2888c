package stage

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/paddock/paddock/internal/box/link"
	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/project/mask"
	"github.com/paddock/paddock/internal/project/repo"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/wire"
)

// A projectWatch is what an overlay last knew of the project under it. An overlay remembers each name that it has
// looked up, so a directory that the user replaces stays empty for the delegate, and a new one may stay missing.
type projectWatch struct {
	listing *mask.Listing
	checked time.Time
	// head is git's HEAD file, which a switch of branch replaces, or "".
	head string
	// In a reftable that file never changes, so branch holds what HEAD said in repository.
	repository repo.Repo
	branch     string
}

// begin starts to watch a view that was made after since.
func (o *overlayView) begin(since time.Time) {
	o.since = since
	o.watch = projectWatch{listing: o.origin, checked: since}
	if repository, found := repo.Find(o.tree.Dir); found && repository.GitDir != "" {
		o.watch.head = filepath.Join(repository.GitDir, "HEAD")
		o.watch.repository = repository
		o.watch.branch = repository.HeadFile()
	}
}

func (w projectWatch) switchedBranch(since time.Time) bool {
	changed := func(file string) bool {
		info, err := os.Lstat(file)
		return err == nil && fsinfo.Changed(info).After(since)
	}
	return w.head != "" && (changed(w.head) || changed(w.repository.ReftableList()) && w.repository.HeadFile() != w.branch)
}

// outdated says why the view no longer shows the project as it is, or returns "".
func (o *overlayView) outdated(ctx context.Context, l *link.Link) string {
	if o.watch.switchedBranch(o.since) {
		return "the user switched the project's branch"
	}
	if _, err := o.tree.Scanner.All(); err != nil || !o.tree.Scanner.ChangedSince(o.watch.checked) {
		return "" // the check of the masks reports a failure
	}
	now := o.tree.Scanner.Listing()
	replaced, added := o.watch.listing.Compare(now)
	o.watch.listing = now
	o.watch.checked = time.Now()
	for _, dir := range replaced {
		if o.matters(dir) {
			return "the project's directory " + patch.Quote(dir) + " was removed or replaced"
		}
	}
	var paths []wire.Path
	for _, dir := range added {
		if !inGit(dir) && (o.finder == nil || !within(o.finder.covered, dir)) {
			paths = append(paths, wire.Path(dir))
		}
	}
	entries, _ := o.survey(ctx, l, wire.Survey{Paths: paths}) // the call that follows reports a failure
	for _, entry := range entries {
		if entry.Type == wire.Missing && o.matters(string(entry.Path)) {
			return "the directory " + patch.Quote(string(entry.Path)) + " appeared in the project"
		}
	}
	return ""
}

// matters reports whether a directory is worth a restart. One that is ignored is so only once,
// since a development server may replace its output without end.
func (o *overlayView) matters(dir string) bool {
	if inGit(dir) {
		return dir == ".git"
	}
	root := o.class.rootOf(dir + "/any")
	if root == "" || root == dir+"/any" {
		return true
	}
	if o.set.churning[root] {
		o.set.Notify("The ignored directory " + text.Line(root, 200) +
			" keeps being replaced in the project, so parts of it may look empty to the delegate.")
		return false
	}
	o.set.churning[root] = true
	return true
}
