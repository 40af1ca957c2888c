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
	"github.com/paddock/paddock/internal/delegate/kinds"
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
	// asked is the caller's own limits, where Limits has the defaults too.
	asked  Limits
	config *config.Config
	// first makes the first try, and ladder lists who may take over.
	first  worker
	ladder []choice
	// The rest is not for a single completion. log is where the session is, if it exists already.
	session *store.Session
	sandbox box.Config
	log     *store.Store
}

// check refuses what is wrong whatever the settings are, and puts the names into their usual form.
func (r *Request) check() error {
	switch {
	case strings.TrimSpace(r.Prompt) == "":
		return errors.New("the task is empty; say what the delegate should do")
	case len(r.Prompt)+len(r.Instructions) > MaxPrompt:
		return errors.New("the task is over the limit of 2 MiB; put long material in a file, and name that")
	case len(r.Label) > maxLabel || len(r.Role) > maxLabel || len(r.Model) > maxLabel || len(r.Metadata) > maxMetadata:
		return errors.New("a label, role or model can have 200 bytes, and metadata 2 KiB; shorten it")
	}
	if r.OutputSchema != nil {
		if _, err := schema.Compile(r.OutputSchema); err != nil {
			return err
		}
	}
	effort, err := config.Effort(r.Effort)
	if err != nil {
		return err
	}
	r.Effort = effort
	return errors.Join(r.checkTries(), r.chooseAgent())
}

func (m *Manager) plan(ctx context.Context, r Request) (*plan, error) {
	if err := r.check(); err != nil {
		return nil, err
	}
	settings, err := m.host.Config()
	if err != nil {
		return nil, err
	}
	p := &plan{Request: r, asked: r.Limits, config: settings}
	if p.Progress == nil {
		p.Progress = func(string) {}
	}
	if r.Supplied != nil {
		p.sandbox = r.Supplied.Config
	} else if !r.OneShot {
		if err := m.planSession(ctx, p); err != nil {
			return nil, err
		}
	}
	if err := m.planDelegate(p); err != nil {
		return nil, err
	}
	return p, m.planTries(p)
}

func (m *Manager) planDelegate(p *plan) (err error) {
	p.Agent = cmp.Or(p.Agent, config.Builtin)
	if _, err := m.kinds.Named(p.Agent); err != nil {
		return err
	}
	if p.Address.Given() && !kinds.Remote(p.Agent) {
		return kinds.ErrNotRemote
	}
	p.Limits, err = p.asked.within(p.Defaults, p.sandbox.Policy.Limits)
	if err != nil {
		return err
	}
	p.first, err = m.planJob(p, p.job(p.firstChoice()))
	if err == nil && p.session != nil {
		p.first.takeOver(&p.session.Settings)
	}
	return err
}

func (m *Manager) planSession(ctx context.Context, p *plan) (err error) {
	name := uuid.NewString()
	verifyAsked := p.Verify != "" // before a follow-up inherits one
	p.session = &store.Session{ID: cmp.Or(p.SessionID, name), CreatedAt: store.Timestamp(time.Now())}
	if p.Resume {
		err = m.inherit(ctx, p)
	} else if p.SessionID != "" {
		err = m.checkNewID(ctx, p.SessionID)
	}
	if err != nil {
		return err
	}
	p.sandbox.Sandbox, err = p.config.Sandbox(p.Dir, p.Mode, p.Tools)
	if err != nil {
		return err
	}
	if p.Profile != "" {
		p.Instructions, err = p.config.ReadProfile(p.sandbox.Sandbox, p.Profile)
		if err != nil {
			return err
		}
	}
	p.fillSession()
	if err := p.checkSession(verifyAsked); err != nil {
		return err
	}
	if p.sandbox.Policy.Mode != policy.Staged {
		return nil
	}
	p.session.Layer = cmp.Or(p.session.Layer, name)
	layer, err := changes.Named(m.host.Env, p.session.Layer)
	p.sandbox.Layer = layer.Dir
	return err
}

// fillSession notes what a follow-up will inherit.
func (p *plan) fillSession() {
	s := p.session
	s.Label = p.Label
	s.Dir = p.sandbox.Dir
	s.Mode = string(p.sandbox.Policy.Mode)
	s.Tools = p.Tools
	s.Extensions = p.Extensions
	s.Verify = p.Verify
	s.Repairs = p.Repairs
	if p.Escalate != nil {
		s.Escalate = p.Escalate
	}
	s.Instructions = p.Instructions
	s.ActiveTools = activeTools(p.sandbox.Policy, p.CanAnswer)
}

func (p *plan) checkSession(verifyAsked bool) error {
	switch {
	case verifyAsked && p.sandbox.Policy.Mode == policy.ReadOnly:
		return errors.New(`verify checks changes, and a read-only delegate makes none; use mode "staged", or leave verify out`)
	case p.Verify != "" && !p.mayRunCommands():
		return errors.New("verify runs a command, and the tools in force leave out run_bash; leave verify out")
	case p.Extensions && len(p.config.MCPServers()) == 0:
		return errors.New("extensions are the tools under [mcp_servers] in the user's config.toml, and it has none; " +
			"leave extensions out")
	}
	return nil
}

// inherit fills in what a follow-up leaves out. An unknown id is an error, never a fresh context.
func (m *Manager) inherit(ctx context.Context, p *plan) error {
	s, log, err := m.lookUp(ctx, p.SessionID)
	if err != nil {
		return err
	}
	if err := p.checkFollowUp(s); err != nil {
		return err
	}
	p.session = &s
	p.log = log
	// A model belongs to its backend.
	if p.Backend == "" || p.Backend == s.Backend {
		p.Backend = s.Backend
		p.Model = cmp.Or(p.Model, s.Model)
	}
	p.Dir = s.Dir
	p.Agent = s.Agent
	p.Extensions = s.Extensions
	p.Tools = s.Tools
	p.Mode = cmp.Or(p.Mode, s.Mode)
	p.Label = cmp.Or(p.Label, s.Label)
	p.Verify = cmp.Or(p.Verify, s.Verify)
	p.Repairs = cmp.Or(p.Repairs, s.Repairs)
	p.Instructions = cmp.Or(p.Instructions, s.Instructions)
	return nil
}

// checkFollowUp refuses to change what a session must keep.
func (r *Request) checkFollowUp(s store.Session) error {
	otherDir := r.Dir != "" && (!fsinfo.Contains(s.Dir, r.Dir) || !fsinfo.Contains(r.Dir, s.Dir))
	otherMode := r.Mode != "" && r.Mode != s.Mode
	otherAgent := r.Agent != "" && r.Agent != s.Agent
	switch {
	case otherDir:
		return fmt.Errorf("session %s works in %s, not in %s; leave the directory out, or start a new session",
			s.ID, s.Dir, r.Dir)
	case otherMode && s.Layer != "":
		return fmt.Errorf("session %s has a staged view of the project, so it stays in mode staged; leave the mode out", s.ID)
	case otherAgent, s.Agent != config.Builtin && r.Backend != "":
		return fmt.Errorf("session %s has the agent %s, whose conversation no other can take up; "+
			"leave the agent and the backend out", s.ID, s.Agent)
	}
	return nil
}

// checkNewID allows the id of a finished session, which is then archived, unless that would put changes out of reach.
func (m *Manager) checkNewID(ctx context.Context, id string) error {
	if !validID().MatchString(id) {
		return fmt.Errorf("the id %.80q must be 1 to 64 letters, digits and . _ : -, and start with a letter or digit", id)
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
	if rules.Tools == nil {
		return tools
	}
	return slices.DeleteFunc(tools, func(tool string) bool { return !slices.Contains(rules.Tools, tool) })
}
