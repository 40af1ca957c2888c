package workspace

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/box/workspace/platform"
	"github.com/paddock/paddock/internal/box/workspace/probe"
	"github.com/paddock/paddock/internal/box/workspace/trees"
	"github.com/paddock/paddock/internal/project/fsinfo"
)

// Hidden files that force churnRestarts restarts within churnWindow come and go too quickly to be covered.
const (
	churnRestarts = 3
	churnWindow   = 30 * time.Second
)

// Choice is a kind of workspace, and why a sandbox has it.
type Choice struct{ Kind, Reason string }

// A chooser notes what the settings, this machine, the engine and the project's file systems rule out.
type chooser struct {
	probe.Prober
	asked   Request
	project *trees.Project

	// noHostFiles says why no container may have any file of this machine, or is "".
	noHostFiles string
	// noOverlays says why the project is not an overlay on this machine's files, or is "".
	noOverlays string
	// mirrors says whether the engine can keep one, and how.
	mirrors probe.Result
	// restarts holds the recent times at which a container had to go because of a hidden file.
	restarts []time.Time
}

// choice returns the first kind that nothing rules out.
func (c *chooser) choice() Choice {
	reason := "the engine shares this machine's kernel and files"
	if c.asked.Workspace == BindKind {
		reason = "the settings ask for it"
	}
	switch {
	case c.asked.Scratch != nil:
		return Choice{Kind: ScratchKind}
	case c.canMount() && c.project.Main().Staged:
		return Choice{Kind: OverlayKind, Reason: reason}
	case c.canMount():
		return Choice{Kind: BindKind, Reason: reason}
	case c.mirrors.Objection == "":
		return Choice{Kind: MirrorKind, Reason: c.noOverlays}
	}
	reasons := slices.Compact([]string{c.noOverlays, c.mirrors.Objection})
	return Choice{Kind: CopyKind, Reason: strings.Join(reasons, ", and ")}
}

// canMount reports whether a container can have the working directory itself.
func (c *chooser) canMount() bool {
	main := c.project.Main()
	return main.MustCopy == "" && (!main.Staged || c.noOverlays == "")
}

// cacheOptions returns those with which the engine mounts a layer over a cache, or "" if it may not.
func (c *chooser) cacheOptions() string {
	if c.noOverlays == "" {
		return platform.RootOptions
	}
	return c.mirrors.Options
}

// examine comes before the first choice.
func (c *chooser) examine(ctx context.Context) error {
	if runtime.GOOS != "linux" {
		c.noOverlays = "this machine does not run Linux"
	}
	if err := c.examineEngine(ctx); err != nil {
		return err
	}
	if err := c.examineCase(); err != nil {
		return err
	}
	c.examineCaches()
	return c.considerMirror(ctx)
}

// copyTrees has each later container get copies of trees, or mirrors. Those hold no hidden file, so they need no covers.
func (c *chooser) copyTrees(reason string, all ...*trees.Tree) {
	for _, t := range all {
		t.MustCopy = reason
		if t.Stageable {
			c.noOverlays = reason
		}
	}
}

// examineEngine decides whether containers may have this machine's own files.
func (c *chooser) examineEngine(ctx context.Context) (err error) {
	info := c.Engine.Info()
	switch {
	case info.Remote && c.asked.Workspace == BindKind:
		return fmt.Errorf(`workspace = "bind" needs an engine on this machine, not %s at %s; `+
			`set workspace = "auto" under [sandbox] in config.toml`, info.Name, info.Address)
	case info.Remote:
		c.noHostFiles = "the engine is on another machine"
	case c.asked.Workspace == MirrorKind, c.asked.Workspace == CopyKind:
		c.noHostFiles = "the settings ask for a " + c.asked.Workspace
	case c.asked.Workspace == "":
		var dirs []string
		for _, t := range c.project.Trees {
			dirs = append(dirs, t.Dir)
		}
		c.noHostFiles, err = c.Binds(ctx, dirs)
	}
	if c.noHostFiles != "" {
		c.copyTrees(c.noHostFiles, c.project.Trees...)
	}
	return err
}

// examineCase copies each tree whose file system ignores letter case. A cover hides only one spelling of a name.
func (c *chooser) examineCase() error {
	for _, t := range c.project.Trees {
		if t.MustCopy != "" || c.asked.Unmasked {
			continue
		}
		if !fsinfo.IgnoresCase(t.Dir) && t.Misspelled() == "" {
			continue
		}
		if c.asked.Workspace == BindKind {
			return fmt.Errorf(`workspace = "bind" cannot be used in %s: its file system ignores letter case, `+
				`so .ENV would open a hidden .env; set workspace = "auto" under [sandbox] in config.toml`, t.Dir)
		}
		c.copyTrees("the file system of "+t.Dir+" ignores letter case", t)
	}
	return nil
}

// examineCaches copies each tree that is only read, and lacks the directory on which a cache must be mounted.
func (c *chooser) examineCaches() (copied bool) {
	for _, t := range c.project.Trees {
		if t.MustCopy != "" || t.Staged {
			continue
		}
		for _, below := range t.Cached {
			dir := filepath.Join(t.Dir, below)
			if info, err := os.Lstat(dir); err != nil || !info.IsDir() {
				c.copyTrees(dir+" is no directory, so its cache cannot be mounted there", t)
				copied = true
			}
		}
	}
	return copied
}

// considerMirror learns whether a mirror can be had, once the project itself cannot be mounted.
func (c *chooser) considerMirror(ctx context.Context) (err error) {
	switch {
	case c.canMount():
		c.mirrors.Objection = "the project can be mounted"
	case c.asked.Workspace == CopyKind, c.asked.Workspace == BindKind:
		c.mirrors.Objection = "the settings ask for a " + c.asked.Workspace
	case c.Engine.Volumes() == nil:
		c.mirrors.Objection = c.Engine.Info().Name + " keeps no volumes"
	default:
		c.mirrors, err = c.Mirrors(ctx)
		if err == nil && c.mirrors.Objection != "" {
			c.asked.Notify("The sandbox uses a copy, which is slower than a mirror, since " + c.mirrors.Objection + ".")
		}
	}
	return err
}

// reexamine comes before each start. It keeps a session going while something, such as a development server,
// makes and replaces hidden files faster than containers start.
func (c *chooser) reexamine(ctx context.Context) error {
	c.restarts = slices.DeleteFunc(c.restarts, func(t time.Time) bool { return time.Since(t) > churnWindow })
	churns := len(c.restarts) >= churnRestarts
	if churns {
		c.copyTrees("hidden files or sockets keep appearing", c.project.Trees...)
		c.asked.Tell("Hidden files or sockets keep appearing in the project, " +
			"so the sandbox now has a copy of it, which does not show later edits.")
	}
	if c.examineCaches() || churns {
		return c.considerMirror(ctx)
	}
	return nil
}
