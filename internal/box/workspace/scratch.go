package workspace

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/paddock/paddock/internal/box/link"
	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/wire"
)

// Scratch describes a container for an evaluation task. It has a writable root, no mount from the host, and the
// capabilities that package managers need. Of the policy only the image, the limits and the variables count.
// All its state is in the container, so if that is lost, every later call fails.
type Scratch struct {
	// User runs the tools and commands: a name, "uid" or "uid:gid". Empty is root.
	User string
	// Service is a program to start first, such as the image's entry point, and ServiceUser runs it.
	Service     []string
	ServiceUser string
	// Reach says whether the proxy may connect to a host. Nil allows none.
	Reach func(host string, port int) bool
}

var errScratchLost = errors.New("the container was lost, and all its files with it")

// scratch is the image alone.
type scratch struct {
	common
	asked *Scratch
}

func objectionToScratch(s *Site) string {
	if s.asked.Scratch == nil {
		return "there is a project"
	}
	return ""
}

func newScratch(s *Site) Workspace { return &scratch{common: common{site: s}, asked: s.asked.Scratch} }

func (*scratch) Warm(context.Context) error { return nil }

func (w *scratch) Prepare(context.Context) (Setup, error) {
	if w.site.started {
		return Setup{}, errScratchLost
	}
	return Setup{
		Mounts:     []engine.Mount{logMount(w.site.asked.Policy.Limits)},
		Hello:      wire.Hello{Scratch: true, User: w.asked.User},
		Installs:   true,
		NeedsHosts: w.site.Engine.Info().Remote,
	}, nil
}

func (w *scratch) Start(ctx context.Context, l *link.Link) error {
	if len(w.asked.Service) > 0 {
		service := &wire.Exec{Args: w.asked.Service, User: cmp.Or(w.asked.ServiceUser, "0"), Service: true}
		if _, err := l.Ask(ctx, wire.Request{Exec: service}); err != nil {
			return err
		}
	}
	root := &rootMeter{limit: w.site.asked.Policy.Limits.Disk, next: time.Now().Add(time.Second)}
	w.guard = w.site.guardDisk(ctx, l, []measurer{root.size})
	return nil
}

func (*scratch) Irreplaceable() error { return errScratchLost }

// A rootMeter measures a writable root, but seldom: the engine walks it.
type rootMeter struct {
	limit, last int64
	next        time.Time
}

func (m *rootMeter) size(ctx context.Context, l *link.Link) (_ int64, err error) {
	started := time.Now()
	// Past the limit, only a fresh size can show that room has been made.
	if !started.After(m.next) && m.last <= m.limit {
		return m.last, nil
	}
	m.last, err = l.Container().Written(ctx)
	if err != nil {
		return 0, err
	}
	m.next = time.Now().Add(max(time.Second, diskRest*time.Since(started)))
	return m.last, nil
}
