package box

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/host"
	"github.com/paddock/paddock/internal/wire"
	"github.com/paddock/paddock/policy"
)

var errScratchLost = errors.New("the container was lost, and all its files with it")

// Scratch describes a container for an evaluation task. It has a writable root, no mount from the host, and the capabilities
// that package managers need. Of the policy only the image, the limits and the variables count. All its state is in
// the container, so if that is lost, every later call fails.
type Scratch struct {
	// User runs the tools and commands: a name, "uid" or "uid:gid". Empty is root.
	User string
	// Service is a program to start first, such as the image's entry point, and ServiceUser runs it.
	Service     []string
	ServiceUser string
	// Reach says whether the proxy may connect to a host. Nil allows none.
	Reach func(host string, port int) bool
}

func openScratch(ctx context.Context, h *host.Host, config Config) (*Sandbox, error) {
	if !strings.HasPrefix(config.Dir, "/") {
		return nil, fmt.Errorf("the working directory %q is relative; give an absolute path", config.Dir)
	}
	config.Policy.Mode, config.Policy.Allow = policy.Staged, nil
	s := newSandbox(h, config)
	if err := s.prepare(ctx); err != nil {
		return nil, unavailableError{err}
	}
	s.startSoon(ctx)
	return s, nil
}

func (s *Sandbox) connectScratch(ctx context.Context) (*link, error) {
	if s.link != nil {
		return s.link, nil
	} else if s.started {
		return nil, unavailableError{errScratchLost}
	}
	limits, scratch := s.config.Policy.Limits, s.scratch
	spec := s.specWith([]engine.Mount{{Kind: engine.Tmpfs, Target: wire.LogDir, Writable: true, Size: min(logSpace, limits.Memory/8)}})
	l, err := dial(ctx, s.engine, spec, s.hello())
	if err != nil {
		return nil, unavailableError{err}
	}
	s.background.Go(func() { s.serveProxy(l) })
	if len(scratch.Service) > 0 {
		if _, err := l.call(ctx, exchange{request: wire.Request{Exec: &wire.Exec{Args: scratch.Service, User: cmp.Or(scratch.ServiceUser, "0"), Service: true}}}); err != nil {
			return nil, unavailableError{errors.Join(err, l.close())}
		}
	}
	s.link = l
	s.started = true
	s.warn(l)
	s.guardDisk(ctx, l)
	return l, nil
}

// rootSize measures a writable root, but seldom: the engine walks it.
func rootSize() func(context.Context, *link) (int64, error) {
	var size int64
	next := time.Now().Add(time.Second)
	return func(ctx context.Context, l *link) (_ int64, err error) {
		// Once there is a size, only a fresh one can show that room has been made.
		if started := time.Now(); started.After(next) || size > l.guard.limit {
			if size, err = l.container.Written(ctx); err == nil {
				next = time.Now().Add(max(time.Second, diskRest*time.Since(started)))
			}
		}
		return size, err
	}
}

// Strays returns the command lines of the processes that earlier calls left running, and with kill ends them.
func (s *Sandbox) Strays(ctx context.Context, kill bool) ([]string, error) {
	reply, _, err := s.call(ctx, wire.FileTimeout, exchange{request: wire.Request{Strays: &wire.Strays{Kill: kill}}})
	return strings.FieldsFunc(reply.Text, func(r rune) bool { return r == '\n' }), err
}
