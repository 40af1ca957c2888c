package box

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/paddock/paddock/internal/box/link"
	"github.com/paddock/paddock/internal/box/service"
	"github.com/paddock/paddock/internal/box/workspace"
	"github.com/paddock/paddock/internal/box/workspace/caches"
	"github.com/paddock/paddock/internal/box/workspace/platform"
	"github.com/paddock/paddock/internal/host"
	"github.com/paddock/paddock/internal/image"
	"github.com/paddock/paddock/internal/project/secrets"
)

// A connection is a sandbox's way to one container at a time: if that is lost, the next call starts another.
type connection struct {
	host     *host.Host
	config   Config
	notices  *notices
	services *service.Group
	// image is the project's, and says how far that is behind the project.
	image image.Resolved
	// masker is nil if no values are masked.
	masker *secrets.Masker

	// mu guards the workspace, link, packages, closed and failedStart. It is held while a container starts.
	mu        lock
	workspace *workspace.Workspace
	// link is nil while there is no container.
	link     *link.Link
	packages *containerPackages
	closed   bool
	// failedStart is for the first call to report.
	failedStart error

	// writing lets one call write at a time in mode read-write, where each ends with the end of every process.
	writing lock
	// installing is held while a container's packages are brought up to date.
	installing lock
	// openDownloads is nil while the route to the registries is closed.
	openDownloads atomic.Pointer[downloads]
	// serving lets one request to Config.Local be held in memory at a time.
	serving sync.Mutex

	// life ends when close is called, and with it any start.
	life       context.Context
	end        context.CancelCauseFunc
	background sync.WaitGroup
}

func openConnection(ctx context.Context, h *host.Host, config Config) (_ *connection, err error) {
	c := &connection{host: h, config: config, notices: &notices{toCaller: config.Notify}, mu: newLock(), writing: newLock()}
	c.installing = newLock()
	request := config.request(c.notices)
	request.Warmer = func() caches.Warmer { return config.warmer(h, c.image.Lag) }
	c.masker = config.newMasker(h.Env, c.notices.notify)
	request.Masker = c.masker
	c.workspace, err = workspace.Open(ctx, h, request, func() (platform.Platform, error) {
		found, resolved, err := findPlatform(ctx, h, config)
		c.image = resolved
		if err != nil {
			return found, unavailableError{err}
		}
		return found, nil
	})
	if _, isEngines := errors.AsType[platform.EngineError](err); isEngines && ctx.Err() == nil {
		return nil, unavailableError{err}
	}
	if err != nil {
		return nil, err
	}
	c.services, err = c.startServices(ctx)
	if err != nil {
		c.workspace.Leave()
		return nil, errors.Join(unavailableError{err}, c.workspace.Close(context.WithoutCancel(ctx)))
	}
	c.life, c.end = context.WithCancelCause(context.Background())
	c.startSoon(ctx)
	return c, nil
}

func (c *connection) close() error {
	c.end(errClosed)
	c.mu.Lock()
	if c.closed {
		c.mu.Unlock()
		return nil
	}
	c.closed = true
	var errServices error
	c.background.Go(func() { errServices = c.services.Close() })
	c.workspace.Leave()
	err := c.disconnect()
	c.mu.Unlock()
	c.background.Wait()
	return errors.Join(err, errServices, c.workspace.Close(context.Background()))
}
