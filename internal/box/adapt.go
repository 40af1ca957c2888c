package box

import (
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/project/mask"
	"github.com/paddock/paddock/policy"
)

// Covers that are lost churnLosses times within churnWindow cannot be kept.
const (
	churnLosses = 3
	churnWindow = 30 * time.Second
)

// copyTrees has the next container get copies of trees. A copy holds no hidden file, so it needs no covers.
func (s *Sandbox) copyTrees(trees ...*tree) {
	for _, t := range trees {
		t.copied = true
		if t.stageable {
			s.config.Staging = copyStaging
		}
	}
}

// adaptToCase copies each tree whose file system ignores letter case. A cover hides only one spelling of a name.
func (s *Sandbox) adaptToCase() error {
	for _, t := range s.project.trees {
		if t.copied || s.config.unmasked || !fsinfo.IgnoresCase(t.dir) && t.misspelled() == "" {
			continue
		}
		if t.writable {
			return fmt.Errorf(`mode "read-write" cannot be used in %s: its file system ignores letter case, `+
				`so .ENV would open a hidden .env, and .ENVRC a protected .envrc; use mode "staged"`, t.dir)
		}
		s.copyTrees(t)
	}
	return nil
}

// misspelled returns a masked path that also opens under another spelling, or "". Some file systems ignore case in single directories.
func (t *tree) misspelled() string {
	i := slices.IndexFunc(t.masks, func(m mask.Mask) bool { return fsinfo.HasOtherCase(filepath.Join(t.dir, m.Path)) })
	if i < 0 {
		return ""
	}
	return t.masks[i].Path
}

// checkSpellings refuses covers for a file that has appeared in such a directory since the sandbox was opened.
func (p *project) checkSpellings() error {
	for _, t := range p.trees {
		if t.copied {
			continue
		}
		if file := t.misspelled(); file != "" {
			return fmt.Errorf("%s cannot be covered, since its directory ignores letter case; "+
				"a follow-up gets a copy of the project instead", t.inside(file))
		}
	}
	return nil
}

// adaptToChurn keeps a session going while something, such as a development server, makes and replaces hidden files
// faster than containers start. The call that is waiting began at the given time.
func (s *Sandbox) adaptToChurn(began time.Time) {
	s.lostCovers = slices.DeleteFunc(s.lostCovers, func(t time.Time) bool { return time.Since(t) > churnWindow })
	switch {
	case len(s.lostCovers) < churnLosses:
	case s.config.Policy.Mode == policy.ReadWrite:
		// There can be no copy. A socket that is made after a call began is no different from one made while it runs.
		s.project.lateSockets = began
	default:
		s.copyTrees(s.project.trees...)
		s.tell("Hidden files or sockets keep appearing in the project, so the sandbox now has a copy of it, which does not show later edits.")
	}
}
