package box

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"path"

	"github.com/paddock/paddock/internal/box/link"
	"github.com/paddock/paddock/internal/project/packages"
	"github.com/paddock/paddock/internal/project/workdir"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/wire"
	"github.com/paddock/paddock/policy"
)

// Install is what a container did about packages that differ from those of its image. It is empty if none do.
type Install struct {
	// Done is set if the policy's install has succeeded, and Failed if it has failed for a reason in the project.
	Done, Failed bool
	// Obstacle says why it could not be run, or has failed for a reason outside the project.
	Obstacle string

	// reply is the command's.
	reply wire.Reply
	// testsResolve is set if tests that pass have run on the right packages all the same.
	testsResolve bool
}

// A CannotInstallError says that tests would run on other packages than the project names. Its text is the reason.
type CannotInstallError string

func (e CannotInstallError) Error() string { return string(e) }

// containerPackages is the state of one container's packages. The connection's lock guards it.
type containerPackages struct {
	outdated outdated
	// downloads is nil if the container has no route.
	downloads *downloads
	// install is nil until one has been tried.
	install *Install
}

// wantsInstall reports whether a container with these differences runs the policy's install.
func (c Config) wantsInstall(found outdated) bool {
	return (len(found.files) > 0 || c.InstallAnyway) && c.obstacle(found) == ""
}

// awaitInstall holds a container's first command back until its packages are up to date, and tells the delegate if they are not.
func (c *connection) awaitInstall(ctx context.Context, request wire.Request) error {
	if request.Shell == nil && request.Exec == nil || c.config.offline {
		return nil
	}
	result, isNew, err := c.install(ctx, nil)
	switch {
	case !isNew:
	case result.Failed:
		c.notices.tell("The project's packages may be out of date, since the policy's install failed: " +
			text.Line(text.Tail(c.masker.Mask(result.reply.Text, "the install"), 600), 600))
	case result.Obstacle != "":
		c.notices.tell("The project's packages may be out of date: " + result.Obstacle + ".")
	}
	return err
}

// install brings the packages of the present container up to date, once. Live, if set, gets the command's output.
func (c *connection) install(ctx context.Context, live io.Writer) (result Install, isNew bool, _ error) {
	if err := c.installing.LockContext(ctx); err != nil {
		return result, false, err
	}
	defer c.installing.Unlock()
	state, err := c.packagesNow(ctx)
	if err != nil {
		return result, false, err
	}
	if state.install != nil {
		return *state.install, false, nil
	}
	if c.config.wantsInstall(state.outdated) {
		result, err = c.runInstall(ctx, state, live)
	} else if len(state.outdated.needs) > 0 {
		result.Obstacle = c.config.obstacle(state.outdated)
		result.testsResolve = packages.TestsResolve(state.outdated.needs)
	}
	if err == nil {
		state.install = &result
	}
	return result, err == nil, err
}

// packagesNow starts a container only if there is none.
func (c *connection) packagesNow(ctx context.Context) (*containerPackages, error) {
	if err := c.mu.LockContext(ctx); err != nil {
		return nil, err
	}
	defer c.mu.Unlock()
	if c.link == nil || c.link.Ended() {
		if _, err := c.connectLocked(ctx); err != nil {
			return nil, err
		}
	}
	return c.packages, nil
}

func (c *connection) runInstall(ctx context.Context, state *containerPackages, live io.Writer) (result Install, _ error) {
	route := state.downloads
	rules := c.config.Policy
	c.config.progress("Installing the changed packages with: " + text.Line(rules.Install, 200))
	if !c.config.alwaysDownloads() {
		c.openDownloads.Store(route)
		defer c.openDownloads.Store(nil)
	}
	dir := workdir.Inside(cmp.Or(rules.InstallDir, c.config.Dir))
	shell := &wire.Shell{Script: "cd " + text.ShellWord(dir) + " || exit\n" + rules.Install, Timeout: VerifyTimeout(rules)}
	if state.outdated.altered {
		shell.Script = c.config.emptyModules() + shell.Script
	}
	shell.Live = live != nil
	answered, err := c.callAtOnce(ctx, shell.Timeout, link.Exchange{Request: wire.Request{Shell: shell}, Stdout: live})
	if err != nil {
		return result, err
	}
	result.reply = answered.Reply
	switch exit := answered.Exit; {
	case exit.Code == 0:
		result.Done = true
	case route == nil:
		result.Obstacle = "the policy's install failed, and has no registries; " +
			"set packages = true under [network] in " + policy.FileName
	case exit.TimedOut, exit.OutOfMemory:
		result.Obstacle = "the policy's install did not end: " + describeExit(exit, shell.Timeout, rules.Limits)
	case route.route.Trouble() != "":
		result.Obstacle = "the policy's install failed, and " + route.route.Trouble()
	default:
		result.Failed = true
	}
	return result, nil
}

// emptyModules returns the lines of a script that empty each cache which stands in for a node_modules.
func (c Config) emptyModules() (script string) {
	for _, cache := range c.caches {
		if path.Base(cache.Target) == "node_modules" {
			script += "find " + text.ShellWord(cache.Target) + " -mindepth 1 -delete || exit\n"
		}
	}
	return script
}

// installForTests is the first step of a run of tests. It returns a result if the run ends there.
func (s *Sandbox) installForTests(ctx context.Context, live io.Writer) (result Install, ended *Verification, _ error) {
	if live != nil {
		masked := s.Masker().Writer(live, "the install")
		defer masked.Flush() //nolint:errcheck // The call has reported a writer that fails.
		live = masked
	}
	result, _, err := s.install(ctx, live)
	switch {
	case err != nil:
		return result, nil, err
	case result.Obstacle != "" && !result.testsResolve:
		return result, nil, CannotInstallError(result.Obstacle)
	case result.Done:
		// What it has left running must not take part in the tests.
		_, err = s.Strays(ctx, true)
	case result.Failed:
		report := fmt.Sprintf("%s\n[the install failed with exit code %d, so no test was run: %s]",
			s.Masker().Mask(result.reply.Text, "the install"), result.reply.Exit.Code, text.Line(s.config.Policy.Install, 300))
		ended = &Verification{Exit: Exit(result.reply.Exit), Report: report, Excerpt: text.Tail(report, maxInstallExcerpt)}
		ended.FailedOtherwise = true
		ended.Install = result
	}
	return result, ended, err
}

// maxInstallExcerpt is enough for a package manager's last words.
const maxInstallExcerpt = 3000
