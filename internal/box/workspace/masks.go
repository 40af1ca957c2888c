package workspace

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/project/mask"
)

// needed returns the masks that a tree needs now.
func (p *project) needed(t *tree) ([]mask.Mask, error) {
	masks, err := t.scanner.Masks()
	if p.unmasked {
		return nil, err
	}
	if !p.lateSockets.IsZero() {
		isLate := func(m mask.Mask) bool { return m.Kind == mask.Special && m.MadeAfter(p.lateSockets) }
		masks = slices.DeleteFunc(slices.Clone(masks), isLate)
	}
	return masks, err
}

// scan finds the masks and the views of git for the next container.
func (p *project) scan(ctx context.Context) (err error) {
	for _, t := range p.trees {
		t.masks, err = p.needed(t)
		if err != nil {
			return err
		}
	}
	// What the user changes from here on is newer than the views.
	p.caughtUp = time.Now()
	p.gitViews, err = p.findGitViews(ctx)
	return err
}

// masksMoved reports whether any tree that has covers needs other masks than when it was last scanned.
func (p *project) masksMoved() bool {
	for _, t := range p.trees {
		if t.covers == nil {
			continue
		}
		now, err := p.needed(t)
		if err == nil && !slices.EqualFunc(now, t.masks, mask.Mask.Same) {
			return true
		}
	}
	return false
}

// uncovered is asked on every call: an editor that saves by rename detaches a cover.
func (p *project) uncovered() (gap Gap, _ error) {
	for _, t := range p.trees {
		if t.covers == nil {
			continue
		}
		needed, err := p.needed(t)
		if err != nil {
			return Gap{}, err
		}
		if slices.EqualFunc(needed, t.masks, mask.Mask.Same) {
			continue
		}
		for _, m := range needed {
			if t.covers(m) {
				continue
			}
			gap.Path = m.Path
			// In a writable tree, a new file with a secret's name is most likely the delegate's own.
			if m.Kind == mask.Secret && (!t.writable || mask.Covers(t.masks, m.Path)) {
				gap.Secret = m.Path
			}
		}
	}
	exposed, err := p.catchUp()
	if exposed != "" {
		gap = Gap{Path: exposed, Secret: exposed}
	}
	return gap, err
}

// misspelled returns a masked path that also opens under another spelling, or "".
// Some file systems ignore case in single directories.
func (t *tree) misspelled() string {
	for _, m := range t.masks {
		if fsinfo.HasOtherCase(filepath.Join(t.dir, m.Path)) {
			return m.Path
		}
	}
	return ""
}

// checkSpellings refuses covers for a file that has appeared in such a directory since the sandbox was opened.
func (p *project) checkSpellings() error {
	for _, t := range p.trees {
		if t.mustCopy != "" {
			continue
		}
		if file := t.misspelled(); file != "" {
			return fmt.Errorf("%s cannot be covered, since its directory ignores letter case; "+
				"a follow-up gets a copy of the project instead", t.inside(file))
		}
	}
	return nil
}
