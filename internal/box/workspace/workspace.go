// Package workspace says how the user's project gets into a container, and how the delegate's changes come out.
//
// A Workspace lasts as long as its sandbox, and serves one container after another. It joins the parts, each of which
// has a folder here: the project's trees with their hidden files, the stages that record changes, the caches, and the
// limit on the disk. It chooses a kind of workspace, by the settings and by what a probe finds the engine can do.
package workspace

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/paddock/paddock/internal/box/volumes"
	"github.com/paddock/paddock/internal/box/workspace/caches"
	"github.com/paddock/paddock/internal/box/workspace/disk"
	"github.com/paddock/paddock/internal/box/workspace/platform"
	"github.com/paddock/paddock/internal/box/workspace/probe"
	"github.com/paddock/paddock/internal/box/workspace/stage"
	"github.com/paddock/paddock/internal/box/workspace/trees"
	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/config"
	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/host"
	"github.com/paddock/paddock/internal/image"
	"github.com/paddock/paddock/internal/project/secrets"
	"github.com/paddock/paddock/policy"
)

// Request is what a sandbox asks for. A workspace never changes it.
type Request struct {
	config.Sandbox
	// Layer, Rehearse and Variation are described at stage.Set.
	Layer, Rehearse string
	Variation       changes.Variation
	// Attachments is described at trees.Project.
	Attachments string
	// Scratch, if set, asks for a container that has nothing of the host.
	Scratch *Scratch
	// OnlyChoose is set for a workspace that is only asked for its Choice. It probes anew, and gets no mirror, caches or layer.
	OnlyChoose bool

	// Caches lists the policy's caches. InPlaceOfCaches, if set, is mounted instead of them.
	Caches []image.Cache
	// Warmer is called once the image is known.
	Warmer          func() caches.Warmer
	InPlaceOfCaches []engine.Mount

	// Notify tells the caller something, and Tell the delegate too, with its next result.
	Notify, Tell func(note string)
	// Progress is told what Open is waiting for.
	Progress func(line string)
	// Masker is nil if no values are masked. WholeHistory and Unmasked are described at trees.Project.
	Masker                 *secrets.Masker
	WholeHistory, Unmasked bool
}

// A Workspace is all of one sandbox that outlasts a container. Its methods are called one at a time.
type Workspace struct {
	platform.Platform
	host  *host.Host
	asked Request

	project *trees.Project
	stages  *stage.Set
	caches  *caches.Set
	// volumes is nil if the engine keeps none.
	volumes *volumes.Store

	chooser *chooser
	kind    kind
	// chosen names the kind, which need not be the one that was asked for.
	chosen string
	// started is set once a container has. After that a failure is no reason to do without overlays.
	started bool

	// since is when the latest container's masks were looked for, and guard is nil if it has no disk with a limit.
	since time.Time
	guard *disk.Guard
	// background counts the goroutines that watch the disk, or remove a helper.
	background sync.WaitGroup
}

// Open checks the project, and readies the caches and the layer. It looks for the project's secrets
// while connect finds the engine and the image. The caller must call Leave, and then Close.
func Open(ctx context.Context, h *host.Host, request Request, connect func() (platform.Platform, error)) (*Workspace, error) {
	w := &Workspace{host: h, asked: request, stages: &stage.Set{}, caches: &caches.Set{}}
	w.project = &trees.Project{
		Host:         h,
		Caches:       request.Caches,
		Attachments:  request.Attachments,
		Masker:       request.Masker,
		WholeHistory: request.WholeHistory,
		Unmasked:     request.Unmasked,
		Progress:     request.Progress,
	}
	if err := w.open(ctx, connect); err != nil {
		w.Leave()
		return nil, errors.Join(err, w.Close(context.WithoutCancel(ctx)))
	}
	return w, nil
}

func (w *Workspace) open(ctx context.Context, connect func() (platform.Platform, error)) (err error) {
	w.chooser = &chooser{asked: w.asked, project: w.project}
	if w.asked.Scratch != nil {
		w.Platform, err = connect()
		w.choose(ctx)
		return err
	}
	if err := w.project.Open(w.asked.Dir, w.asked.Policy); err != nil {
		return err
	}
	var scanning sync.WaitGroup
	scanning.Go(func() { _ = w.project.Scan(ctx) }) // the start scans again, which is then quick, and reports a failure
	w.Platform, err = connect()
	scanning.Wait()
	if err != nil {
		return err
	}
	w.volumes, err = volumes.Open(w.host.Env, w.Engine)
	if err != nil {
		return err
	}
	w.chooser.Prober = probe.Prober{Platform: w.Platform, Host: w.host, Again: w.asked.OnlyChoose, Background: &w.background}
	if err := w.chooser.examine(ctx); err != nil {
		return err
	}
	w.choose(ctx)
	if w.asked.OnlyChoose {
		return nil
	}
	if err := w.warm(ctx); err != nil {
		return err
	}
	for _, notice := range w.project.Notices {
		w.asked.Notify(notice)
	}
	return w.openStages(ctx)
}

// warm does the slow work that all containers share, and shows its progress.
func (w *Workspace) warm(ctx context.Context) error {
	if err := w.kind.warm(ctx); err != nil {
		return err
	}
	w.caches.Caches = w.asked.Caches
	w.caches.InTheirPlace = w.asked.InPlaceOfCaches
	w.caches.Layers.Platform = w.Platform
	if w.volumes == nil || w.chooser.cacheOptions() == "" {
		return nil
	}
	return w.caches.Warm(ctx, w.volumes, w.asked.Warmer(), w.asked.Progress)
}

func (w *Workspace) openStages(ctx context.Context) error {
	if w.asked.Policy.Mode == policy.ReadOnly {
		return nil
	}
	w.stages = &stage.Set{
		Platform:  w.Platform,
		Host:      w.host,
		Project:   w.project,
		Policy:    w.asked.Policy,
		Layer:     w.asked.Layer,
		Rehearse:  w.asked.Rehearse,
		Variation: w.asked.Variation,
		Notify:    w.asked.Notify,
		Tell:      w.asked.Tell,
	}
	return w.stages.Open(ctx)
}

// CachesAreInstalled reports whether the caches of the container that is starting have the packages that the project
// names, although the image has not.
func (w *Workspace) CachesAreInstalled() bool { return w.caches.AreInstalled() }

// SandboxName is described at stage.Set.
func (w *Workspace) SandboxName() string { return w.stages.SandboxName() }

// Leave hands the project's listings to the next sandbox, which need not wait until this one's container is gone.
func (w *Workspace) Leave() { w.project.Close() }

// Close removes all that was temporary. The last container must be gone.
func (w *Workspace) Close(ctx context.Context) (err error) {
	w.background.Wait()
	if w.kind != nil {
		err = w.kind.close(ctx)
	}
	return errors.Join(err, w.stages.Close(ctx), w.caches.Close(ctx))
}
