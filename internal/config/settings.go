package config

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/project/trust"
	"github.com/paddock/paddock/internal/project/workdir"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/text/tomlx"
	"github.com/paddock/paddock/policy"
)

// settings is config.toml.
type settings struct {
	// Roots is nil if working directories may be anywhere.
	Roots   *[]string
	Sandbox struct {
		Engine, Runtime, Staging string
		SELinuxLabel             string `toml:"selinux_label"`
	}
	Sessions   sessionSettings
	Kubernetes kubernetesSettings
	Agents     map[string]Agent
	MCPServers map[string]MCPServer `toml:"mcp_servers"`
	// Policy is package policy's to read.
	Policy map[string]any

	cluster *engine.Kubernetes
}

var settingKeys = []string{"roots", "policy", "sandbox", "sandbox.engine", "sandbox.runtime", "sandbox.staging", "sandbox.selinux_label", "mcp_servers", "agents",
	"kubernetes", "kubernetes.context", "kubernetes.namespace", "kubernetes.registry", "kubernetes.runtime_class", "kubernetes.node_selector", "kubernetes.tolerations",
	"kubernetes.pull_secrets", "kubernetes.request_share", "kubernetes.start_timeout", "kubernetes.deadline", "kubernetes.accept_unenforced_network",
	"sessions", "sessions.model", "sessions.history", "sessions.log_rows", "sessions.trace_args", "sessions.trace_result", "sessions.question_timeout", "sessions.statusline_wrap"}

func (c *Config) parseSettings(content string) (s settings, err error) {
	unknown, err := tomlx.Decode(content, &s)
	if err != nil {
		return s, err
	} else if len(unknown) > 0 {
		line, name := unknown[0].Line, unknown[0].Name
		switch table, _, _ := strings.Cut(name, "."); table {
		case "agents":
			return s, fmt.Errorf("line %d: unknown key %q; an agent takes base_url, api_key_env, model, models, version, package and allow", line, name)
		case "mcp_servers":
			return s, fmt.Errorf("line %d: unknown key %q; a server takes command, args, env, url, headers and tools", line, name)
		}
		return s, fmt.Errorf("line %d: unknown key %q; the nearest is %q, and a policy's keys go under [policy]", line, name, text.Nearest(name, settingKeys))
	}
	box := &s.Sandbox
	box.Engine, box.Staging = strings.ToLower(strings.TrimSpace(box.Engine)), strings.ToLower(strings.TrimSpace(box.Staging))
	box.Runtime, box.SELinuxLabel = strings.TrimSpace(box.Runtime), strings.TrimSpace(box.SELinuxLabel)
	switch {
	case box.Engine != "" && box.Engine != "docker" && box.Engine != "kubernetes":
		return s, fmt.Errorf(`sandbox.engine is %q; use "docker", which also serves Podman, or "kubernetes"`, box.Engine)
	case box.Staging == "auto":
		box.Staging = ""
	case box.Staging != "" && box.Staging != "overlay" && box.Staging != "copy":
		return s, fmt.Errorf(`sandbox.staging is %q; use "auto", "overlay" or "copy"`, box.Staging)
	}
	if s.Roots != nil {
		for i, root := range *s.Roots {
			if (*s.Roots)[i] = c.expandHome(strings.TrimSpace(root)); !filepath.IsAbs((*s.Roots)[i]) {
				return s, fmt.Errorf("roots has %q; give an absolute path, or one that starts with ~/", root)
			}
		}
	}
	if box.Engine == "kubernetes" {
		s.cluster, err = s.Kubernetes.parse()
	}
	return s, errors.Join(err, checkServers(s.MCPServers), c.checkAgents(s.Agents))
}

func (c *Config) expandHome(path string) string {
	if home := c.env.Home(); home != "" && (path == "~" || strings.HasPrefix(path, "~/")) {
		return filepath.Join(home, path[1:])
	}
	return path
}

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

// HasRoots reports whether the user has said where working directories may be.
func (c *Config) HasRoots() bool { return c.settings.Roots != nil }

// InRoots reports whether the user lets a working directory be at this real path.
func (c *Config) InRoots(dir string) bool {
	return c.settings.Roots == nil || slices.ContainsFunc(*c.settings.Roots, func(root string) bool { return fsinfo.Contains(root, dir) })
}

// Sandbox is what the user's settings and a project's policy say of a sandbox.
type Sandbox struct {
	// Dir is the working directory, as an absolute path.
	Dir    string
	Policy policy.Policy
	// Staging is the workspace that the user asks for: "overlay", "copy", or "" for the first that works.
	Staging string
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
		return Sandbox{}, fmt.Errorf("%s is outside the roots in %s (%s); name a directory inside them, or add it", dir, c.path("config.toml"), strings.Join(*c.settings.Roots, ", "))
	}
	p, err := c.Policy(dir, c.Trusted)
	if err == nil {
		p, err = p.Choose(policy.Mode(mode), tools)
	}
	return c.SandboxFor(dir, p), err
}

// SandboxFor describes a sandbox on the user's engine, with no check of the directory or the policy.
func (c *Config) SandboxFor(dir string, p policy.Policy) Sandbox {
	box := c.settings.Sandbox
	return Sandbox{Dir: dir, Policy: p, Staging: box.Staging, Runtime: box.Runtime, SELinuxLabel: box.SELinuxLabel, Kubernetes: c.settings.cluster}
}
