package workspace

import (
	"context"
	"fmt"

	"github.com/paddock/paddock/internal/box/link"
	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/policy"
)

// A bind is the live project, with covers over its hidden files. It serves the modes read-only and read-write.
type bind struct {
	common
	// protected and written are nil unless the delegate can write.
	protected *protectedPaths
	written   *writtenFiles
	// named holds the files that the running command names, as they were before it.
	named namedFiles
	// mounting is set from when the engine may be asked for the mounts until the start has ended.
	mounting bool
}

func objectionToBind(s *Site) string {
	if s.asked.Policy.Mode == policy.Staged {
		return "mode staged needs a layer"
	}
	return s.project.main().mustCopy
}

func newBind(s *Site) Workspace {
	b := &bind{common: common{site: s}}
	if main := s.project.main(); main.writable && !s.asked.Unmasked {
		b.protected = &protectedPaths{env: s.host.Env, tree: main}
		b.written = &writtenFiles{env: s.host.Env, tree: main, existed: map[string]bool{}}
	}
	return b
}

func (b *bind) Prepare(ctx context.Context) (Setup, error) {
	if err := b.scan(ctx); err != nil {
		return Setup{}, err
	}
	b.mounting = true
	var pins []engine.Mount
	if b.protected != nil {
		pins = b.protected.pins()
	}
	return b.site.setup(ctx, pins)
}

func (b *bind) Start(ctx context.Context, l *link.Link) error {
	b.removePlaceholders()
	b.begin(ctx, l)
	return nil
}

func (b *bind) Abandon() (tryAgain bool) {
	b.removePlaceholders()
	return b.common.Abandon()
}

func (b *bind) removePlaceholders() {
	if b.mounting && b.protected != nil && b.site.project.masksMoved() {
		b.protected.removePlaceholders(b.since)
	}
	b.mounting = false
}

func (b *bind) BeforeWrite(write Write) error {
	if err := b.common.BeforeWrite(write); err != nil {
		return err
	}
	if b.written != nil {
		b.written.begin()
		b.named = keepNamedFiles(b.written.tree, b.written.before, write.Script)
	}
	return nil
}

func (b *bind) AfterWrite(ctx context.Context, l *link.Link) ([]string, error) {
	if b.protected == nil {
		return b.checkDisk(ctx, l), nil
	}
	notes, err := b.protected.inspect(ctx, l)
	if err == nil {
		var changed []string
		changed, err = b.written.end()
		notes = append(notes, b.named.undoMarks(b.written.tree, changed)...)
	}
	if err != nil {
		err = fmt.Errorf("check %s for new protected files yourself, since Paddock could not: %w", b.site.asked.Dir, err)
	}
	return append(notes, b.checkDisk(ctx, l)...), err
}

func (b *bind) Touched() []string {
	if b.written == nil {
		return nil
	}
	return b.written.status()
}
