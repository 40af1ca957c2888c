package trees

import (
	"time"

	"github.com/paddock/paddock/internal/project/mask"
	"github.com/paddock/paddock/internal/project/repo"
)

// LearnValues has the masker read the secret values of all that the last scan found.
func (p *Project) LearnValues() { p.learn(p.shownVersions()) }

// learn has the masker read the files that the last scan found, and other versions of them.
// The masker makes any text wait until it has.
func (p *Project) learn(versions []repo.Version) {
	if p.Masker == nil {
		return
	}
	var found []mask.Sensitive
	for _, t := range p.Trees {
		found = append(found, t.Scanner.Sensitive())
	}
	go p.Masker.Learn(found, versions)()
}

// catchUp deals with what the user has changed in the live trees since it was last called: a new value in a hidden file,
// or a new version of one in git. It returns the path of such a version, which the container can read.
func (p *Project) catchUp() (exposed string, _ error) {
	changed := false
	for _, t := range p.Trees {
		changed = changed || t.Covers != nil && t.Scanner.ChangedSince(p.caughtUp)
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
