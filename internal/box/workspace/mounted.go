package workspace

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/sys/atomicwriter"

	"github.com/paddock/paddock/internal/box/link"
	"github.com/paddock/paddock/internal/box/workspace/platform"
	"github.com/paddock/paddock/internal/box/workspace/trees"
	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/project/mask"
	"github.com/paddock/paddock/internal/wire"
)

// mounted serves three kinds, in each of which a tree is one mount. A bind is the live project with covers over its
// hidden files. An overlay is a private layer over that. A copy is sent into a volume, without the hidden files.
type mounted struct {
	basic
	// gitLayers holds the directories that the latest container has over its git directories.
	gitLayers []string
}

func (w *mounted) prepare(ctx context.Context) (ContainerSpec, error) {
	if err := w.renewView(ctx); err != nil {
		return ContainerSpec{}, err
	}
	return w.spec(ctx)
}

func (w *mounted) spec(ctx context.Context) (spec ContainerSpec, err error) {
	var mounts []engine.Mount
	cover := coverInMemory
	if w.chooser.noHostFiles == "" {
		hosts, errHosts := w.fixedFile(wire.Hosts)
		empty, errEmpty := w.emptyDir()
		if err := errors.Join(errHosts, errEmpty); err != nil {
			return spec, err
		}
		mounts = append(mounts, engine.Mount{Kind: engine.Bind, Source: hosts, Target: "/etc/hosts"})
		cover = engine.Mount{Kind: engine.Bind, Source: empty}
	}
	for _, t := range w.project.Trees {
		more, err := w.treeMounts(t)
		if err != nil {
			return spec, err
		}
		mounts = append(mounts, more...)
	}
	mounts, err = w.withGitOverlays(ctx, mounts)
	if err != nil {
		return spec, err
	}
	spec, err = w.specWith(ctx, mounts, cover)
	spec.Load = func(loader engine.Container) error { return w.load(ctx, loader, spec.Mounts) }
	spec.NeedsHosts = w.chooser.noHostFiles != ""
	return spec, err
}

func (w *mounted) treeMounts(t *trees.Tree) ([]engine.Mount, error) {
	switch {
	case t.Staged:
		return w.stages.Mounts(t)
	case t.MustCopy != "":
		t.Covers = nil
		return []engine.Mount{{Kind: engine.Volume, Source: "paddock-" + changes.NewName(), Target: t.Target, Loaded: true}}, nil
	}
	t.Covers = func(needed mask.Mask) bool { return slices.ContainsFunc(t.Masks, needed.Same) }
	return w.bindWithCovers(t)
}

// Placeholder is what a cover shows in place of a hidden file.
const Placeholder = "# Hidden by Paddock: the delegate cannot read this file.\n"

func (w *mounted) bindWithCovers(t *trees.Tree) ([]engine.Mount, error) {
	mounts := []engine.Mount{{Kind: engine.Bind, Source: t.Dir, Target: t.Target}}
	for _, m := range t.Masks {
		if m.Kind == mask.Cached {
			continue
		}
		// gVisor opens a file before it mounts over it. For a socket that fails, and for a FIFO it never returns.
		if m.Kind == mask.Special && strings.Contains(w.asked.Runtime, "runsc") {
			return nil, fmt.Errorf("gVisor cannot cover the socket or FIFO %s; remove it, or hide its directory in the policy",
				t.Inside(m.Path))
		}
		cover, err := w.coverFor(m)
		if err != nil {
			return nil, err
		}
		mounts = append(mounts, engine.Mount{Kind: engine.Bind, Source: cover, Target: t.Inside(m.Path)})
	}
	return mounts, nil
}

func (w *mounted) coverFor(m mask.Mask) (string, error) {
	if m.Dir {
		return w.emptyDir()
	}
	return w.fixedFile(cmp.Or(m.Content, Placeholder))
}

func (w *mounted) emptyDir() (string, error) { return w.host.Env.StateDir("mounts", "empty") }

// fixedFile returns the path of a file, for mounting, that has the given content.
func (w *mounted) fixedFile(content string) (string, error) {
	dir, err := w.host.Env.StateDir("mounts")
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, fmt.Sprintf("%.12x", sha256.Sum256([]byte(content))))
	if existing, _ := os.ReadFile(path); bytes.Equal(existing, []byte(content)) {
		return path, nil
	}
	return path, atomicwriter.WriteFile(path, []byte(content), 0o644)
}

// withGitOverlays keeps git from showing hidden files, in the git directories that are mounted from this machine.
// A mount for each file would not do: some have no mount point, and git replaces the others by rename.
func (w *mounted) withGitOverlays(ctx context.Context, mounts []engine.Mount) ([]engine.Mount, error) {
	w.host.LogCleanUp("remove the last container's view of git", w.close(ctx))
	for _, overlay := range w.project.GitOverlays() {
		layer, err := changes.Temporary(w.host.Env, w.Owner.ID)
		if err != nil {
			return nil, err
		}
		w.gitLayers = append(w.gitLayers, layer.Dir)
		for name, content := range overlay.Files {
			file := filepath.Join(layer.Dir, name)
			err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(file, []byte(content), 0o644))
			if err != nil {
				return nil, err
			}
		}
		mounts = slices.DeleteFunc(mounts, func(m engine.Mount) bool { return m.Target == overlay.Target })
		mounts = append(mounts, platform.LowerLayers(overlay.Target, layer.Dir, overlay.Dir))
	}
	return mounts, nil
}

// load fills the copies that the sandbox can only read, through a container that has them writable and runs nothing else.
func (w *mounted) load(ctx context.Context, loader engine.Container, mounts []engine.Mount) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	l, err := link.Attach(loader, w.Engine.Info().Remote)
	if err != nil {
		return err
	}
	defer l.HangUp()
	ctx, cancel := context.WithTimeout(ctx, link.TransferTimeout)
	defer cancel()
	for _, t := range w.project.Trees {
		i := slices.IndexFunc(mounts, func(m engine.Mount) bool { return m.Loaded && m.Target == t.Target })
		if i < 0 {
			continue
		}
		if _, err := w.project.Send(ctx, l, t, wire.Unpack{Root: wire.Path(engine.LoadDir(i))}); err != nil {
			return err
		}
	}
	return nil
}

func (w *mounted) close(context.Context) (err error) {
	for _, dir := range w.gitLayers {
		err = errors.Join(err, os.RemoveAll(dir))
	}
	w.gitLayers = nil
	return err
}
