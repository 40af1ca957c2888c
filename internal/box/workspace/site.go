package workspace

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/paddock/paddock/internal/box/shelf"
	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/host"
	"github.com/paddock/paddock/internal/host/process"
	"github.com/paddock/paddock/internal/image"
	"github.com/paddock/paddock/policy"
)

// Request is what a sandbox asks for. A site never changes it.
type Request struct {
	Dir    string
	Policy policy.Policy
	// Workspace is BindKind, MirrorKind, or "" for the one that suits the engine.
	Workspace string
	// Staging is the kind that the user wants for mode staged: OverlayKind, CopyKind, or "" for the first that works.
	Staging string
	// Layer is the directory that keeps the staged changes. If it is empty, they go with the site.
	Layer string
	// Rehearse, if set, is another layer, whose changes each container starts with.
	Rehearse string
	// Variation makes those changes differ.
	Variation changes.Variation
	// Scratch, if set, asks for a container that has nothing of the host.
	Scratch *Scratch
	// Runtime names one of the engine's runtimes, and SELinuxLabel is the containers' label option.
	Runtime, SELinuxLabel string
	// ProbeAgain disregards what earlier probes have learned of the engine.
	ProbeAgain bool
	// OnlyChoose is set for a site that is only asked for its Choice. It gets no mirror, caches or layer.
	OnlyChoose bool

	// Warm fills a directory with the warm copies of the policy's caches, one numbered directory for each.
	Warm func(ctx context.Context, dir string) error
	// WarmKey differs whenever what Warm makes of one image would.
	WarmKey string
	// WarmVolumes does so for a mirror, given a mount of a new volume at each cache.
	WarmVolumes func(ctx context.Context, mounts []engine.Mount) error
	// Caches lists the policy's caches. InPlaceOfCaches, if set, is mounted instead of them: both kinds of warming use it.
	Caches          []image.Cache
	InPlaceOfCaches []engine.Mount

	// Notify tells the caller something, and Tell the delegate too, with its next result.
	Notify, Tell func(note string)
	// Progress is told what Open is waiting for.
	Progress func(line string)

	// Masked, if set, is told of each secret value that is masked.
	Masked func(label, place string)
	// WholeHistory lets git show hidden files too. It is for a sandbox that runs only Paddock's own commands.
	WholeHistory bool

	// Unmasked turns every mask off, for the controls of boundary tests. ShowValues turns off only the masking of values.
	Unmasked, ShowValues bool
}

// Platform is where a site's containers run.
type Platform struct {
	Engine engine.Engine
	Image  engine.Image
	Owner  *process.Owner
}

// A Site is all of one sandbox that outlasts a container: the project, its staged changes, the caches,
// and the choice of a workspace. Its methods are called one at a time.
type Site struct {
	Platform
	host  *host.Host
	asked Request

	project *project
	staging *staging
	caches  []cache

	// chosen names the kind of workspace, which need not be the one that was asked for.
	chosen    string
	workspace Workspace
	// noHostFiles says why no container may have any file of this machine, or is "".
	noHostFiles string
	// noOverlays says why neither the project nor a cache is an overlay on this machine's files, or is "".
	noOverlays string
	// mirrors says whether the engine can keep one, and how. Its volumes are on the shelf, which is nil if it keeps none.
	mirrors verdict
	shelf   *shelf.Shelf
	// volumes names the temporary volumes that do not go with a container by themselves.
	volumes []string
	// gitLayers holds the directories that the latest container has over its git directories.
	gitLayers []string
	// started is set once a container has. After that a failure is no reason to do without overlays.
	started bool

	// callBegan is when the call began that is waiting for a container.
	callBegan time.Time
	// lostCovers holds the recent times at which a container had to go because of a hidden file.
	lostCovers []time.Time

	// background counts the goroutines that watch the disk, or remove a helper.
	background sync.WaitGroup
}

// Open checks the project, and readies the caches and the layer. It looks for the project's secrets
// while connect finds the engine and the image. The caller must call Leave, and then Close.
func Open(ctx context.Context, h *host.Host, request Request, connect func() (Platform, error)) (*Site, error) {
	s := &Site{host: h, asked: request, project: &project{}, staging: &staging{}}
	open := s.openProject
	if request.Scratch != nil {
		open = s.openWithoutProject
	}
	if err := open(ctx, connect); err != nil {
		s.Leave()
		return nil, errors.Join(err, s.Close(context.WithoutCancel(ctx)))
	}
	return s, nil
}

func (s *Site) openWithoutProject(_ context.Context, connect func() (Platform, error)) (err error) {
	s.Platform, err = connect()
	s.choose()
	return err
}

func (s *Site) openProject(ctx context.Context, connect func() (Platform, error)) error {
	s.project = &project{host: s.host, caches: s.asked.Caches, unmasked: s.asked.Unmasked}
	s.project.masker = s.newMasker()
	s.project.wholeHistory = s.asked.WholeHistory
	s.project.progress = s.asked.Progress
	err := s.project.open(s.asked.Dir, s.asked.Policy)
	if err != nil {
		return err
	}
	var scanning sync.WaitGroup
	scanning.Go(func() { _ = s.project.scan(ctx) }) // the start scans again, which is then quick, and reports a failure
	s.Platform, err = connect()
	scanning.Wait()
	if err != nil {
		return err
	}
	s.shelf, err = shelf.Open(s.host.Env, s.Engine)
	if err != nil {
		return err
	}
	if err := s.adapt(ctx); err != nil {
		return err
	}
	s.choose()
	if s.asked.OnlyChoose {
		return nil
	}
	if err := s.workspace.Warm(ctx); err != nil {
		return err
	}
	if s.asked.Policy.Mode == policy.Staged {
		if err := s.openStaging(ctx); err != nil {
			return err
		}
	}
	for _, notice := range s.project.notices {
		s.asked.Notify(notice)
	}
	return nil
}

// Workspace returns the workspace that is chosen now. Only Start can choose another.
func (s *Site) Workspace() Workspace { return s.workspace }

// Leave hands the project's listings to the next sandbox, which need not wait until this one's container is gone.
func (s *Site) Leave() { s.project.close() }

// Close removes all that was temporary. The last container must be gone.
func (s *Site) Close(ctx context.Context) error {
	s.background.Wait()
	var err error
	if s.workspace != nil {
		err = s.workspace.Close(ctx)
	}
	return errors.Join(err, s.staging.close(), s.removeGitLayers(), s.closeCaches(ctx))
}
