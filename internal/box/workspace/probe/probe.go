// Package probe learns what an engine can do from containers, not from its name, and remembers that in the state directory.
package probe

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/moby/sys/atomicwriter"

	"github.com/paddock/paddock/internal/box/workspace/platform"
	"github.com/paddock/paddock/internal/host"
	"github.com/paddock/paddock/internal/text/jsonx"
)

const (
	bootFile    = "/proc/sys/kernel/random/boot_id"
	userMapFile = "/proc/self/uid_map"
	probeTarget = "/.paddock/probe"
	// refusalLife is how long a refusal of the engine's is believed. It may have been a passing one.
	refusalLife = 10 * time.Minute
)

// A Prober asks one engine.
type Prober struct {
	platform.Platform
	Host *host.Host
	// Again disregards what earlier probes have found.
	Again bool
	// Background counts the goroutines that remove its containers.
	Background *sync.WaitGroup
}

// A Result is what a probe has found.
type Result struct {
	// Objection says why the kind of workspace cannot be had, or is "".
	Objection string
	// Options are those with which the engine mounts an overlay in its volumes.
	Options string
	// NoHosts is set if the engine cannot mount a file from a volume as /etc/hosts.
	NoHosts bool
	// Expires is set if the result rests on a refusal.
	Expires time.Time
}

// remembered returns the result that is known for this engine and this boot of this machine, or else asks probe.
func (p Prober) remembered(ctx context.Context, name string, probe func(context.Context) (Result, error)) (Result, error) {
	dir, err := p.Host.Env.StateDir("probes")
	if err != nil {
		return Result{}, err
	}
	info := p.Engine.Info()
	boot, _ := os.ReadFile(bootFile) // only Linux has these
	mounts, _ := os.Readlink("/proc/self/ns/mnt")
	circumstances := fmt.Sprint(info.Version, info.Setup, info.UID, p.SELinuxLabel, string(boot), mounts)
	file := filepath.Join(dir, fmt.Sprintf("%s-v2-%.8x", name, sha256.Sum256([]byte(info.Address))))
	var known struct {
		Circumstances string
		Found         Result
	}
	saved, _ := os.ReadFile(file) // the probe runs again
	if json.Unmarshal(saved, &known) == nil && known.Circumstances == circumstances && !p.Again {
		if known.Found.Expires.IsZero() || time.Now().Before(known.Found.Expires) {
			return known.Found, nil
		}
	}
	known.Circumstances = circumstances
	known.Found, err = probe(ctx)
	if err != nil {
		return Result{}, platform.EngineError{Cause: err}
	}
	p.Host.Log.Debug("probed the engine", "for", name, "objection", known.Found.Objection, "options", known.Found.Options)
	return known.Found, atomicwriter.WriteFile(file, jsonx.Raw(known), 0o600)
}
