package workspace

import (
	"context"
	"errors"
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

// adapt notes what the settings, this machine, the engine and the project's file systems rule out.
func (s *Site) adapt(ctx context.Context) error {
	switch {
	case s.asked.Staging == CopyKind:
		s.noOverlays = "the settings ask for a copy"
	case s.asked.Staging == "" && runtime.GOOS != "linux":
		s.noOverlays = "this machine does not run Linux"
	}
	if err := s.adaptToEngine(ctx); err != nil {
		return err
	}
	if err := s.adaptToCase(); err != nil {
		return err
	}
	if _, err := s.adaptToCaches(); err != nil {
		return err
	}
	return s.considerMirror(ctx)
}

// copyTrees has each later container get copies of trees, or mirrors. Those hold no hidden file, so they need no covers.
func (s *Site) copyTrees(reason string, trees ...*tree) {
	for _, t := range trees {
		t.mustCopy = reason
		if t.stageable {
			s.noOverlays = reason
		}
	}
}

// adaptToEngine decides whether containers may have this machine's own files.
func (s *Site) adaptToEngine(ctx context.Context) (err error) {
	if err := s.refuseWhatCannotBe(); err != nil {
		return err
	}
	mode := s.asked.Policy.Mode
	switch {
	case s.Engine.Info().Remote:
		s.noHostFiles = "the engine is on another machine"
	case s.asked.Workspace == MirrorKind:
		s.noHostFiles = "the settings ask for a mirror"
	case s.asked.Workspace == BindKind, mode == policy.ReadWrite, mode == policy.Staged && s.asked.Staging == OverlayKind:
		// Nothing else would do, so there is no choice to make.
	default:
		s.noHostFiles, err = s.objectionToBinds(ctx)
	}
	if s.noHostFiles != "" {
		s.copyTrees(s.noHostFiles, s.project.trees...)
	}
	return err
}

// refuseWhatCannotBe refuses what needs this machine's own files, if the engine or the settings rule those out.
func (s *Site) refuseWhatCannotBe() error {
	info := s.Engine.Info()
	writes := s.asked.Policy.Mode == policy.ReadWrite
	switch {
	case writes && info.Remote:
		return fmt.Errorf(`mode "read-write" needs an engine on this machine, and %s at %s gets only a copy of the project; `+
			`use mode "staged"`, info.Name, info.Address)
	case writes && s.asked.Workspace == MirrorKind:
		return errors.New(`mode "read-write" changes the project itself, and workspace = "mirror" gives only a copy; ` +
			`use mode "staged", or set workspace = "auto" under [sandbox] in config.toml`)
	case !info.Remote, s.asked.Workspace == MirrorKind:
		return nil
	case s.asked.Workspace == BindKind:
		return fmt.Errorf(`workspace = "bind" needs an engine on this machine, not %s at %s; `+
			`set workspace = "auto" under [sandbox] in config.toml`, info.Name, info.Address)
	case s.asked.Staging == OverlayKind:
		return fmt.Errorf(`an overlay needs an engine on this machine, not %s at %s; `+
			`set staging = "auto" under [sandbox] in config.toml`, info.Name, info.Address)
	}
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
		if s.asked.Workspace == BindKind {
			return fmt.Errorf(`workspace = "bind" cannot be used in %s: its file system ignores letter case, `+
				`so .ENV would open a hidden .env; set workspace = "auto" under [sandbox] in config.toml`, t.dir)
		}
		s.copyTrees("the file system of "+t.dir+" ignores letter case", t)
	}
	return nil
}

// considerMirror learns whether a mirror can be had, once the project itself cannot be mounted.
func (s *Site) considerMirror(ctx context.Context) (err error) {
	staged := s.asked.Policy.Mode == policy.Staged
	switch {
	case s.project.main().mustCopy == "" && (!staged || s.noOverlays == ""):
		s.mirrors.Objection = "the project can be mounted"
	case staged && s.asked.Staging == CopyKind:
		s.mirrors.Objection = "the settings ask for a copy"
	case s.asked.Workspace == BindKind:
		s.mirrors.Objection = "the settings ask for a bind"
	case s.shelf == nil:
		s.mirrors.Objection = s.Engine.Info().Name + " keeps no volumes"
	default:
		s.mirrors, err = s.remembered(ctx, MirrorKind, s.probeMirrors)
		if err == nil && s.mirrors.Objection != "" {
			s.asked.Notify("The sandbox uses a copy, which is slower than a mirror, since " + s.mirrors.Objection + ".")
		}
	}
	return err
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
func (s *Site) adaptToChurn(ctx context.Context) error {
	s.lostCovers = slices.DeleteFunc(s.lostCovers, func(t time.Time) bool { return time.Since(t) > churnWindow })
	if len(s.lostCovers) < churnLosses {
		return nil
	}
	if s.asked.Policy.Mode == policy.ReadWrite {
		// There can be no copy. A socket that is made after a call began is no different from one made while it runs.
		s.project.lateSockets = s.callBegan
		return nil
	}
	s.copyTrees("hidden files or sockets keep appearing", s.project.trees...)
	s.asked.Tell("Hidden files or sockets keep appearing in the project, " +
		"so the sandbox now has a copy of it, which does not show later edits.")
	return s.considerMirror(ctx)
}
