package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/paddock/paddock/internal/host/env"
	"github.com/paddock/paddock/internal/project/mask"
	"github.com/paddock/paddock/internal/project/trust"
	"github.com/paddock/paddock/internal/project/workdir"
	"github.com/paddock/paddock/policy"
)

// Policy returns the policy for a directory. The error is an *policy.UntrustedError if trusted says no.
func (c *Config) Policy(dir string, trusted func([]policy.Widening) bool) (policy.Policy, error) {
	base, err := c.basePolicy()
	if err != nil {
		return policy.Policy{}, err
	}
	p, err := policy.Load(dir, policy.Options{Base: &base, UserFile: c.path("config.toml"), Trusted: trusted})
	if p.Image.Dockerfile == "" {
		p.Image.Name = cmp.Or(p.Image.Name, c.Getenv("PADDOCK_IMAGE"))
	}
	return p, err
}

// Trusted reports whether the user has allowed just these widenings of a project's policy.
func (c *Config) Trusted(widenings []policy.Widening) bool { return trust.Granted(c.env, widenings) }

// basePolicy is the defaults with pi-delegate's variables, which [policy] overrides.
func (c *Config) basePolicy() (policy.Policy, error) {
	base := policy.Default()
	writes, err := strconv.ParseBool(cmp.Or(c.Getenv("PI_DELEGATE_ALLOW_WRITE"), "0"))
	if err != nil {
		return base, errors.New("PI_DELEGATE_ALLOW_WRITE must be 1 or 0")
	}
	if writes {
		base.MaxMode = policy.ReadWrite
		return base, nil
	}
	extra := strings.FieldsFunc(c.Getenv("PI_DELEGATE_ALLOW_TOOLS"), func(r rune) bool { return r == ',' || r == ' ' })
	if len(extra) == 0 {
		return base, nil
	}
	// As in pi-delegate, these join the tools that only read.
	widest := base
	widest.Allow = []string{"example.com"}
	widest, err = widest.Choose(policy.Staged, append(extra, "read", "ls", "find", "grep", "ask_caller"))
	if err != nil {
		return base, fmt.Errorf("PI_DELEGATE_ALLOW_TOOLS: %w", err)
	}
	base.Tools = widest.Tools
	return base, nil
}

// Proposal is a project's policy as it would be if the user trusted it, and what that would take.
type Proposal struct {
	Policy policy.Policy
	// Untrusted has the widenings of each file that is not trusted as it is.
	Untrusted [][]policy.Widening
	// Changed lists the image's inputs that a delegate has changed. Until Grant, no image is built from them.
	Changed []string
	// ChangedSources lists the other such files that image.sources covers.
	ChangedSources []string

	dir string
	env env.Env
}

// Propose reads the policy of the project at an absolute path, whether or not it is trusted.
func (c *Config) Propose(dir string) (Proposal, error) {
	p := Proposal{dir: dir, env: c.env}
	noteUntrusted := func(widenings []policy.Widening) bool {
		if !c.Trusted(widenings) {
			p.Untrusted = append(p.Untrusted, widenings)
		}
		return true
	}
	var err error
	p.Policy, err = c.Policy(dir, noteUntrusted)
	if err != nil {
		return p, err
	}
	inputs, err := mask.Inputs(c.env, p.Policy)
	if err != nil {
		return p, err
	}
	p.Changed, err = trust.Changed(c.env, inputs)
	if err != nil {
		return p, err
	}
	sources, err := mask.Sources(c.env, p.Policy)
	if err != nil {
		return p, err
	}
	sources, err = trust.Changed(c.env, sources)
	p.ChangedSources = slices.DeleteFunc(sources, func(file string) bool { return slices.Contains(p.Changed, file) })
	return p, err
}

// NeedsTrust reports whether calls in the project are refused until Grant is called.
func (p Proposal) NeedsTrust() bool { return len(p.Untrusted) > 0 }

// Earlier returns the value of each key that the user has trusted in a policy file before.
func (p Proposal) Earlier(file string) map[string]string { return trust.Earlier(p.env, file) }

// Grant records that the user allows all that the proposal lists.
func (p Proposal) Grant() error {
	err := trust.Clear(p.env, slices.Concat(p.Changed, p.ChangedSources))
	for _, widenings := range p.Untrusted {
		err = errors.Join(err, trust.Grant(p.env, widenings))
	}
	return err
}

// Unmatched returns the project's real path, and the entries of hide that match no file in it.
func (p Proposal) Unmatched() (root string, globs []string, err error) {
	root, err = workdir.Resolve(p.env, p.dir)
	if err != nil {
		return root, nil, err
	}
	globs, err = mask.Unmatched(p.env, root, p.Policy)
	return root, globs, err
}
