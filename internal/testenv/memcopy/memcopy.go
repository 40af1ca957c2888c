// Package memcopy is a project whose working copies are in memory, for tests of the logic above them.
// It runs no delegate's code and isolates nothing. One suite, in package workcopy, holds it to the real ones.
package memcopy

import (
	"cmp"
	"context"
	"maps"
	"sync"

	"github.com/paddock/paddock/internal/box"
	"github.com/paddock/paddock/internal/workcopy"
)

// Files maps paths to their content. An empty file is one that is missing.
type Files = map[string]string

// A Project is a workcopy.Project and a workcopy.Checker. Fill in the first fields.
type Project struct {
	Files Files
	// Command stands in for any command. It returns how that ends on some files, which it opens all.
	Command func(ctx context.Context, files Files) (exitCode int, output string)
	// Suite, if set, stands in for it instead, with all that a run can show.
	Suite         func(ctx context.Context, files Files, check workcopy.Check) (box.Verification, error)
	KnownFailures []string
	// Secret, if set, is the one value that Mask hides.
	Secret string
	// RefuseKeep, if set, is the error with which the session cannot be pointed at another copy than the first.
	RefuseKeep error

	mu sync.Mutex
	// busy is closed when the delegation that has the session ends.
	busy        chan struct{}
	start, kept *Copy
	tries       []*Copy
}

// Begin implements workcopy.Project.
func (p *Project) Begin(ctx context.Context, _ bool) (workcopy.Work, error) {
	p.mu.Lock()
	for p.busy != nil {
		busy := p.busy
		p.mu.Unlock()
		select {
		case <-busy:
		case <-ctx.Done():
			return workcopy.Work{}, context.Cause(ctx)
		}
		p.mu.Lock()
	}
	p.busy = make(chan struct{})
	p.start = cmp.Or(p.kept, &Copy{project: p, files: p.Files})
	p.tries = nil
	p.mu.Unlock()
	return p.start.Work()
}

// End implements workcopy.Project.
func (p *Project) End() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	close(p.busy)
	p.busy = nil
	return nil
}

// Busy reports whether a delegation has the session.
func (p *Project) Busy() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.busy != nil
}

// Fork implements workcopy.Project.
func (p *Project) Fork(int) (workcopy.Copy, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	fork := &Copy{project: p, files: maps.Clone(p.start.files)}
	p.tries = append(p.tries, fork)
	return fork, nil
}

// Keep implements workcopy.Project.
func (p *Project) Keep(c workcopy.Copy) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.RefuseKeep != nil && c != p.tries[0] {
		return p.RefuseKeep
	}
	p.kept = c.(*Copy)
	return nil
}

// Kept returns the copy that the session keeps.
func (p *Project) Kept() (workcopy.Copy, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.kept, nil
}

// Try returns the copy of one of the latest delegation's tries.
func (p *Project) Try(number int) *Copy {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.tries[number-1]
}
