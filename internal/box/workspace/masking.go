package workspace

import (
	"archive/tar"
	"context"
	"fmt"
	"time"

	"github.com/paddock/paddock/internal/box/link"
	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/project/mask"
	"github.com/paddock/paddock/internal/project/repo"
	"github.com/paddock/paddock/internal/project/secrets"
	"github.com/paddock/paddock/internal/wire"
)

// Masker returns what masks the project's secret values. It is nil for a sandbox that has no project.
// It may be called at any time after Open.
func (s *Site) Masker() *secrets.Masker { return s.project.masker }

func (s *Site) newMasker() *secrets.Masker {
	if s.asked.Unmasked || s.asked.ShowValues {
		return nil
	}
	project := secrets.Project{Env: s.host.Env, Dir: s.asked.Dir, Policy: s.asked.Policy, Masked: s.asked.Masked}
	project.Notify = s.asked.Notify
	for _, dir := range []string{s.asked.Layer, s.asked.Rehearse} {
		if dir != "" {
			project.Staged = changes.At(s.host.Env, dir).Texts
		}
	}
	return secrets.New(project)
}

// learn has the masker read the files that the last scan found, and other versions of them.
// The masker makes any text wait until it has.
func (p *project) learn(versions []repo.Version) {
	if p.masker == nil {
		return
	}
	var found []mask.Sensitive
	for _, t := range p.trees {
		found = append(found, t.scanner.Sensitive())
	}
	go p.masker.Learn(found, versions)()
}

// catchUp deals with what the user has changed in the live trees since it was last called: a new value in a hidden file,
// or a new version of one in git. It returns the path of such a version, which the container can read.
func (p *project) catchUp() (exposed string, _ error) {
	changed := false
	for _, t := range p.trees {
		changed = changed || t.covers != nil && t.scanner.ChangedSince(p.caughtUp)
	}
	if !changed {
		return "", nil
	}
	now := time.Now()
	p.learn(nil)
	exposed, err := p.uncoveredInGit()
	if exposed == "" && err == nil {
		p.caughtUp = now
	}
	return exposed, err
}

// restoreValues mends the files that a command has just rewritten with marks in place of their secret values.
// It returns a note on each that has a mark for which the file had no value.
func (st *stage) restoreValues(ctx context.Context, l *link.Link) (notes []string, _ error) {
	var mended []changes.Marked
	for _, file := range st.recorder.TakeMarked() {
		restored := st.site.Masker().Restore(file.Content, file.Base, file.Previous)
		if mark := secrets.NewMark(restored, file.Base); mark != "" {
			const note = "%s has the mark %s, and had no such value, so it cannot be applied until that is gone."
			notes = append(notes, fmt.Sprintf(note, patch.Quote(file.Path), mark))
		}
		if restored != file.Content {
			file.Content = restored
			mended = append(mended, file)
		}
	}
	if len(mended) == 0 {
		return notes, nil
	}
	write := func(archive *tar.Writer) error { return changes.PackMarked(archive, mended) }
	if err := l.Unpack(ctx, wire.Unpack{Root: st.root()}, write); err != nil {
		return notes, err
	}
	err := st.record(ctx, l, time.Now())
	st.recorder.TakeMarked() // those are in the notes already
	return notes, err
}
