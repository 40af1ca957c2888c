package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/paddock/paddock/internal/box"
	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/config"
	"github.com/paddock/paddock/internal/delegate/builtin/extension"
	"github.com/paddock/paddock/internal/delegate/schema"
	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/store"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/policy"
)

const (
	maxLabel    = 200
	maxMetadata = 2 << 10
)

var validID = text.Pattern(`^[A-Za-z0-9][A-Za-z0-9._:-]{0,63}$`)

// A plan is a request that has been checked, with all that it names looked up.
type plan struct {
	Request
	manager *Manager
	// asked is the caller's own limits, where Limits has the defaults too.
	asked    Limits
	config   *config.Config
	backend  config.Backend
	delegate worker
	queues   []limit
	// The rest is not for a single completion. log is where the session is, if it exists already.
	session *store.Session
	sandbox box.Config
	log     *store.Store
}

func (m *Manager) plan(ctx context.Context, r Request) (p *plan, err error) {
	switch {
	case strings.TrimSpace(r.Prompt) == "":
		return nil, errors.New("the task is empty; say what the delegate should do")
	case len(r.Prompt)+len(r.Instructions) > MaxPrompt:
		return nil, errors.New("the task is over the limit of 2 MiB; put long material in a file, and name that")
	case len(r.Label) > maxLabel || len(r.Role) > maxLabel || len(r.Model) > maxLabel || len(r.Metadata) > maxMetadata:
		return nil, errors.New("a label, role or model can have 200 bytes, and metadata 2 KiB; shorten it")
	}
	if r.OutputSchema != nil {
		if _, err := schema.Compile(r.OutputSchema); err != nil {
			return nil, err
		}
	}
	if r.Effort, err = config.Effort(r.Effort); err != nil {
		return nil, err
	}
	if err := r.chooseAgent(); err != nil {
		return nil, err
	}
	p = &plan{Request: r, manager: m, asked: r.Limits}
	if p.config, err = m.host.Config(); err != nil {
		return nil, err
	}
	if r.Supplied != nil {
		p.sandbox = r.Supplied.Config
	} else if !r.OneShot {
		if err := m.planSession(ctx, p); err != nil {
			return nil, err
		}
	}
	p.Agent = cmp.Or(p.Agent, config.Builtin)
	if p.delegate, err = newDelegate(p.Agent); err != nil {
		return nil, err
	} else if p.Agent != config.A2A && (r.Address.URL+r.Address.Token != "" || r.Address.Headers != nil) {
		return nil, errNotRemote
	}
	if p.Limits, err = r.Limits.within(r.Defaults, p.sandbox.Policy.Limits); err != nil {
		return nil, err
	}
	if err := p.delegate.plan(p); err != nil {
		return nil, err
	}
	if p.session != nil {
		p.session.Agent, p.session.Backend, p.session.Model = p.Agent, p.backend.Name, p.backend.Model
	}
	// The backend's own limit comes first, so that waiting for it blocks no other backend.
	p.queues = []limit{{p.backend.Name, p.backend.MaxConcurrency}, {"", p.config.MaxConcurrency}}
	if p.Supplied != nil {
		p.queues = p.queues[:1] // the lender bounds its sandboxes
	}
	if p.Progress == nil {
		p.Progress = func(string) {}
	}
	return p, nil
}

func (m *Manager) planSession(ctx context.Context, p *plan) (err error) {
	name, verifyAsked := uuid.NewString(), p.Verify != ""
	p.session = &store.Session{ID: cmp.Or(p.SessionID, name), CreatedAt: store.Timestamp(time.Now())}
	if p.Resume {
		err = m.inherit(ctx, p)
	} else if p.SessionID != "" {
		err = m.checkNewID(ctx, p.SessionID)
	}
	if err != nil {
		return err
	}
	if p.sandbox.Sandbox, err = p.config.Sandbox(p.Dir, p.Mode, p.Tools); err != nil {
		return err
	}
	rules, s := p.sandbox.Policy, p.session
	if p.Profile != "" {
		if p.Instructions, err = p.config.ReadProfile(p.sandbox.Sandbox, p.Profile); err != nil {
			return err
		}
	}
	s.Label, s.Dir, s.Mode, s.Tools, s.Extensions, s.Verify, s.Instructions = p.Label, p.sandbox.Dir, string(rules.Mode), p.Tools, p.Extensions, p.Verify, p.Instructions
	s.ActiveTools = activeTools(rules, p.CanAnswer)
	switch servers := p.config.MCPServers(); {
	case verifyAsked && rules.Mode == policy.ReadOnly:
		return errors.New(`verify checks changes, and a read-only delegate makes none; use mode "staged", or leave verify out`)
	case p.Verify != "" && !slices.Contains(s.ActiveTools, "run_bash"):
		return errors.New("verify runs a command, and the tools in force leave out run_bash; leave verify out")
	case p.Extensions && len(servers) == 0:
		return errors.New("extensions are the tools under [mcp_servers] in the user's config.toml, and it has none; leave extensions out")
	case p.Extensions:
		s.ActiveTools = append(s.ActiveTools, extension.Names(servers)...)
	}
	if rules.Mode == policy.Staged {
		s.Layer = cmp.Or(s.Layer, name)
		layer, err := changes.Named(m.host.Env, s.Layer)
		p.sandbox.Layer = layer.Dir
		return err
	}
	return nil
}

// inherit fills in what a follow-up leaves out. An unknown id is an error, never a fresh context.
func (m *Manager) inherit(ctx context.Context, p *plan) (err error) {
	if *p.session, p.log, err = m.lookUp(ctx, p.SessionID); err != nil {
		return err
	}
	s := p.session
	switch {
	case p.Dir != "" && (!fsinfo.Contains(s.Dir, p.Dir) || !fsinfo.Contains(p.Dir, s.Dir)):
		return fmt.Errorf("session %s works in %s, not in %s; leave the directory out, or start a new session", s.ID, s.Dir, p.Dir)
	case s.Layer != "" && p.Mode != "" && p.Mode != s.Mode:
		return fmt.Errorf("session %s has a staged view of the project, so it stays in mode staged; leave the mode out", s.ID)
	case cmp.Or(p.Agent, s.Agent) != s.Agent, s.Agent != config.Builtin && p.Backend != "":
		return fmt.Errorf("session %s has the agent %s, whose conversation no other can take up; leave the agent and the backend out", s.ID, s.Agent)
	case p.Backend == "" || p.Backend == s.Backend:
		p.Backend, p.Model = s.Backend, cmp.Or(p.Model, s.Model)
	}
	p.Dir, p.Mode, p.Agent, p.Label = s.Dir, cmp.Or(p.Mode, s.Mode), cmp.Or(p.Agent, s.Agent), cmp.Or(p.Label, s.Label)
	p.Verify, p.Instructions, p.Extensions, p.Tools = cmp.Or(p.Verify, s.Verify), cmp.Or(p.Instructions, s.Instructions), s.Extensions, s.Tools
	return nil
}

// checkNewID allows the id of a finished session, which is then archived, unless that would put changes out of reach.
func (m *Manager) checkNewID(ctx context.Context, id string) error {
	if !validID().MatchString(id) {
		return fmt.Errorf("the id %.80q must be 1 to 64 messages, digits and . _ : -, and start with a message or digit", id)
	}
	view, err := m.View(ctx, id)
	if err != nil {
		return nil //nolint:nilerr // The id is free, or the log is broken, which fails no delegation.
	}
	if view.Last().Owner != "" {
		return fmt.Errorf("session %s is running; choose another id", id)
	}
	if layer, _ := changes.Named(m.host.Env, view.Layer); view.Layer != "" && layer.Unapplied() {
		return fmt.Errorf("session %s: %w; choose another id, or apply or discard them first", id, ErrUnapplied)
	}
	return nil
}

func activeTools(rules policy.Policy, canAnswer bool) []string {
	tools := []string{"read_file", "list_dir", "find_files", "grep", "run_bash"}
	if rules.Mode != policy.ReadOnly {
		tools = append(tools, "write_file", "edit_file")
	}
	if len(rules.Allow) > 0 {
		tools = append(tools, "fetch_content")
	}
	if canAnswer {
		tools = append(tools, "ask_caller")
	}
	return slices.DeleteFunc(tools, func(tool string) bool { return rules.Tools != nil && !slices.Contains(rules.Tools, tool) })
}
