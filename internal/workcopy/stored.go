package workcopy

import (
	"context"
	"errors"
	"fmt"
	"path"
	"sync"

	"github.com/paddock/paddock/internal/box"
	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/config"
	"github.com/paddock/paddock/internal/delegate"
	"github.com/paddock/paddock/internal/host"
	"github.com/paddock/paddock/internal/project/secrets"
)

// Stored is a project whose copies are layers on disk. It is a Checker too. Fill in the first fields.
type Stored struct {
	Host *host.Host
	// Config describes a try's sandbox, in mode staged or read-write. Its Layer is the directory of the session's layers.
	Config     box.Config
	Delegation int64
	// VerifyDir is a directory above the working directory, if checks run there.
	VerifyDir string

	release func()
	several bool
	// start is the layer that the session kept at Begin.
	start changes.Layer
	// borrowed has the files of other sessions that it has for a repair. Checks count them as the project's.
	borrowed []patch.File
	mu       sync.Mutex
	forks    []changes.Layer
	// masker is for a copy that has never been opened, and so has no sandbox to ask.
	masker      *secrets.Masker
	findSecrets sync.Once
}

func (s *Stored) layers() changes.Layers { return changes.LayersAt(s.Host.Env, s.Config.Layer) }

// Begin implements Project.
func (s *Stored) Begin(ctx context.Context, several bool) (work Work, err error) {
	s.Host.Env.Reserve()
	if s.Config.Progress != nil && s.layers().InUse() {
		s.Config.Progress("Waiting for the shell or the apply that has this session")
	}
	s.release, err = s.layers().Await(ctx)
	if err != nil {
		return work, err
	}
	// A fork must not get an apply that is about to be taken back.
	s.Host.LogCleanUp("take back an interrupted apply", changes.Recover(s.Host.Env))
	s.several = several
	s.start, err = s.layers().Kept()
	// A fork gets only what is on record.
	if err == nil && s.start.Exists() {
		err = Settle(ctx, s.Host, s.start, func(string) (config.Sandbox, error) { return s.Config.Sandbox, nil })
	}
	if err == nil && s.start.Exists() {
		err = s.readBorrowed()
	}
	if err == nil && several && s.start.Exists() {
		work.Edits, work.Revision, err = s.start.Edits("")
	}
	if err != nil {
		s.release()
	}
	return work, err
}

// readBorrowed gives the files paths that start where the checks run.
func (s *Stored) readBorrowed() (err error) {
	s.borrowed, err = s.start.Borrowed()
	for i, file := range s.borrowed {
		s.borrowed[i].Path = path.Join(s.Rules().Below, file.Path)
	}
	return err
}

// Fork implements Project.
func (s *Stored) Fork(try int) (_ Copy, err error) {
	var layer changes.Layer
	if s.several {
		layer, err = s.layers().Fork(s.Config.Dir, s.start, changes.TryID{Delegation: s.Delegation, Number: try})
	} else {
		layer, err = s.layers().Continue(s.Config.Dir, s.Delegation)
	}
	if err != nil {
		return nil, fmt.Errorf("make room for staged changes: %w", err)
	}
	if layer.Dir != s.start.Dir && try == 1 {
		s.start.PassOutputTo(layer)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.forks = append(s.forks, layer)
	return &storedCopy{project: s, layer: layer}, nil
}

// Keep implements Project.
func (s *Stored) Keep(c Copy) error { return s.layers().Keep(c.(*storedCopy).layer) }

// Kept returns the copy that the session keeps.
func (s *Stored) Kept() (Copy, error) {
	layer, err := s.layers().Kept()
	return &storedCopy{project: s, layer: layer}, err
}

// End implements Project.
func (s *Stored) End() error {
	defer s.release()
	kept, err := s.layers().Kept()
	if err != nil {
		return err
	}
	for _, layer := range s.forks {
		if layer.Dir != kept.Dir {
			err = errors.Join(err, layer.DropOutput())
		}
	}
	return err
}

// A storedCopy is one layer.
type storedCopy struct {
	project *Stored
	layer   changes.Layer
	// sandbox is nil until Open.
	sandbox *box.Sandbox
	closed  bool
}

func withNeeds(config box.Config, needs delegate.Needs) box.Config {
	config.Extended = needs.Image
	if needs.Local != nil {
		config.Local = needs.Local
	}
	return config
}

func (c *storedCopy) Open(ctx context.Context, needs delegate.Needs) (_ *box.Sandbox, err error) {
	described := withNeeds(c.project.Config, needs)
	described.Layer = c.layer.Dir
	c.sandbox, err = box.Open(ctx, c.project.Host, described)
	return c.sandbox, err
}

func (c *storedCopy) Close() error {
	c.closed = true
	err := c.sandbox.Close()
	if err != nil || c.writer() != "" {
		return err
	}
	// If its container was lost, another one can still read what that wrote.
	describe := func(string) (config.Sandbox, error) { return c.project.Config.Sandbox, nil }
	return Settle(context.Background(), c.project.Host, c.layer, describe)
}

// writer names the sandbox if that writes to the project itself, and is else "".
func (c *storedCopy) writer() string {
	if c.sandbox == nil {
		return ""
	}
	return c.sandbox.Name()
}

func (c *storedCopy) Work() (work Work, err error) {
	if c.closed && c.layer.Unsettled() {
		return work, ErrIncomplete
	}
	work.Edits, work.Revision, err = c.layer.Edits(c.writer())
	return work, err
}
