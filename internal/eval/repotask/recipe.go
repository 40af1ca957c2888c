package repotask

import (
	"maps"
	"slices"

	"github.com/paddock/paddock/internal/project/scaffold"
	"github.com/paddock/paddock/policy"
)

// asOf returns the policy with the steps that `paddock init` would write for a checkout. Today's steps may name
// a group of dependencies, or a package manager, that the project did not have then.
// Steps that the user has written are never replaced: only init's own have been trusted as init's.
// The user has not seen the old steps, so those get no secret.
func (r *Repository) asOf(checkout string) (_ policy.Policy, found bool) {
	rules := r.project.Policy
	today, err := scaffold.StepsFor(r.setup.Host.Env, rules.Image.Dir)
	if err != nil || len(today.Setup) == 0 || !slices.Equal(today.Setup, rules.Image.Setup) {
		return rules, false
	}
	then, err := scaffold.StepsFor(r.setup.Host.Env, r.moved(rules.Image.Dir, checkout))
	if err != nil || then.Verify == "" || slices.Equal(then.Setup, today.Setup) {
		return rules, false
	}
	// A build has the network, so only the user can let it have the sources.
	if then.Sources && !rules.Image.Sources {
		return rules, false
	}
	rules.Image.Secrets = nil
	rules.Image.Setup = then.Setup
	rules.Image.Inputs = then.Inputs
	rules.Image.Caches = then.Caches
	rules.Image.Sources = then.Sources
	if rules.Verify == today.Verify {
		rules.Verify = then.Verify
	}
	rules.Env = map[string]string{}
	maps.Copy(rules.Env, then.Env)
	for name, value := range r.project.Policy.Env {
		if value != today.Env[name] {
			rules.Env[name] = value
		}
	}
	// The user's own settings can give every build a login, and have no exception for this one.
	build, err := r.setup.Settings.Build(rules.Env)
	return rules, err == nil && len(build.Secrets) == 0
}
