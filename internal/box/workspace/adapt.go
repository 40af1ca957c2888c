package workspace

import (
	"fmt"
	"runtime"
	"slices"
	"time"

	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/policy"
)

// Covers that are lost churnLosses times within churnWindow cannot be kept.
const (
	churnLosses = 3
	churnWindow = 30 * time.Second
)

// adapt notes what this machine, the engine and the project's file systems rule out.
func (s *Site) adapt() error {
	switch {
	case s.asked.Staging == CopyKind:
		s.noOverlays = "the settings ask for a copy"
	case s.asked.Staging == "" && runtime.GOOS != "linux":
		s.noOverlays = "this machine does not run Linux"
	}
	if err := s.adaptToRemote(); err != nil {
		return err
	}
	return s.adaptToCase()
}

// copyTrees has each later container get copies of trees. A copy holds no hidden file, so it needs no covers.
func (s *Site) copyTrees(reason string, trees ...*tree) {
	for _, t := range trees {
		t.mustCopy = reason
		if t.stageable {
			s.noOverlays = reason
		}
	}
}

// adaptToRemote refuses what needs this machine's files, if the engine is on another.
func (s *Site) adaptToRemote() error {
	info := s.Engine.Info()
	switch {
	case !info.Remote:
		return nil
	case s.asked.Policy.Mode == policy.ReadWrite:
		return fmt.Errorf(`mode "read-write" needs an engine on this machine, and %s at %s gets only a copy of the project; `+
			`use mode "staged"`, info.Name, info.Address)
	case s.asked.Staging == OverlayKind:
		return fmt.Errorf("an overlay needs an engine on this machine, not %s at %s; use copy staging", info.Name, info.Address)
	}
	s.copyTrees("the engine is on another machine", s.project.trees...)
	return nil
}

// adaptToCase copies each tree whose file system ignores letter case. A cover hides only one spelling of a name.
func (s *Site) adaptToCase() error {
	for _, t := range s.project.trees {
		if t.mustCopy != "" || s.asked.Unmasked {
			continue
		}
		if !fsinfo.IgnoresCase(t.dir) && t.misspelled() == "" {
			continue
		}
		if t.writable {
			return fmt.Errorf(`mode "read-write" cannot be used in %s: its file system ignores letter case, `+
				`so .ENV would open a hidden .env, and .ENVRC a protected .envrc; use mode "staged"`, t.dir)
		}
		s.copyTrees("the file system of "+t.dir+" ignores letter case", t)
	}
	return nil
}

// CallBegins comes before the check of the container with which each call starts.
func (s *Site) CallBegins() {
	s.callBegan = time.Now()
	s.project.lateSockets = time.Time{}
}

// CoverLost notes that a container had to go because of a Gap.
func (s *Site) CoverLost() { s.lostCovers = append(s.lostCovers, time.Now()) }

// adaptToChurn keeps a session going while something, such as a development server, makes and replaces hidden files
// faster than containers start.
func (s *Site) adaptToChurn() {
	s.lostCovers = slices.DeleteFunc(s.lostCovers, func(t time.Time) bool { return time.Since(t) > churnWindow })
	if len(s.lostCovers) < churnLosses {
		return
	}
	if s.asked.Policy.Mode == policy.ReadWrite {
		// There can be no copy. A socket that is made after a call began is no different from one made while it runs.
		s.project.lateSockets = s.callBegan
		return
	}
	s.copyTrees("hidden files or sockets keep appearing", s.project.trees...)
	s.asked.Tell("Hidden files or sockets keep appearing in the project, " +
		"so the sandbox now has a copy of it, which does not show later edits.")
}
