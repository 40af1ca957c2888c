package box

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/paddock/paddock/internal/host"
	"github.com/paddock/paddock/internal/wire"
	"github.com/paddock/paddock/policy"
)

// Rehearsal describes a sandbox that has the project as it would be after an apply of config.Layer, or in another mode
// as it is. Nothing else of the delegate's is there, and what is written there is thrown away.
func Rehearsal(config Config) Config {
	config.rehearse, config.Layer, config.Scratch, config.Local = config.Layer, "", nil, nil
	if config.Policy.Mode != policy.Staged {
		config.rehearse, config.Policy.Mode, config.Policy.MaxMode = "", policy.Staged, policy.Staged
	}
	return config
}

// Verify runs a script in a new sandbox, on the project as it would be after Apply of config.Layer, or in another
// mode as it is. Nothing else of the delegate's is there, and what the script writes is thrown away. The results are Shell's.
func Verify(ctx context.Context, h *host.Host, config Config, script string, timeout time.Duration) (report string, exitCode int, err error) {
	config.Policy.Limits.CommandTimeout = cmp.Or(timeout, config.Policy.Limits.CommandTimeout)
	s, err := Open(ctx, h, Rehearsal(config))
	if err != nil {
		return "", 0, err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	return s.Shell(ctx, script, timeout)
}

// Workspace names the kind of workspace that was chosen, once the container has started.
func (s *Sandbox) Workspace(ctx context.Context) (string, error) {
	if _, err := s.connect(ctx); err != nil {
		return "", err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.config.Staging, nil
}

// WriteFile replaces a file's content in one step, or creates the file and its directories.
func (s *Sandbox) WriteFile(ctx context.Context, path, content string) (string, error) {
	return s.tool(ctx, wire.Request{Write: &wire.Write{Path: path, Content: content}})
}

// EditFile replaces, in one step, text that occurs once in a file, or with all everywhere. The file keeps its
// mode, its line endings and any bytes that are not UTF-8. If the text is not there, the error shows the nearest.
func (s *Sandbox) EditFile(ctx context.Context, path, oldText, newText string, all bool) (string, error) {
	return s.tool(ctx, wire.Request{Edit: &wire.Edit{Path: path, Old: oldText, New: newText, All: all}})
}
