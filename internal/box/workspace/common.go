package workspace

import (
	"context"
	"time"

	"github.com/paddock/paddock/internal/box/link"
)

// common is the part of a Workspace that most kinds share: the project is mounted as it is, with covers,
// and nothing is recorded.
type common struct {
	site *Site

	// The rest belongs to the latest container. Its masks were found after since.
	since time.Time
	// facts waits for what is being read of the project while the engine works. It is nil outside a start.
	facts func() projectFacts
	// guard is nil if the container writes to no disk that has a limit.
	guard *diskGuard
}

// scan finds the masks for a new container.
func (c *common) scan(ctx context.Context) error {
	c.since = time.Now()
	if err := c.site.project.scan(ctx); err != nil {
		return err
	}
	if err := c.site.project.checkSpellings(); err != nil {
		return err
	}
	c.site.project.learn(c.site.project.shownVersions())
	c.facts = c.site.readFacts()
	return nil
}

// begin starts to guard the disk, given how to measure the workspace's own part, and passes on the project's notices.
func (c *common) begin(ctx context.Context, l *link.Link, sizes ...measurer) {
	c.guard = c.site.guardDisk(ctx, l, append(sizes, c.site.cacheSizes()...))
	for _, notice := range c.facts().notices {
		c.site.asked.Notify(notice)
	}
	c.facts = nil
}

func (c *common) Warm(ctx context.Context) error { return c.site.openCaches(ctx) }

func (c *common) Abandon() (tryAgain bool) {
	if c.facts != nil {
		c.facts()
		c.facts = nil
	}
	return false
}

func (c *common) Uncovered() (Gap, error) { return c.site.project.uncovered() }

func (c *common) Outdated(context.Context, *link.Link) string { return c.site.project.gitMoved() }

func (c *common) BeforeWrite(write Write) error {
	if write.IsEdit && c.guard != nil {
		return c.guard.full()
	}
	return nil
}

func (*common) Checkpoint(context.Context, *link.Link) {}

func (c *common) AfterWrite(ctx context.Context, l *link.Link) ([]string, error) {
	return c.checkDisk(ctx, l), nil
}

// checkDisk returns a note if the call was stopped for the limit on the disk.
func (c *common) checkDisk(ctx context.Context, l *link.Link) []string {
	if c.guard == nil || l.Ended() {
		return nil
	}
	c.guard.check(ctx)
	if err := c.guard.verdict(); err != nil {
		return []string{"Stopped: " + err.Error() + "."}
	}
	return nil
}

func (*common) Touched() []string { return nil }

func (*common) Irreplaceable() error { return nil }

func (*common) Stop(context.Context, *link.Link, bool) error { return nil }

func (*common) Close(context.Context) error { return nil }
