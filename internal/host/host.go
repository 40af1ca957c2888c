// Package host holds what all of a process's sandboxes and sessions share: the environment, the diagnostic log,
// the engines with their images, and the caches. A program builds one Host, and passes it down.
package host

import (
	"io"
	"log/slog"
	"math/rand/v2"
	"os"
	"strings"
	"sync"

	"github.com/paddock/paddock/internal/config"
	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/host/env"
	"github.com/paddock/paddock/internal/host/process"
	"github.com/paddock/paddock/internal/project/mask"
)

// Host is this process on this machine. It touches neither an engine nor the disk until it is asked to.
// Its methods may be called concurrently.
type Host struct {
	Env env.Env
	// Log takes diagnostics, at level debug. Nothing that is given to it may hold a key.
	Log *slog.Logger
	// Listings keeps what the scans for secrets know of recent projects.
	Listings *mask.Cache
	// Ancestors returns the programs that started this one.
	Ancestors func() process.Ancestors
	// StandIn, if it is set before the first use, takes the place of the user's Docker engine.
	StandIn engine.Engine

	mu sync.Mutex
	// connections holds the engines by name, and owners this process's record in each state directory.
	connections map[string]*connection
	owners      map[string]*process.Owner
	swept       map[string]bool
	// atClose holds clean-ups by what they do.
	atClose map[string]func() error
	// nextCPU starts at random, so that processes do not all choose the same processors.
	nextCPU int
}

// New returns a host. With PADDOCK_LOG=debug it writes its log to diagnostics. The caller should call Close.
func New(e env.Env, diagnostics io.Writer) *Host {
	return &Host{
		Env:         e,
		Log:         newLog(e.Get("PADDOCK_LOG"), diagnostics),
		Listings:    &mask.Cache{},
		Ancestors:   sync.OnceValue(process.FindAncestors),
		connections: map[string]*connection{},
		owners:      map[string]*process.Owner{},
		atClose:     map[string]func() error{},
		swept:       map[string]bool{},
		nextCPU:     rand.IntN(1 << 16),
	}
}

// Default returns the host of the public packages, whose functions take none. Nothing under internal may use it.
var Default = sync.OnceValue(func() *Host { return New(env.Process(), os.Stderr) })

func newLog(level string, to io.Writer) *slog.Logger {
	switch strings.ToLower(strings.TrimSpace(level)) {
	case "":
		return slog.New(slog.DiscardHandler)
	case "debug":
		return slog.New(slog.NewTextHandler(to, &slog.HandlerOptions{Level: slog.LevelDebug}))
	}
	slog.New(slog.NewTextHandler(to, nil)).Warn("PADDOCK_LOG has an unknown value; set it to debug, or unset it", "value", level)
	return slog.New(slog.DiscardHandler)
}

// Config reads the user's settings as they are now, so that an edit needs no restart.
func (h *Host) Config() (*config.Config, error) { return config.Load(h.Env) }

// NextCPUs hands out processors to sandboxes in turn, and returns the number of the first.
func (h *Host) NextCPUs(count int) int {
	h.mu.Lock()
	defer h.mu.Unlock()
	first := h.nextCPU
	h.nextCPU = (first + count) % (1 << 30)
	return first
}

// Owner returns this process's record in the state directory, which it makes on first use.
func (h *Host) Owner() (*process.Owner, error) {
	dir, err := h.Env.StateDir("owners")
	if err != nil {
		return nil, err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if known := h.owners[dir]; known != nil {
		return known, nil
	}
	owner, err := process.NewOwner(dir)
	if err != nil {
		return nil, err
	}
	h.owners[dir] = owner
	return owner, nil
}

// FirstToSweep reports true only once for an owner and an engine. The caller that gets it removes what dead processes left there.
func (h *Host) FirstToSweep(owner *process.Owner, eng engine.Engine) bool {
	key := owner.ID + eng.Info().Address
	h.mu.Lock()
	defer h.mu.Unlock()
	first := !h.swept[key]
	h.swept[key] = true
	return first
}

// LogCleanUp logs the failure, if there was one, of a clean-up that no caller waits for.
func (h *Host) LogCleanUp(what string, err error) {
	if err != nil {
		h.Log.Debug("a clean-up failed", "what", what, "error", err)
	}
}

// AtClose has Close run a clean-up, in place of any earlier one that does the same.
func (h *Host) AtClose(what string, cleanUp func() error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.atClose[what] = cleanUp
}

// Close gives up the engines and the caches. All sandboxes must be closed first.
func (h *Host) Close() {
	h.mu.Lock()
	cleanUps := h.atClose
	h.atClose = map[string]func() error{}
	h.mu.Unlock()
	for what, cleanUp := range cleanUps {
		h.LogCleanUp(what, cleanUp())
	}
	h.Listings.Close()
	h.closeEngines()
}
