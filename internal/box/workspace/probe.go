package workspace

import (
	"archive/tar"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/moby/sys/atomicwriter"

	"github.com/paddock/paddock/internal/box/link"
	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/text/jsonx"
	"github.com/paddock/paddock/internal/wire"
)

// What an engine can do is learned from containers, not from its name, and is remembered in the state directory.

const (
	bootFile    = "/proc/sys/kernel/random/boot_id"
	userMapFile = "/proc/self/uid_map"
	probeTarget = "/.paddock/probe"
	// refusalLife is how long a refusal of the engine's is believed. It may have been a passing one.
	refusalLife = 10 * time.Minute
)

// overlayOptions are tried in turn. Without redirect_dir a directory cannot be renamed, but only root may use it.
var overlayOptions = []string{
	"redirect_dir=on,index=off,metacopy=off",
	"userxattr,index=off",
}

// A verdict is what a probe has found.
type verdict struct {
	// Objection says why the kind of workspace cannot be had, or is "".
	Objection string
	// Options are those with which the engine mounts an overlay in its volumes.
	Options string
	// NoHosts is set if the engine cannot mount a file from a volume as /etc/hosts.
	NoHosts bool
	// Expires is set if the verdict rests on a refusal.
	Expires time.Time
}

// remembered returns the verdict that is known for this engine and this boot of this machine, or else asks probe.
func (s *Site) remembered(ctx context.Context, name string, probe func(context.Context) (verdict, error)) (verdict, error) {
	dir, err := s.host.Env.StateDir("probes")
	if err != nil {
		return verdict{}, err
	}
	info := s.Engine.Info()
	boot, _ := os.ReadFile(bootFile) // only Linux has these
	mounts, _ := os.Readlink("/proc/self/ns/mnt")
	circumstances := fmt.Sprint(info.Version, info.Setup, info.UID, s.asked.SELinuxLabel, string(boot), mounts)
	file := filepath.Join(dir, fmt.Sprintf("%s-%.8x", name, sha256.Sum256([]byte(info.Address))))
	var known struct {
		Circumstances string
		Verdict       verdict
	}
	saved, _ := os.ReadFile(file) // the probe runs again
	if json.Unmarshal(saved, &known) == nil && known.Circumstances == circumstances && !s.asked.ProbeAgain {
		if known.Verdict.Expires.IsZero() || time.Now().Before(known.Verdict.Expires) {
			return known.Verdict, nil
		}
	}
	known.Circumstances = circumstances
	known.Verdict, err = probe(ctx)
	if err != nil {
		return verdict{}, EngineError{err}
	}
	s.host.Log.Debug("probed the engine", "for", name, "objection", known.Verdict.Objection, "options", known.Verdict.Options)
	return known.Verdict, atomicwriter.WriteFile(file, jsonx.Raw(known), 0o600)
}

// objectionToBinds says why the engine's containers should not have this machine's own files, or returns "".
func (s *Site) objectionToBinds(ctx context.Context) (string, error) {
	if runtime.GOOS != "linux" {
		return "this machine does not run Linux, so the engine has another kernel", nil
	}
	found, err := s.remembered(ctx, BindKind, s.probeBinds)
	return found.Objection, err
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
	l, refusal := s.helper(ctx, engine.Mount{Kind: engine.Bind, Source: file, Target: probeTarget})
	if refusal != nil {
		// If this fails too, the fault is not the mount's.
		l, err = s.helper(ctx)
		if err != nil {
			return verdict{}, err
		}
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

// probeMirrors tries all that a mirror needs of the engine and its kernel.
func (s *Site) probeMirrors(ctx context.Context) (found verdict, _ error) {
	defer func() { s.host.LogCleanUp("remove a probe's volumes", s.removeVolumes(ctx)) }()
	layer, err := s.newVolumeLayer(ctx, 0)
	if err != nil {
		return found, err
	}
	refusal, err := s.probeWhiteouts(ctx, layer)
	if err != nil {
		return found, err
	}
	if refusal == nil {
		found, refusal = s.probeOverlays(ctx, layer)
	}
	if ctx.Err() != nil {
		return found, context.Cause(ctx)
	}
	if refusal != nil {
		found.Objection = "the engine mounts no overlay in its volumes: " + text.Line(refusal.Error(), 300)
		found.Expires = time.Now().Add(refusalLife)
	}
	return found, nil
}

// probeWhiteouts makes one, which takes Linux 5.8. Its container also gives the layer its parts.
func (s *Site) probeWhiteouts(ctx context.Context, layer volumeLayer) (refusal, err error) {
	mount := layer.mount()
	mount.Writable = true
	l, err := s.helper(ctx, mount)
	if err != nil {
		return nil, err
	}
	update := wire.MirrorUpdate{Volume: wire.Path(layer.dir), Delta: true}
	refusal = l.Update(ctx, update, func(archive *tar.Writer) error {
		return archive.WriteHeader(&tar.Header{Name: "whiteout", Typeflag: wire.Removal})
	})
	return refusal, l.Close()
}

// probeOverlays finds the best options that the engine takes. It returns the engine's refusals if there are none.
func (s *Site) probeOverlays(ctx context.Context, layer volumeLayer) (_ verdict, refusals error) {
	for _, noHosts := range []bool{false, true} {
		for _, options := range overlayOptions {
			mounts := []engine.Mount{layer.over(probeTarget, options, layer.volume.Path+"/"+wire.EmptyName)}
			if !noHosts {
				mounts = append(mounts, hostsMount(layer.volume))
			}
			refusals = s.tryToWrite(ctx, mounts)
			if refusals == nil {
				return verdict{Options: options, NoHosts: noHosts}, nil
			}
		}
	}
	return verdict{}, refusals
}

func (s *Site) tryToWrite(ctx context.Context, mounts []engine.Mount) error {
	l, err := s.helper(ctx, mounts...)
	if err != nil {
		return err
	}
	_, err = l.Ask(ctx, wire.Request{Write: &wire.Write{Path: probeTarget + "/file"}})
	return errors.Join(err, l.Close())
}

// hostsMount takes /etc/hosts from a mirror or a layer. That spares the engine's own set-up of a network.
func hostsMount(volume engine.KeptVolume) engine.Mount {
	return engine.Mount{Kind: engine.Bind, Source: volume.Path + "/" + wire.HostsName, Target: "/etc/hosts"}
}
