package land

import (
	"context"

	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/project/secrets"
)

// A Review is changes as they were shown, and their layer.
type Review struct {
	changes.Review
	layer changes.Layer
}

// Review returns changes, and notes that they were shown. A later page of a review does not show what came before it.
func (s Sessions) Review(ctx context.Context, chosen Selection, fromStart bool) (review Review, _ error) {
	layers, err := s.layers(ctx, chosen.SessionID)
	if err != nil {
		return review, err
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
	if fromStart {
		err = review.layer.MarkShown(review.Revision, chosen.Paths...)
	} else {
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

// MaskedDiff returns a review's diff for a caller that is a model, with marks in place of secret values.
func (s Sessions) MaskedDiff(review Review) (string, error) {
	diff := review.ShortDiff()
	if diff == "" {
		return "", nil
	}
	project := secrets.Project{Env: s.Host.Env, Staged: review.layer.Texts}
	err := review.layer.View(func(state *changes.State) error {
		project.Dir = string(state.Project)
		return nil
	})
	if err != nil {
		return "", err
	}
	// A review must not wait for settings to be mended or trusted. Without the policy, nothing is exempt.
	if settings, err := s.Host.Config(); err == nil {
		project.Policy, _ = settings.Policy(project.Dir, settings.Trusted)
	}
	return secrets.For(project).Mask(diff, "the diff"), nil
}
