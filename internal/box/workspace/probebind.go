package workspace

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

// objectionToBinds says why the engine's containers should not have this machine's own files, or returns "".
func (s *Site) objectionToBinds(ctx context.Context) (string, error) {
	if runtime.GOOS != "linux" {
		return "this machine does not run Linux, so the engine has another kernel", nil
	}
	found, err := s.remembered(ctx, BindKind, s.probeBinds)
	if found.Objection != "" || err != nil {
		return found.Objection, err
	}
	return s.objectionToOtherMounts(ctx)
}

// objectionToOtherMounts probes each further file system that the project lies on.
// A dev container may share the state directory with the engine, and have the project at a path of its own.
func (s *Site) objectionToOtherMounts(ctx context.Context) (string, error) {
	state, err := s.host.Env.StateDir()
	if err != nil {
		return "", err
	}
	shared := mountOf(state)
	for _, t := range s.project.trees {
		mount := mountOf(t.dir)
		if mount == shared {
			continue
		}
		name := fmt.Sprintf("%s-%.8x", BindKind, sha256.Sum256([]byte(mount)))
		found, err := s.remembered(ctx, name, func(ctx context.Context) (verdict, error) { return s.probeDir(ctx, t.dir) })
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
func (s *Site) probeDir(ctx context.Context, dir string) (verdict, error) {
	unseen := verdict{
		Objection: "the engine does not see the project's file system, as beside a dev container",
		Expires:   time.Now().Add(refusalLife),
	}
	ours, err := os.Stat(dir)
	if err != nil {
		return verdict{}, err
	}
	l, err := s.helperWithBind(ctx, dir)
	if err != nil {
		return verdict{}, err
	}
	defer s.closeLater(l)
	target := []wire.Path{probeTarget}
	hello := &wire.Hello{Helper: true, Inspect: &wire.Inspect{Targets: target, Dirs: target}}
	reply, err := l.Ask(ctx, wire.Request{Hello: hello})
	if ctx.Err() != nil {
		return verdict{}, context.Cause(ctx)
	}
	isOurs := func(m wire.Mount) bool {
		return m.Path == probeTarget && m.Device == fsinfo.Device(ours) && m.Inode == fsinfo.Inode(ours)
	}
	if err == nil && reply.Report != nil && slices.ContainsFunc(reply.Report.Mounts, isOurs) {
		return verdict{}, nil
	}
	return unseen, nil
}

// helperWithBind starts a helper that has a path of this machine at probeTarget, or nothing there if the engine refuses that.
func (s *Site) helperWithBind(ctx context.Context, source string) (*link.Link, error) {
	if l, err := s.helper(ctx, engine.Mount{Kind: engine.Bind, Source: source, Target: probeTarget}); err == nil {
		return l, nil
	}
	// If this fails too, the fault is not the mount's.
	return s.helper(ctx)
}

// probeBinds has a container read a new file of the host's, and say which kernel and which users it has.
func (s *Site) probeBinds(ctx context.Context) (verdict, error) {
	dir, err := s.host.Env.StateDir("mounts")
	if err != nil {
		return verdict{}, err
	}
	token := changes.NewName()
	file := filepath.Join(dir, "probe-"+token)
	if err := os.WriteFile(file, []byte(token), 0o644); err != nil {
		return verdict{}, err
	}
	defer os.RemoveAll(file)
	const noFiles = "the engine does not see this machine's files, as in a virtual machine or beside a dev container"
	l, err := s.helperWithBind(ctx, file)
	if err != nil {
		return verdict{}, err
	}
	defer s.closeLater(l)
	read, _ := l.Peek(ctx, probeTarget) // an engine that finds no file may mount a new directory
	switch {
	case ctx.Err() != nil:
		return verdict{}, context.Cause(ctx)
	case !sameInside(ctx, l, bootFile):
		return verdict{Objection: "the engine has another kernel, as in a virtual machine"}, nil
	case !sameInside(ctx, l, userMapFile):
		return verdict{Objection: "the engine is rootless, or remaps its users"}, nil
	case read != token:
		return verdict{Objection: noFiles, Expires: time.Now().Add(refusalLife)}, nil
	}
	return verdict{}, nil
}

// sameInside reports whether a container reads the same from one of the kernel's files as this process does.
func sameInside(ctx context.Context, l *link.Link, file string) bool {
	outside, _ := os.ReadFile(file) // a kernel without the file lacks it on both sides
	inside, _ := l.Peek(ctx, file)
	return inside == string(outside)
}

func (s *Site) closeLater(l *link.Link) {
	s.background.Go(func() { s.host.LogCleanUp("remove a helper", l.Close()) })
}
