package config

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/project/workdir"
	"github.com/paddock/paddock/policy"
)

// Sandbox is what the user's settings and a project's policy say of a sandbox.
type Sandbox struct {
	// Dir is the working directory, as an absolute path.
	Dir    string
	Policy policy.Policy
	// Workspace is "bind", "mirror", "copy", or "" for the one that suits the engine.
	Workspace string
	// Kubernetes, if set, runs the sandbox as a pod.
	Kubernetes *engine.Kubernetes
	// Runtime names one of the engine's runtimes, and SELinuxLabel is the container's label option.
	Runtime, SELinuxLabel string
}

// Sandbox describes the sandbox for a working directory, and a call that names a mode or tools, or "" and nil.
func (c *Config) Sandbox(dir, mode string, tools []string) (Sandbox, error) {
	dir, err := workdir.Resolve(c.env, dir)
	if err != nil {
		return Sandbox{}, err
	}
	if !c.InRoots(dir) {
		return Sandbox{}, fmt.Errorf("%s is outside the roots in %s (%s); name a directory inside them, or add it",
			dir, c.path("config.toml"), strings.Join(*c.settings.Roots, ", "))
	}
	p, err := c.Policy(dir, c.Trusted)
	if err == nil {
		p, err = p.Choose(policy.Mode(mode), tools)
	}
	return c.SandboxFor(dir, p), err
}

// VerifyDir returns the directory in which the policy's verify runs: that of the file which has it.
func (c *Config) VerifyDir(s Sandbox) (string, error) {
	dir := s.Policy.VerifyDir
	if dir == "" || fsinfo.Contains(s.Dir, dir) {
		return s.Dir, nil
	}
	dir, err := workdir.Resolve(c.env, dir)
	if err == nil && !c.InRoots(dir) {
		err = fmt.Errorf("%s is outside the roots in %s; add it", dir, c.path("config.toml"))
	}
	if err != nil {
		const format = "the policy's verify runs in the policy's directory: %w, or give %s a verify of its own"
		return "", fmt.Errorf(format, err, s.Dir)
	}
	return dir, nil
}

// SandboxFor describes a sandbox on the user's engine, with no check of the directory or the policy.
func (c *Config) SandboxFor(dir string, p policy.Policy) Sandbox {
	given := c.settings.Sandbox
	return Sandbox{
		Dir:          dir,
		Policy:       p,
		Workspace:    given.Workspace,
		Runtime:      given.Runtime,
		SELinuxLabel: given.SELinuxLabel,
		Kubernetes:   c.settings.cluster,
	}
}

// ProjectOrUser describes the sandbox of the project at an absolute path. If the user did not name that, and no
// sandbox may be there, as in the home directory, it describes one with the user's own policy and no Dir.
func (c *Config) ProjectOrUser(dir string, named bool) (_ Sandbox, isProject bool, _ error) {
	_, errDir := workdir.Resolve(c.env, dir)
	if named || errDir == nil && c.InRoots(dir) {
		described, err := c.Sandbox(dir, "", nil)
		return described, true, err
	}
	p, err := c.Policy(os.TempDir(), c.Trusted)
	return c.SandboxFor("", p), false, err
}

// HasRoots reports whether the user has said where working directories may be.
func (c *Config) HasRoots() bool { return c.settings.Roots != nil }

// InRoots reports whether the user lets a working directory be at this real path.
func (c *Config) InRoots(dir string) bool {
	if !c.HasRoots() {
		return true
	}
	return slices.ContainsFunc(*c.settings.Roots, func(root string) bool { return fsinfo.Contains(root, dir) })
}
