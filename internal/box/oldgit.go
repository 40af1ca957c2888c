package box

import (
	"context"
	"strings"

	"github.com/paddock/paddock/internal/box/link"
	"github.com/paddock/paddock/internal/project/repo"
	"github.com/paddock/paddock/internal/wire"
)

// checkGit says so if the image's git is too old for the repository. It asks git only where the repository has a recent format.
func (c *connection) checkGit(ctx context.Context, l *link.Link) {
	if c.config.Scratch != nil {
		return
	}
	repository, found := repo.Find(c.config.Dir)
	if !found {
		return
	}
	settings := repository.OwnSettings(c.host.Env)
	var needs string
	switch {
	case settings.Get("extensions.relativeworktrees") != "":
		needs = "relative worktrees, which take git 2.48"
	case settings.Get("extensions.refstorage") == "reftable":
		needs = "a reftable, which takes git 2.45"
	default:
		return
	}
	script := &wire.Shell{Script: "LC_ALL=C git rev-parse --git-dir", Timeout: wire.FileTimeout}
	// An image without a shell or without git has nothing to complain of.
	reply, _ := l.Ask(ctx, wire.Request{Shell: script})
	if strings.Contains(reply.Text, "unknown repository extension") {
		c.notices.tell("Git does not work in the sandbox: the repository has " + needs + " or later, " +
			"and the image's git is older. Install a newer one with image.setup, or choose another image.")
	}
}
