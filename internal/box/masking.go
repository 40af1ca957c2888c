package box

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/paddock/paddock/internal/box/link"
	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/host/env"
	"github.com/paddock/paddock/internal/project/secrets"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/wire"
)

// maxRestored bounds a file whose marks are turned back, as edit_file is bounded.
const maxRestored = 32 << 20

// Masker returns what masks the project's secret values, also once the sandbox is closed. Every tool's result has been
// through it. Exec's streams have not, since they may be an archive.
func (s *Sandbox) Masker() *secrets.Masker { return s.masker }

// newMasker returns nil for a sandbox that has no project.
func (c Config) newMasker(e env.Env, notify func(notice string)) *secrets.Masker {
	if c.Scratch != nil || c.unmasked || c.showValues {
		return nil
	}
	project := secrets.Project{Env: e, Dir: c.Dir, Policy: c.Policy, Masked: c.Masked, Notify: notify}
	if layer := cmp.Or(c.rehearse, c.Layer); layer != "" {
		project.Staged = changes.At(e, layer).Texts
	}
	return secrets.New(project)
}

// placeOf says where the output of a request is from, for the notice of what was masked.
func placeOf(r wire.Request) string {
	switch {
	case r.Shell != nil:
		return "`" + text.Line(r.Shell.Script, 60) + "`"
	case r.Read != nil:
		return r.Read.Path
	case r.Edit != nil:
		return r.Edit.Path
	case r.Grep != nil:
		return "a search for " + text.Line(r.Grep.Pattern, 40)
	}
	return "a tool's result"
}

// noteWritten tells the masker of the text in a request that a model has made up.
func (s *Sandbox) noteWritten(r wire.Request) {
	switch {
	case r.Shell != nil:
		s.Masker().NoteWritten(r.Shell.Script)
	case r.Grep != nil:
		s.Masker().NoteWritten(r.Grep.Pattern)
	}
}

// mask masks an answer and its error. The first that has a mark also says what that is.
func (s *Sandbox) mask(r wire.Request, a answer, err error) (answer, error) {
	masked := s.Masker().Mask(a.Text, placeOf(r))
	if masked != a.Text && !s.explainedMarks.Swap(true) {
		a.note = strings.TrimSpace(a.note + " A note, which is no part of the text above: " + secrets.Advice)
	}
	a.Text = masked
	if err == nil {
		return a, nil
	}
	// Only the guest's own errors quote a file, and no caller tells those apart.
	if message := s.Masker().Mask(err.Error(), placeOf(r)); message != err.Error() {
		err = errors.New(message)
	}
	return a, err
}

// restoreValues turns the marks in texts that are meant for a file back into the values that the file has.
func (s *Sandbox) restoreValues(ctx context.Context, path string, texts ...*string) error {
	var marked []*string
	for _, written := range texts {
		s.Masker().NoteWritten(*written)
		if s.Masker() != nil && secrets.NewMark(*written) != "" {
			marked = append(marked, written)
		}
	}
	if len(marked) == 0 {
		return nil
	}
	content, err := s.content(ctx, path)
	if err != nil {
		return err
	}
	for _, written := range marked {
		*written = s.Masker().Restore(*written, content)
		if mark := secrets.NewMark(*written, content); mark != "" {
			return fmt.Errorf("%s is unchanged: %s stands for a secret value that this file does not have; "+
				"leave the mark out, and have the code read the value from where it is", path, mark)
		}
	}
	return nil
}

// content returns a file as it is, with its secret values.
func (s *Sandbox) content(ctx context.Context, path string) (string, error) {
	content := &boundedText{}
	x := link.Exchange{Request: wire.Request{Content: &wire.Content{Path: path}}, Stdout: content}
	reply, err := s.call(ctx, wire.FileTimeout, x)
	s.notices.putBack(reply.note)
	return content.String(), err
}

// A boundedText refuses more than maxRestored.
type boundedText struct{ strings.Builder }

func (b *boundedText) Write(p []byte) (int, error) {
	if b.Len()+len(p) > maxRestored {
		return 0, io.ErrShortBuffer
	}
	return b.Builder.Write(p)
}
