package land

import (
	"context"

	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/project/secrets"
	"github.com/paddock/paddock/policy"
)

// A Review is changes as they were shown, and their layer.
type Review struct {
	changes.Review
	layer changes.Layer
}

// A Look is how much of some changes a reviewer gets to see.
type Look int

// A later page does not show what came before it, and a glance shows no lines at all.
const (
	FromStart Look = iota
	LaterPage
	Glance
)

// Review returns changes, and notes that they were shown.
func (s Sessions) Review(ctx context.Context, chosen Selection, look Look) (review Review, _ error) {
	layers, err := s.layers(ctx, chosen.SessionID)
	if err != nil {
		return review, err
	}
	// The process that began a repair may have died. While a delegation runs, the repair goes on.
	if kept, _ := layers.Kept(); kept.InRepair() {
		if _, release, err := s.claim(ctx, chosen.SessionID); err == nil {
			release()
		}
	}
	review.layer, err = layers.Try(chosen.Try)
	if err != nil {
		return review, err
	}
	// On a full disk the user must still be able to see what is worth keeping.
	var notices []string
	if err := s.settle(ctx, review.layer); err != nil && s.Host.Env.StateFull() {
		notices = append(notices, "The state directory's disk is full, so the last call's changes may be missing here. "+
			"Make room, and look again.")
	} else if err != nil {
		return review, err
	}
	review.Review, err = review.layer.Review(chosen.Paths)
	if err != nil {
		return review, err
	}
	switch look {
	case FromStart:
		err = review.layer.MarkShown(review.Revision, chosen.Paths...)
	case LaterPage:
		err = review.layer.MarkShownInPart(review.Revision)
	}
	if err != nil && s.Host.Env.StateFull() {
		notices = append(notices, "The state directory's disk is full, so this review is not on record. "+
			"To apply just what it shows, name its revision.")
		err = nil
	}
	review.Notices = notices
	return review, err
}

// ForTerminal returns all of a review for a person to read, with the edits that are withheld as protected.
func (r Review) ForTerminal(coloured bool) string {
	shown := patch.ForTerminal(r.ShortDiff(), coloured)
	if len(r.Protected) > 0 {
		shown += "\n" + ProtectedHeading + "\n" + patch.ForTerminal(r.ProtectedDiff(), coloured)
	}
	return shown
}

// ProtectedHeading stands above the edits to protected files.
const ProtectedHeading = "Withheld, since protected. To have one of these, name its file to `paddock apply` in a terminal:"

// Masker returns what puts marks in place of the secret values in a review, for a caller that is a model.
func (s Sessions) Masker(review Review) (*secrets.Masker, error) {
	if len(review.Files)+len(review.Protected) == 0 {
		return nil, nil
	}
	project := secrets.Project{Env: s.Host.Env, Staged: review.layer.Texts}
	err := review.layer.View(func(state *changes.State) error {
		project.Dir = string(state.Project)
		return nil
	})
	if err != nil {
		return nil, err
	}
	project.Policy = s.policyOf(project.Dir)
	return secrets.For(project), nil
}

// policyOf returns a project's policy, or an empty one. A review must not wait for settings to be mended or trusted.
func (s Sessions) policyOf(dir string) (p policy.Policy) {
	if settings, err := s.Host.Config(); err == nil {
		p, _ = settings.Policy(dir, settings.Trusted)
	}
	return p
}
