package workspace

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/moby/sys/atomicwriter"

	"github.com/paddock/paddock/internal/text/jsonx"
)

// What an engine can do is learned from containers, not from its name, and is remembered in the state directory.

const (
	bootFile    = "/proc/sys/kernel/random/boot_id"
	userMapFile = "/proc/self/uid_map"
	probeTarget = "/.paddock/probe"
	// refusalLife is how long a refusal of the engine's is believed. It may have been a passing one.
	refusalLife = 10 * time.Minute
)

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
