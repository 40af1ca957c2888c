package session

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/paddock/paddock/internal/image"
	"github.com/paddock/paddock/internal/store"
	"github.com/paddock/paddock/policy"
)

// allowedFile returns the file that lists the hosts which a person has allowed for a session, one to a line.
// Any process can add to it while another runs the session. An id can be used again, so its time of creation counts too.
func (m *Manager) allowedFile(session store.Session) (string, error) {
	dir, err := m.host.Env.StateDir("allowed")
	return filepath.Join(dir, image.Hash(session.ID, session.CreatedAt)), err
}

// allowedHosts returns them as entries of network.allow.
func (m *Manager) allowedHosts(session store.Session) []string {
	file, _ := m.allowedFile(session) // what cannot be read allows nothing
	content, _ := os.ReadFile(file)
	return strings.Fields(string(content))
}

// CheckAllow returns the session for which a host may be allowed, or says why it may not.
func (m *Manager) CheckAllow(ctx context.Context, id, host string) (store.Session, error) {
	trial := policy.Default()
	trial.Allow = []string{host}
	if trial.Validate() != nil || len(strings.Fields(host)) != 1 {
		return store.Session{}, fmt.Errorf(`%.80q is not a host; write "example.com", "*.example.com" or "example.com:8443", `+
			"with no scheme or path", host)
	}
	session, _, err := m.History.Session(ctx, id)
	if err == nil && m.Kinds.Properties(session.Agent).Remote {
		err = fmt.Errorf("session %s has a remote agent, and no sandbox", session.ID)
	}
	return session, err
}

// Allow lets a session reach a host that the policy does not list, from now on and in its follow-ups.
// The caller must have asked a person. No model may decide this.
func (m *Manager) Allow(ctx context.Context, id, host string) error {
	session, err := m.CheckAllow(ctx, id, host)
	if err != nil {
		return err
	}
	path, err := m.allowedFile(session)
	if err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = file.WriteString(strings.TrimSpace(host) + "\n")
	return err
}

// planAllowed gives a session's sandboxes the hosts that a person has allowed, and those that one allows while they run.
func (p *plan) planAllowed() {
	m := p.manager
	session := *p.session
	if p.Resume {
		p.sandbox.Policy.Allow = append(m.allowedHosts(session), p.sandbox.Policy.Allow...)
	}
	p.sandbox.AlsoAllows = func(host string, port int) bool {
		return policy.Policy{Allow: m.allowedHosts(session)}.Allows(host, port)
	}
}

func (m *Manager) forgetAllowed(session store.Session) {
	if file, err := m.allowedFile(session); err == nil {
		_ = os.Remove(file) // most sessions have none
	}
}
