package trees

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/project/mask"
)

// needed returns the masks that a tree needs now.
func (p *Project) needed(t *Tree) ([]mask.Mask, error) {
	masks, err := t.Scanner.Masks()
	if p.Unmasked {
		return nil, err
	}
	return masks, err
}

// Scan finds the masks and the views of git for the next container.
func (p *Project) Scan(ctx context.Context) (err error) {
	for _, t := range p.Trees {
		t.Masks, err = p.needed(t)
		if err != nil {
			return err
		}
	}
	// What the user changes from here on is newer than the views.
	p.caughtUp = time.Now()
	p.gitViews, err = p.findGitViews(ctx)
	return err
}

// MasksMoved reports whether any tree that has covers needs other masks than when it was last scanned.
func (p *Project) MasksMoved() bool {
	for _, t := range p.Trees {
		if t.Covers == nil {
			continue
		}
		now, err := p.needed(t)
		if err == nil && !slices.EqualFunc(now, t.Masks, mask.Mask.Same) {
			return true
		}
	}
	return false
}

// Uncovered returns what the running container should hide by now, and does not.
// It is asked on every call: an editor that saves by rename detaches a cover.
func (p *Project) Uncovered() (gap Gap, _ error) {
	for _, t := range p.Trees {
		if t.Covers == nil {
			continue
		}
		needed, err := p.needed(t)
		if err != nil {
			return Gap{}, err
		}
		if slices.EqualFunc(needed, t.Masks, mask.Mask.Same) {
			continue
		}
		for _, m := range needed {
			if t.Covers(m) {
				continue
			}
			gap.Path = m.Path
			// In a writable tree, a new file with a secret's name is most likely the delegate's own.
			if m.Kind == mask.Secret && (!t.Writable || mask.Covers(t.Masks, m.Path)) {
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

// Misspelled returns a masked path that also opens under another spelling, or "".
// Some file systems ignore case in single directories.
func (t *Tree) Misspelled() string {
	for _, m := range t.Masks {
		if fsinfo.HasOtherCase(filepath.Join(t.Dir, m.Path)) {
			return m.Path
		}
	}
	return ""
}

// CheckSpellings refuses covers for a file that has appeared in such a directory since the sandbox was opened.
func (p *Project) CheckSpellings() error {
	for _, t := range p.Trees {
		if t.MustCopy != "" {
			continue
		}
		if file := t.Misspelled(); file != "" {
			return fmt.Errorf("%s cannot be covered, since its directory ignores letter case; "+
				"a follow-up gets a copy of the project instead", t.Inside(file))
		}
	}
	return nil
}

// A Gap is a file that has appeared or been replaced since the container started. The zero value is none.
type Gap struct {
	// Path is a file that the container must hide, and does not.
	Path string
	// Secret is set to such a file if the container's commands may have read a secret in it.
	Secret string
}

// ErrMasksMoved is matched when a start failed because a hidden file came or went meanwhile. Another may succeed.
var ErrMasksMoved = errors.New("a hidden file appeared while the project was being copied")
