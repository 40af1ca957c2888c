package workspace

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/box/link"
	"github.com/paddock/paddock/internal/box/workspace/disk"
	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/wire"
	"github.com/paddock/paddock/policy"
)

// These are the steps of a start that all kinds with a project share.

// renewView finds the masks for a new container, and brings the staged changes up to the project.
func (w basic) renewView(ctx context.Context) error {
	w.since = time.Now()
	if err := w.project.Scan(ctx); err != nil {
		return err
	}
	if err := w.project.CheckSpellings(); err != nil {
		return err
	}
	w.project.LearnValues()
	return w.stages.Renew(w.chosen)
}

// copiedDir returns the working directory if the container gets a copy of it to write to, and else "".
func (w basic) copiedDir() string {
	if main := w.project.Main(); w.chosen == CopyKind && main.Staged {
		return main.Dir
	}
	return ""
}

// specWith describes a container that has these mounts of the project, its memory and its caches.
// It covers each further VOLUME of the image, where the engine would add writable disk without a limit.
func (w basic) specWith(ctx context.Context, project []engine.Mount, cover engine.Mount) (ContainerSpec, error) {
	cached, err := w.caches.Mounts(ctx, w.chooser.cacheOptions(), w.copiedDir())
	limits := w.asked.Policy.Limits
	// What is in a tmpfs counts as memory, so that all of them, full, leave room to work.
	memory := []engine.Mount{
		{Kind: engine.Tmpfs, Target: "/tmp", Writable: true, Size: limits.Memory / 4},
		{Kind: engine.Tmpfs, Target: wire.HomeDir, Writable: true, Size: limits.Memory / 4},
		logMount(limits),
	}
	mounts := slices.Concat(memory, project, cached)
	for _, volume := range w.Image.Volumes {
		cover.Target = strings.TrimSuffix(volume, "/")
		if !slices.ContainsFunc(mounts, func(m engine.Mount) bool { return m.Target == cover.Target }) {
			mounts = append(mounts, cover)
		}
	}
	hello := wire.Hello{Git: w.project.GitSettings(), Caches: w.caches.Targets()}
	return ContainerSpec{Mounts: mounts, Env: []string{"HOME=" + wire.HomeDir}, Hello: hello}, err
}

// coverInMemory takes the place of a VOLUME where the container can have no empty directory of this machine.
var coverInMemory = engine.Mount{Kind: engine.Tmpfs, Size: 1 << 20}

// logMount holds the output of background commands.
func logMount(limits policy.Limits) engine.Mount {
	return engine.Mount{Kind: engine.Tmpfs, Target: wire.LogDir, Writable: true, Size: min(64<<20, limits.Memory/8)}
}

// start implements kind.
func (w basic) start(ctx context.Context, l *link.Link) ([]disk.Measurer, error) {
	sizes, err := w.caches.Track(ctx, l)
	if err != nil {
		return nil, err
	}
	fillCaches := func() error { return w.caches.FillCopy(ctx, l, w.copiedDir()) }
	if err := w.stages.Complete(ctx, l, w.since, fillCaches); err != nil {
		return nil, err
	}
	for _, notice := range w.project.NoticesOnScan() {
		w.asked.Notify(notice)
	}
	return append(w.stages.Sizes(), sizes...), nil
}
