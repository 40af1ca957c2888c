package land

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/project/repo"
	"github.com/paddock/paddock/internal/project/trust"
	"github.com/paddock/paddock/internal/store"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/wire"
)

// commit gives each session a commit, moves the branch once, and then marks the changes as applied.
// If the process dies before that, they stay staged, and the next apply finds them on the branch.
func (q *queue) commit(ctx context.Context, all *merge, members []*member, landing *Landing) error {
	b := q.branch
	who, err := b.repository.Identity(b.env, time.Now())
	if err != nil {
		return err
	}
	last := b.base
	var written []string
	for _, m := range members {
		landed := Landed{SessionID: m.id}
		var files []repo.File
		for _, file := range all.written[m] {
			name := b.inRepository(m.full(file.Path))
			if before, err := fileIn(last, name); err != nil || !before.Equal(file) {
				files = append(files, forGit(name, file))
				written = append(written, m.full(file.Path))
			}
		}
		if len(files) > 0 {
			last, err = last.Commit(files, who, q.message(ctx, m, landing.Checked))
			if err != nil {
				return fmt.Errorf("nothing was committed: %w", err)
			}
			landed.Commit = last.ID
			b.made.Keys[last.ID] = m.key()
			if q.request.Repaired {
				b.made.Repaired = append(b.made.Repaired, m.key())
			}
		}
		landing.Landed = append(landing.Landed, landed)
	}
	// The user may check the branch out, and an image must not then be built from a delegate's files unasked.
	if err := trust.MarkChanged(b.env, written); err != nil {
		return err
	}
	if err := b.moveTo(last.ID, who); err != nil {
		return fmt.Errorf("nothing was committed: %w", err)
	}
	for i, m := range members {
		commit := changes.Commit{Repository: wire.Path(b.repository.Root), Branch: b.name, Key: m.key()}
		landing.Landed[i].Result, err = m.MarkCommitted(commit)
		if err != nil {
			return fmt.Errorf("the branch has the commits, but their changes still count as staged: %w", err)
		}
	}
	if signs := b.repository.Settings(b.env).Get("commit.gpgsign"); signs != "" && !repo.IsFalse(signs) && len(written) > 0 {
		landing.Notices = append(landing.Notices, fmt.Sprintf("The commits are not signed, since that would run a program. "+
			"`git rebase --force-rebase %.12s %s` signs them.", b.made.Start, text.ShellWord(b.name)))
	}
	return nil
}

// key names a session's changes on a branch. The same changes get the same one.
func (m *member) key() string {
	sum := sha256.New()
	fmt.Fprintln(sum, m.layers.Dir())
	for _, f := range m.offer.Files {
		fmt.Fprintf(sum, "%q %o %x\n", f.Ours.Path, f.Ours.Mode, sha256.Sum256([]byte(f.Ours.Content)))
	}
	return fmt.Sprintf("%.12x", sum.Sum(nil))
}

const (
	maxSubject = 72
	// maxBody bounds what a message has of the task.
	maxBody = 2000
	// checkedLabel starts the line of a message that speaks of the branch as a whole.
	checkedLabel = "Checked on the branch: "
)

// message returns that of a session's commit. Checked is what the tests have made of the whole set, if they ran.
func (q *queue) message(ctx context.Context, m *member, checked string) string {
	// A commit may be pushed, and a task may quote a key.
	masker := q.maskerOf(m)
	given := masker.Mask(strings.TrimSpace(q.request.Message), "the commit's message")
	if given != "" && len(q.members) == 1 && !q.request.Repaired {
		return given
	}
	task := "Apply the changes of session " + m.name()
	// The first delegation whose changes still wait has the task, and later ones only correct it.
	waits := func(row store.Delegation) bool { return row.StagedFiles > 0 && !row.Applied }
	if len(m.view.Rows) > 0 {
		task = m.view.Rows[max(slices.IndexFunc(m.view.Rows, waits), 0)].Task
	}
	lines := []string{"Session: " + m.id}
	if len(m.view.Rows) > 0 {
		if digest, _ := q.History.Digest(ctx, m.view); digest.Verify != nil {
			lines = append(lines, m.verdictLine(*digest.Verify))
		}
	}
	if checked != "" {
		lines = append(lines, checkedLabel+checked)
	}
	paragraphs := describeTask(masker.Mask(task, "the commit's message"))
	if given != "" {
		paragraphs = slices.Insert(paragraphs, 0, given)
	}
	paragraphs = append(paragraphs, masker.Mask(strings.Join(lines, "\n"), "the commit's message"))
	return text.Printable(strings.Join(paragraphs, "\n\n"))
}

// verdictLine gives the session's own verdict, with a mark unless that is of just what is committed.
func (m *member) verdictLine(verify store.Verification) string {
	line := "Verdict: " + string(verify.Verdict)
	if standing, err := m.Layer.Standing(m.Choice); err != nil || standing.Stale != "" {
		line += " (stale)"
	}
	if verify.Summary != "" {
		line += ", " + text.Line(verify.Summary, 300)
	}
	return line
}

// describeTask returns a subject, and the task too if that says more.
func describeTask(task string) (paragraphs []string) {
	task = strings.TrimSpace(strings.ReplaceAll(task, "\r\n", "\n"))
	line, _, _ := strings.Cut(task, "\n")
	sentence, _, _ := strings.Cut(strings.TrimLeft(line, "# "), ". ")
	subject := strings.TrimRight(text.HeadWords(strings.Join(strings.Fields(sentence), " "), maxSubject), ".:, ")
	if subject == strings.TrimSuffix(task, ".") {
		return []string{subject}
	}
	return []string{cmp.Or(subject, "Apply a delegate's changes"), text.Clip(task, maxBody)}
}
