package policy

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"
)

// document is a policy as a file has it. Which keys the file sets is known from its lines.
type document struct {
	Mode                             string
	MaxMode                          string `toml:"max_mode"`
	Tools                            []string
	Hide, Protect, Unhide, Unprotect []string
	MountRepository                  bool `toml:"mount_repository"`
	Verify                           string
	Image                            struct {
		Name, Dockerfile, Devcontainer string
		Setup, Inputs, Caches          []string
	}
	Network struct{ Allow []string }
	Limits  struct {
		Memory, Disk, Timeout string
		CPUs                  float64
		Pids                  int64
		CommandTimeout        string  `toml:"command_timeout"`
		MaxIterations         int     `toml:"max_iterations"`
		MaxCostUSD            float64 `toml:"max_cost_usd"`
	}
	Env    map[string]string
	Mounts []Mount
}

// A key is everything that is known about one setting.
type key struct {
	name, doc string
	kind      kind
	// set merges a file's value, and reports whether that takes trust. It finds in p what came before.
	set func(p *Policy, f *file) (widens bool, err error)
	// check, if there is one, refuses a value wherever it came from.
	check func(p *Policy) error
	show  func(p *Policy) string
	// adds is set if a file's value joins the earlier one, and does not replace it.
	adds bool
}

var keys = []key{
	{name: "max_mode", kind: modeKind, doc: "The widest mode that a call may ask for",
		set: func(p *Policy, f *file) (bool, error) {
			widens, err := setMode(&p.MaxMode, f.MaxMode)
			if err == nil && p.Mode.wider(p.MaxMode) {
				p.Mode = p.MaxMode
			}
			return widens, err
		}, show: func(p *Policy) string { return strconv.Quote(string(p.MaxMode)) }},
	{name: "mode", kind: modeKind, doc: "The mode of a call that names none",
		set: func(p *Policy, f *file) (bool, error) {
			widens, err := setMode(&p.Mode, f.Mode)
			if err == nil && p.Mode.wider(p.MaxMode) {
				err = fmt.Errorf("is wider than max_mode, %q; set max_mode too", p.MaxMode)
			}
			return widens, err
		}, show: func(p *Policy) string { return strconv.Quote(string(p.Mode)) }},
	{name: "tools", kind: listKind, doc: "The delegate's tools; by default all that the mode allows",
		set: func(p *Policy, f *file) (widens bool, err error) {
			before := p.Tools
			p.Tools, err = canonicalTools(f.Tools)
			return before != nil && slices.ContainsFunc(p.Tools, func(tool string) bool { return !slices.Contains(before, tool) }), err
		}, show: func(p *Policy) string {
			if p.Tools == nil {
				return list(toolNames)
			}
			return list(p.Tools)
		}},
	patterns("hide", "Files that no tool can read, besides the built-in list", false, func(p *Policy, d *document) (*[]Pattern, []string) { return &p.Hide, d.Hide }),
	patterns("protect", "Files that are never changed, besides the built-in list", false, func(p *Policy, d *document) (*[]Pattern, []string) { return &p.Protect, d.Protect }),
	patterns("unhide", "Exceptions to the built-in list of hidden files", true, func(p *Policy, d *document) (*[]Pattern, []string) { return &p.Unhide, d.Unhide }),
	patterns("unprotect", "Exceptions to the built-in list of protected files", true, func(p *Policy, d *document) (*[]Pattern, []string) { return &p.Unprotect, d.Unprotect }),
	{name: "mount_repository", kind: boolKind, doc: "From a subdirectory, make the whole repository readable",
		set: func(p *Policy, f *file) (bool, error) {
			p.MountRepository = f.MountRepository
			return f.MountRepository, nil
		},
		show: func(p *Policy) string { return strconv.FormatBool(p.MountRepository) }},
	{name: "verify", kind: stringKind, doc: "The command that Paddock runs after a delegate has changed files",
		set:  func(p *Policy, f *file) (bool, error) { p.Verify = strings.TrimSpace(f.Verify); return true, nil },
		show: func(p *Policy) string { return strconv.Quote(p.Verify) }},

	{name: "image.name", kind: stringKind, doc: "Any Linux image", set: setImageName,
		show: func(p *Policy) string { return strconv.Quote(p.Image.Name) }},
	{name: "image.dockerfile", kind: stringKind, doc: "A Dockerfile to build", set: setDockerfile, show: showImageFile(false)},
	{name: "image.devcontainer", kind: stringKind, doc: "A devcontainer.json, of which only the image or the build counts", set: setDevcontainer, show: showImageFile(true)},
	wholeList("image.setup", "Commands that run once, when the image is built", func(p *Policy, d *document) (*[]string, []string) { return &p.Image.Setup, d.Image.Setup },
		func(string) error { return nil }),
	wholeList("image.inputs", "Globs for the only files that the build and setup get", func(p *Policy, d *document) (*[]string, []string) { return &p.Image.Inputs, d.Image.Inputs },
		func(glob string) error {
			return require(doublestar.ValidatePattern(glob) && !path.IsAbs(glob) && !slices.Contains(strings.Split(glob, "/"), ".."), "has %q; give a glob below the policy's directory", glob)
		}),
	wholeList("image.caches", "Directories of the image that start warm, and that each session writes to privately", func(p *Policy, d *document) (*[]string, []string) { return &p.Image.Caches, d.Image.Caches }, checkTarget),
	wholeList("network.allow", "Hosts that can be reached through the proxy", func(p *Policy, d *document) (*[]string, []string) { return &p.Allow, d.Network.Allow },
		func(entry string) error { _, err := parseHostRule(entry); return err }),

	limit("limits.memory", "Memory, with /tmp and the home directory", sizeKind, 64<<20, false, func(l *Limits) *int64 { return &l.Memory },
		func(d *document) (int64, error) { return parseSize(d.Limits.Memory) }, showSize),
	limit("limits.cpus", "Processors", numberKind, 0.01, false, func(l *Limits) *float64 { return &l.CPUs },
		func(d *document) (float64, error) { return d.Limits.CPUs, nil }, showNumber),
	limit("limits.pids", "Processes and threads", integerKind, 64, false, func(l *Limits) *int64 { return &l.Pids },
		func(d *document) (int64, error) { return d.Limits.Pids, nil }, showNumber),
	limit("limits.disk", "Staged changes, and what is added to caches", sizeKind, 16<<20, false, func(l *Limits) *int64 { return &l.Disk },
		func(d *document) (int64, error) { return parseSize(d.Limits.Disk) }, showSize),
	limit("limits.command_timeout", "The longest that a command runs in the foreground", durationKind, time.Second, false, func(l *Limits) *time.Duration { return &l.CommandTimeout },
		func(d *document) (time.Duration, error) { return parseDuration(d.Limits.CommandTimeout) }, showDuration),
	limit("limits.timeout", "The most time that a call may ask for", durationKind, time.Second, true, func(l *Limits) *time.Duration { return &l.Timeout },
		func(d *document) (time.Duration, error) { return parseDuration(d.Limits.Timeout) }, showDuration),
	limit("limits.max_iterations", "The most turns that a call may ask for", integerKind, 1, true, func(l *Limits) *int { return &l.MaxIterations },
		func(d *document) (int, error) { return d.Limits.MaxIterations, nil }, showNumber),
	limit("limits.max_cost_usd", "The most that a call may cost", numberKind, 0.000001, true, func(l *Limits) *float64 { return &l.MaxCostUSD },
		func(d *document) (float64, error) { return d.Limits.MaxCostUSD, nil }, showNumber),

	{name: "env", kind: envKind, doc: "Variables in the sandbox and in setup", adds: true,
		set: func(p *Policy, f *file) (bool, error) {
			merged := map[string]string{}
			maps.Copy(merged, p.Env)
			maps.Copy(merged, f.Env)
			p.Env = merged
			return len(f.Env) > 0, nil
		}, check: checkEnv, show: showEnv},
	{name: "mounts", kind: mountsKind, doc: "Further directories of the host, always read-only", adds: true, set: setMounts, show: showMounts,
		check: func(p *Policy) (err error) {
			for _, m := range p.Mounts {
				err = cmp.Or(err, checkTarget(m.Target))
			}
			return err
		}},
}
