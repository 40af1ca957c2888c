package box

import (
	"context"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/box/egress"
	"github.com/paddock/paddock/internal/box/service"
	"github.com/paddock/paddock/internal/box/workspace"
	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/config"
	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/host/env"
	"github.com/paddock/paddock/internal/image"
	"github.com/paddock/paddock/internal/project/workdir"
	"github.com/paddock/paddock/policy"
)

// Config describes a sandbox.
type Config struct {
	config.Sandbox
	// Layer is the directory that keeps the changes, for review, undo and later sandboxes.
	// It is made if needed. If it is empty, the changes go with the sandbox.
	Layer string
	// Attachments, if set, is a directory of Paddock's own that the sandbox can read at wire.AttachmentDir.
	Attachments string
	// Variation, in a Rehearsal, leaves some of the changes out or puts other files in.
	Variation changes.Variation
	// InstallAnyway, in a Rehearsal, runs the policy's install although no manifest has changed.
	InstallAnyway bool
	// Extended, if set, is an image that has the policy's and more, and takes its place.
	Extended *policy.Image
	// Checkout is set if Dir is one.
	Checkout *Checkout
	// Scratch, if set, asks for a container that has nothing of the host. Dir is then a directory of the image.
	Scratch *Scratch
	// Compose, if set, has the services of such a container.
	Compose *service.Project
	// Local, if set, answers HTTP requests to wire.LocalURL in the sandbox.
	// They are untrusted, have up to 32 MiB and come one at a time.
	Local http.Handler

	// AlsoAllows, if set, is asked about each host that the policy does not list. It may be called from any goroutine.
	AlsoAllows func(host string, port int) bool
	// Network, if set, is told of each request to the proxy: the host, and why it was refused, or "".
	Network func(host, refusal string)
	// Progress, if set, is told about pulls, builds and the first fill of a mirror.
	Progress func(line string)
	// Notify, if set, is told once each what the caller should know, such as a limit that the engine
	// dropped or a write that the mode refused. It may be called from any goroutine.
	Notify func(notice string)
	// NotifyOfEngine, if set, is told at each start what the engine does not enforce. Notify is told that too.
	NotifyOfEngine func(notice string)
	// Masked, if set, is told of each secret value that is masked, and where. Otherwise Notify gets one notice of all at the end.
	Masked func(label, place string)
	// WholeHistory lets git show hidden files too. It is for a sandbox that runs only Paddock's own commands.
	WholeHistory bool

	// rehearse is a layer whose changes the sandbox starts with, and warming is mounted in place of the caches.
	rehearse string
	warming  []engine.Mount
	// offline is set for a sandbox that runs tests. Only its install can reach the registries.
	offline bool
	// whileWarming, if set, runs the tests that warm the caches.
	whileWarming func(context.Context, *Sandbox)
	// caches lists the policy's, once the configuration is checked.
	caches []image.Cache

	// The rest is for boundary tests and their controls.
	adjust         func(*engine.Spec)
	adjustProxy    func(*egress.Proxy)
	adjustServices func(*service.Config)
	wrapEngine     func(engine.Engine) engine.Engine
	unmasked       bool
	// showValues turns off only the masking of values, which would cover up a hole in the hiding of files.
	showValues bool
	// unchecked takes a container as it comes, whatever its guest would report.
	unchecked bool
}

// A Checkout says where a directory comes from that holds a project at some revision.
type Checkout struct {
	Project string
	// Source is a checkout of the same or an earlier revision, which Policy.Image names.
	// The caches are warmed there, with Verify, so that all checkouts with that source can share them.
	Source, Verify string
}

// Project returns the directory that the user knows.
func (c Config) Project() string {
	if c.Checkout != nil {
		return c.Checkout.Project
	}
	return c.Dir
}

// Scratch describes a container for an evaluation task.
type Scratch = workspace.Scratch

// checked refuses a configuration that cannot work, and else returns it with the real path of its directory.
func (c Config) checked(e env.Env) (_ Config, err error) {
	if err := c.Policy.Validate(); err != nil {
		return c, err
	}
	if c.Workspace == "auto" {
		c.Workspace = ""
	}
	if !slices.Contains([]string{"", workspace.BindKind, workspace.MirrorKind, workspace.CopyKind}, c.Workspace) {
		return c, fmt.Errorf("unknown workspace %q; use auto, bind, mirror or copy", c.Workspace)
	}
	if c.Scratch == nil {
		c.Dir, err = workdir.Resolve(e, c.Dir)
		if err != nil {
			return c, err
		}
		c.caches, err = image.Caches(c.Policy.Image, c.policyDir())
		return c, err
	}
	if !strings.HasPrefix(c.Dir, "/") {
		return c, fmt.Errorf("the working directory %q is relative; give an absolute path", c.Dir)
	}
	c.Policy.Mode = policy.Staged
	c.Policy.Allow = nil
	c.Policy.Packages = false
	c.Policy.Services = nil
	return c, nil
}

// policyDir returns the real path of the directory at which the policy's relative caches start.
func (c Config) policyDir() string {
	dir, _ := filepath.EvalSymlinks(c.Policy.Image.Dir)
	if c.Checkout == nil {
		return dir
	}
	original, _ := filepath.EvalSymlinks(c.Checkout.Source)
	below, _ := filepath.Rel(original, dir)
	return filepath.Join(c.Dir, below)
}

func (c Config) progress(line string) {
	if c.Progress != nil {
		c.Progress(line)
	}
}

// online reports whether any host can be reached.
func (c Config) online() bool {
	return len(c.Policy.Allow) > 0 || c.Scratch != nil && c.Scratch.Reach != nil
}

// adaptProxy adds the hosts that the user has allowed meanwhile,
// or lets an evaluation task's own rule take the place of the policy's list.
func (c Config) adaptProxy(proxy *egress.Proxy) {
	if c.AlsoAllows != nil {
		proxy.Allows = func(host string, port int) bool { return c.Policy.Allows(host, port) || c.AlsoAllows(host, port) }
	}
	if c.Scratch != nil {
		proxy.Allows = func(host string, port int) bool { return c.online() && c.Scratch.Reach(host, port) }
		proxy.Remedy = "the task must ask for it, and the user pass --allow-host %q"
	}
	if c.adjustProxy != nil {
		c.adjustProxy(proxy)
	}
}

// request is the part that concerns the workspace.
func (c Config) request(notes *notices) workspace.Request {
	return workspace.Request{
		Sandbox:         c.Sandbox,
		Layer:           c.Layer,
		Rehearse:        c.rehearse,
		Variation:       c.Variation,
		Attachments:     c.Attachments,
		Scratch:         c.Scratch,
		Caches:          c.caches,
		InPlaceOfCaches: c.warming,
		Notify:          notes.notify,
		Tell:            notes.tell,
		Progress:        c.progress,
		WholeHistory:    c.WholeHistory,
		Unmasked:        c.unmasked,
	}
}
