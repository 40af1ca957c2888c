package probe

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"github.com/moby/sys/mountinfo"

	"github.com/paddock/paddock/internal/box/link"
	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/wire"
)

// Binds says why the engine's containers should not have these directories of this machine, or returns "".
func (p Prober) Binds(ctx context.Context, dirs []string) (string, error) {
	if runtime.GOOS != "linux" {
		return "this machine does not run Linux, so the engine has another kernel", nil
	}
	found, err := p.remembered(ctx, "bind", p.probeBinds)
	if found.Objection != "" || err != nil {
		return found.Objection, err
	}
	return p.objectionToOtherMounts(ctx, dirs)
}

// objectionToOtherMounts probes each further file system that the project lies on.
// A dev container may share the state directory with the engine, and have the project at a path of its own.
func (p Prober) objectionToOtherMounts(ctx context.Context, dirs []string) (string, error) {
	state, err := p.Host.Env.StateDir()
	if err != nil {
		return "", err
	}
	shared := mountOf(state)
	for _, dir := range dirs {
		mount := mountOf(dir)
		if mount == shared {
			continue
		}
		name := fmt.Sprintf("bind-%.8x", sha256.Sum256([]byte(mount)))
		found, err := p.remembered(ctx, name, func(ctx context.Context) (Result, error) { return p.probeDir(ctx, dir) })
		if found.Objection != "" || err != nil {
			return found.Objection, err
		}
	}
	return "", nil
}

// mountOf names what is mounted at or above a directory, and where. In doubt it names the directory itself.
func mountOf(dir string) string {
	dir, _ = filepath.EvalSymlinks(dir)
	mounts, _ := mountinfo.GetMounts(mountinfo.ParentsFilter(dir))
	for _, m := range slices.Backward(mounts) {
		if fsinfo.Contains(m.Mountpoint, dir) {
			return fmt.Sprint(m.Mountpoint, " ", m.Major, ":", m.Minor, " ", m.Root)
		}
	}
	return dir
}

// probeDir has a container, which runs nothing, say which directory the engine takes a path for.
func (p Prober) probeDir(ctx context.Context, dir string) (Result, error) {
	unseen := Result{
		Objection: "the engine does not see the project's file system, as beside a dev container",
		Expires:   time.Now().Add(refusalLife),
	}
	ours, err := os.Stat(dir)
	if err != nil {
		return Result{}, err
	}
	l, err := p.helperWithBind(ctx, dir)
	if err != nil {
		return Result{}, err
	}
	defer p.closeLater(l)
	target := []wire.Path{probeTarget}
	hello := &wire.Hello{Helper: true, Inspect: &wire.Inspect{Targets: target, Dirs: target}}
	reply, err := l.Ask(ctx, wire.Request{Hello: hello})
	if ctx.Err() != nil {
		return Result{}, context.Cause(ctx)
	}
	isOurs := func(m wire.Mount) bool {
		return m.Path == probeTarget && m.Device == fsinfo.Device(ours) && m.Inode == fsinfo.Inode(ours)
	}
	if err == nil && reply.Report != nil && slices.ContainsFunc(reply.Report.Mounts, isOurs) {
		return Result{}, nil
	}
	return unseen, nil
}

// helperWithBind starts a helper that has a path of this machine at probeTarget, or nothing there if the engine refuses that.
func (p Prober) helperWithBind(ctx context.Context, source string) (*link.Link, error) {
	if l, err := p.Helper(ctx, engine.Mount{Kind: engine.Bind, Source: source, Target: probeTarget}); err == nil {
		return l, nil
	}
	// If this fails too, the fault is not the mount's.
	return p.Helper(ctx)
}

// probeBinds has a container read a new file of the host's, and say which kernel and which users it has.
func (p Prober) probeBinds(ctx context.Context) (Result, error) {
	dir, err := p.Host.Env.StateDir("mounts")
	if err != nil {
		return Result{}, err
	}
	token := changes.NewName()
	file := filepath.Join(dir, "probe-"+token)
	if err := os.WriteFile(file, []byte(token), 0o644); err != nil {
		return Result{}, err
	}
	defer os.RemoveAll(file)
	const noFiles = "the engine does not see this machine's files, as in a virtual machine or beside a dev container"
	l, err := p.helperWithBind(ctx, file)
	if err != nil {
		return Result{}, err
	}
	defer p.closeLater(l)
	read, _ := l.Peek(ctx, probeTarget) // an engine that finds no file may mount a new directory
	switch {
	case ctx.Err() != nil:
		return Result{}, context.Cause(ctx)
	case !sameInside(ctx, l, bootFile):
		return Result{Objection: "the engine has another kernel, as in a virtual machine"}, nil
	case !sameInside(ctx, l, userMapFile):
		return Result{Objection: "the engine is rootless, or remaps its users"}, nil
	case read != token:
		return Result{Objection: noFiles, Expires: time.Now().Add(refusalLife)}, nil
	}
	return Result{}, nil
}

// sameInside reports whether a container reads the same from one of the kernel's files as this process does.
func sameInside(ctx context.Context, l *link.Link, file string) bool {
	outside, _ := os.ReadFile(file) // a kernel without the file lacks it on both sides
	inside, _ := l.Peek(ctx, file)
	return inside == string(outside)
}

func (p Prober) closeLater(l *link.Link) {
	p.Background.Go(func() { p.Host.LogCleanUp("remove a helper", l.Close()) })
}
