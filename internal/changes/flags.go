package changes

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/project/protect"
	"github.com/paddock/paddock/internal/project/repo"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/text/artefact"
	"github.com/paddock/paddock/internal/wire"
)

// describe gives a change its diff, and says what the reviewer should look at.
func (r reviewer) describe(change *Change) error {
	from := change.first()
	to := change.last()
	if change.Status == Conflict {
		change.Flag = r.conflictNote(to)
		return nil
	}
	before, after, err := r.contents(from.Base, to.Ours)
	if err != nil {
		return err
	}
	made := patch.Make(
		patch.File{Path: string(from.Path), Mode: from.Base.Mode, Content: before},
		patch.File{Path: string(to.Path), Mode: to.Ours.Mode, Content: after},
	)
	change.diff = made.Text
	change.hunks = made.Hunks
	if len(made.Hunks) > 0 {
		change.before = before
	}
	change.Added = made.Added
	change.Removed = made.Removed
	change.Binary = made.Binary

	flags := change.describePackages(before, after)
	if change.discards {
		flags = append(flags, "discards uncommitted work")
	}
	flag := protect.Flag(string(from.Path), change.Status != Added)
	if flag == "" {
		flag = protect.Flag(string(to.Path), false)
	}
	if flag == "" && slices.Contains(r.state.Checks, from.Path) {
		flag = "part of the verify command"
	}
	if flag != "" {
		flags = append(flags, flag)
	}
	expectsText := before != "" && patch.Readable(before) || text.IsSource(string(to.Path))
	if made.Binary && expectsText && !patch.Readable(after) {
		flags = append(flags, "binary content where text is expected, which the diff cannot show")
	}
	if !made.Binary && change.Status != Deleted {
		flags = append(flags, signsOfHaste(string(to.Path), before, after)...)
	}
	if made.OddBytes {
		flags = append(flags, "bytes that are not UTF-8 text, shown as escapes")
	}
	change.Flag = strings.Join(flags, "; ")
	return nil
}

// signsOfHaste finds what the file tools refuse, which a command can still write, and a rewrite that stopped early.
func signsOfHaste(name, before, after string) (flags []string) {
	if found := artefact.Find(name, before, after); found != nil {
		flags = append(flags, "has "+text.Line(found.What, 200))
	}
	const fewLines = 40
	had := strings.Count(before, "\n")
	if has := strings.Count(after, "\n"); text.IsSource(name) && had >= fewLines && has < had/4 {
		flags = append(flags, fmt.Sprintf("shrinks from %d lines to %d", had, has))
	}
	return flags
}

func (o Objects) conflictNote(f File) string {
	if f.Ours.Mode == patch.Absent {
		return "it changed in the project while the delegate worked, and the delegate deleted it"
	}
	return "it changed in the project while the delegate worked; the delegate's version is " + o.Path(f.Ours)
}

// markDiscards marks the changes that take away content which the project's last commit does not hold.
// Outside a repository that would be every edit, so there only a deletion counts.
func (r reviewer) markDiscards(changes []Change) error {
	staying := map[string]bool{}
	for _, f := range filesOf(changes) {
		staying[f.Ours.Hash] = true
	}
	var commits repo.Commits
	for i, change := range changes {
		from := change.first()
		to := change.last()
		file := filepath.Join(string(r.state.Project), string(from.Path))
		moved := staying[from.Base.Hash] && r.size(from.Base) > 0
		if from.Base.Mode == patch.Absent || from.Base.Hash == to.Ours.Hash || moved {
			continue
		}
		if !commits.InRepository(file) {
			changes[i].discards = change.Status == Deleted
			continue
		}
		before, after, err := r.contents(from.Base, to.Ours)
		if err != nil {
			return err
		}
		if commits.Holds(file, []byte(before)) {
			continue
		}
		reverts := commits.Holds(file, []byte(after))
		changes[i].discards = change.Status == Deleted || reverts ||
			losesLines(before, after, string(commits.Content(file)))
	}
	return nil
}

// losesLines reports whether before has a line more often than both the later version and the committed one.
func losesLines(before, after, committed string) bool {
	count := func(content string) map[string]int {
		lines := map[string]int{}
		for line := range strings.Lines(content) {
			lines[strings.TrimRight(line, "\r\n")]++
		}
		return lines
	}
	inAfter := count(after)
	inCommit := count(committed)
	for line, n := range count(before) {
		if strings.TrimSpace(line) != "" && n > max(inAfter[line], inCommit[line]) {
			return true
		}
	}
	return false
}

// discarding returns the paths of the changes that markDiscards marked.
func discarding(changes []Change) (paths []wire.Path) {
	for _, change := range changes {
		if change.discards {
			paths = append(paths, change.first().Path)
		}
	}
	return paths
}
