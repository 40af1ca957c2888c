// Package doctor tells whether Paddock is ready for work. Glance reads the settings and asks the engine its name,
// Examine tries each part for real, and TryBoundary tries to get out of the sandbox. The views print what they find.
package doctor

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/paddock/paddock/internal/box"
	"github.com/paddock/paddock/internal/config"
	"github.com/paddock/paddock/internal/delegate/builtin/loop"
	"github.com/paddock/paddock/internal/delegate/report"
	"github.com/paddock/paddock/internal/host"
	"github.com/paddock/paddock/internal/model"
	"github.com/paddock/paddock/internal/session"
	"github.com/paddock/paddock/internal/store"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/policy"
)

// probeTimeout bounds the wait for a model, and for each command of a boundary check.
const probeTimeout = 3 * time.Minute

// Finding is the result of one check.
type Finding struct {
	Check string
	// Detail describes what works. It means nothing if there is an Err.
	Detail string
	Err    error
}

// Options says what to examine, and whom to tell.
type Options struct {
	// Dir is the project whose policy is used. With ".", the user's own policy is used where no sandbox may be.
	Dir string
	// Backend is the one to try, or "" for the default.
	Backend string
	// Report is told each finding as it is made.
	Report func(Finding)
	// Progress and Notify are those of the sandboxes.
	Progress, Notify func(line string)
}

// An examination is one call of Examine.
type examination struct {
	Options
	host *host.Host
	// settings and sandbox are what the check "config" has read.
	settings *config.Config
	sandbox  box.Config
	failed   bool
}

// Examine checks the settings, the log, the engine, the image, a real sandbox and the delegates, and reports whether
// all passed. It leaves out a check that needs one which failed.
func Examine(ctx context.Context, manager *session.Manager, o Options) bool {
	o.Notify = onceEach(o.Notify)
	e := &examination{Options: o, host: manager.Host()}
	configured := e.check("config", e.readSettings)
	e.check("log", func() (string, error) { return checkLog(ctx, manager) })
	connected := e.check("engine", func() (string, error) { return e.checkDocker(ctx) })
	if !configured {
		return false
	}
	if connected {
		e.checkSandboxes(ctx)
	}
	e.checkDelegates(ctx)
	return !e.failed
}

// onceEach passes on each notice only the first time. Every sandbox gives those that are about the engine.
func onceEach(notify func(string)) func(string) {
	var told sync.Map
	return func(notice string) {
		if _, isOld := told.LoadOrStore(notice, true); !isOld && notify != nil {
			notify(notice)
		}
	}
}

// check runs one check, reports its finding, and returns whether it passed.
func (e *examination) check(name string, run func() (string, error)) bool {
	detail, err := run()
	if err != nil {
		e.failed = true
	}
	e.Report(Finding{Check: name, Detail: detail, Err: err})
	return err == nil
}

func (e *examination) readSettings() (string, error) {
	settings, err := e.host.Config()
	if err != nil {
		return "", err
	}
	dir, err := filepath.Abs(e.Dir)
	if err != nil {
		return "", err
	}
	described, _, err := settings.ProjectOrUser(dir, e.Dir != ".")
	e.settings = settings
	e.sandbox = box.Config{Sandbox: described, Progress: e.Progress, Notify: e.Notify}
	return settings.Dir, err
}

func checkLog(ctx context.Context, manager *session.Manager) (string, error) {
	if _, err := manager.History.Store(ctx); err != nil {
		return "", err
	}
	dir, _ := manager.Host().Env.StateDir() // the log has just been opened there
	return filepath.Join(dir, store.FileName), nil
}

func (e *examination) checkDocker(ctx context.Context) (string, error) {
	docker, err := e.host.Docker(ctx)
	if err != nil {
		return "", err
	}
	return docker.Check(ctx)
}

func (e *examination) checkSandboxes(ctx context.Context) {
	if e.sandbox.Kubernetes != nil {
		e.check("cluster", func() (string, error) { return e.checkCluster(ctx) })
	}
	if !e.check("image", func() (string, error) { return e.checkImage(ctx) }) {
		return
	}
	e.check("workspace", func() (string, error) { return e.checkWorkspace(ctx) })
	e.check("sandbox", func() (string, error) { return e.probeSandbox(ctx, policy.ReadOnly, probeTools) })
	e.check("staging", func() (string, error) { return e.probeSandbox(ctx, policy.Staged, probeStaging) })
}

func (e *examination) checkCluster(ctx context.Context) (string, error) {
	cluster, err := box.Engine(ctx, e.host, e.sandbox.Sandbox)
	if err != nil {
		return "", err
	}
	return cluster.Check(ctx)
}

func (e *examination) checkImage(ctx context.Context) (string, error) {
	images, err := e.host.Images(ctx)
	if err != nil {
		return "", err
	}
	built, err := images.Resolve(ctx, e.sandbox.Policy, e.Progress)
	return built.Name, err
}

// checkDelegates checks the key of each agent that has one, and the backend. A user who has such an agent needs no backend.
func (e *examination) checkDelegates(ctx context.Context) {
	hasAgent := false
	for _, name := range []string{config.Claude, config.Codex} {
		variable := e.settings.Agent(name).APIKeyEnv
		if variable == "" {
			continue
		}
		hasAgent = true
		e.check(name, func() (string, error) {
			_, err := e.settings.AgentKey(name)
			return variable + " is set; it was not tried", err
		})
	}
	backend, err := e.settings.Backend(e.Backend, "")
	if hasAgent && errors.Is(err, config.ErrNoBackend) {
		return
	}
	e.check("backend", func() (string, error) {
		if err != nil {
			return "", err
		}
		return probeBackend(ctx, backend)
	})
}

// probeBackend has the model call a tool and repeat its result, which is what any task takes.
func probeBackend(ctx context.Context, backend model.Backend) (string, error) {
	silent := fmt.Errorf("backend %q did not answer in %s; check that its model is loaded", backend.Name, probeTimeout)
	ctx, cancel := context.WithTimeoutCause(ctx, probeTimeout, silent)
	defer cancel()
	code := rand.Text()[:6]
	called := false
	getCode := loop.Tool{
		Name:        "get_code",
		Description: "Get the code of a door.",
		Parameters:  json.RawMessage(`{"type":"object","properties":{"door":{"type":"string"}},"required":["door"]}`),
		Run: func(context.Context, json.RawMessage) (string, error) {
			called = true
			return "The code is " + code, nil
		},
	}
	result, err := loop.Run(ctx, loop.Task{
		Prompt:        `Call get_code for the door "north", then tell me the code.`,
		Backend:       backend,
		MaxIterations: 3,
		Extra:         []loop.Tool{getCode},
	})
	who := backend.Name + ": " + backend.Model
	switch {
	case errors.Is(err, report.ErrEndpoint), ctx.Err() != nil:
		return "", err
	case err != nil:
		return "", fmt.Errorf("%s cannot be a delegate: %w", who, err)
	case !called:
		return "", fmt.Errorf("%s cannot be a delegate: it answered %q without calling the tool; "+
			"use a model that was trained to call tools. delegate_task still works", who, text.Line(result.Answer, 100))
	case !strings.Contains(strings.ToUpper(result.Answer), code):
		return "", fmt.Errorf("%s cannot be a delegate: it called the tool, but did not use the result; "+
			"use a stronger model, or check the server's chat template", who)
	}
	detail := who + " called a tool and used its result, so it can be a delegate"
	if backend.ContextTokens == 0 {
		detail += "\nset its context_tokens, so that long tasks are compacted in time"
	}
	return detail, nil
}
