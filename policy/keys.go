package policy

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// document is a policy as a file has it. Which keys the file sets is known from its lines.
type document struct {
	Mode                             string
	MaxMode                          string `toml:"max_mode"`
	Tools                            []string
	Hide, Protect, Unhide, Unprotect []string
	Unmask                           []string
	MountRepository                  bool `toml:"mount_repository"`
	Verify                           string
	Install                          string
	VerifyReports                    []string `toml:"verify_reports"`
	KnownFailures                    []string `toml:"known_failures"`
	Image                            struct {
		Name, Dockerfile, Devcontainer string
		Platform                       string
		Setup, Inputs, Caches          []string
		Toolchains, Secrets            []string
		Sources                        bool
	}
	Network struct {
		Allow, Registries []string
		Packages          bool
	}
	Limits struct {
		Memory, Disk, Timeout string
		CPUs                  float64
		Pids                  int64
		CommandTimeout        string  `toml:"command_timeout"`
		VerifyTimeout         string  `toml:"verify_timeout"`
		MaxIterations         int     `toml:"max_iterations"`
		MaxCostUSD            float64 `toml:"max_cost_usd"`
	}
	Env      map[string]string
	Mounts   []Mount
	Services map[string]Service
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

// keys lists every setting, in the order in which a file's are merged and a policy's are shown.
var keys = slices.Concat(accessKeys, verifyKeys, imageKeys, networkKeys, limitKeys, environmentKeys, serviceKeys)

var accessKeys = []key{
	{
		name: "max_mode",
		doc:  "The widest mode that a call may ask for",
		kind: modeKind,
		set:  setMaxMode,
		show: func(p *Policy) string { return strconv.Quote(string(p.MaxMode)) },
	},
	{
		name: "mode",
		doc:  "The mode of a call that names none",
		kind: modeKind,
		set:  setMode,
		show: func(p *Policy) string { return strconv.Quote(string(p.Mode)) },
	},
	{
		name: "tools",
		doc:  "The delegate's tools; by default all that the mode allows",
		kind: listKind,
		set:  setTools,
		show: showTools,
	},
	patternList{
		name:    "hide",
		doc:     "Files that no tool can read, besides the built-in list",
		field:   func(p *Policy) *[]Pattern { return &p.Hide },
		written: func(f *file) []string { return f.Hide },
	}.key(),
	patternList{
		name:    "protect",
		doc:     "Files that are never changed, besides the built-in list",
		field:   func(p *Policy) *[]Pattern { return &p.Protect },
		written: func(f *file) []string { return f.Protect },
	}.key(),
	patternList{
		name:       "unhide",
		doc:        "Exceptions to the built-in list of hidden files",
		exceptions: true,
		field:      func(p *Policy) *[]Pattern { return &p.Unhide },
		written:    func(f *file) []string { return f.Unhide },
	}.key(),
	patternList{
		name:       "unprotect",
		doc:        "Exceptions to the built-in list of protected files",
		exceptions: true,
		field:      func(p *Policy) *[]Pattern { return &p.Unprotect },
		written:    func(f *file) []string { return f.Unprotect },
	}.key(),
	patternList{
		name:       "unmask",
		doc:        "Files, and keys of settings, whose values are not masked",
		exceptions: true,
		field:      func(p *Policy) *[]Pattern { return &p.Unmask },
		written:    func(f *file) []string { return f.Unmask },
	}.key(),
	{
		name: "mount_repository",
		doc:  "From a subdirectory, make the whole repository readable",
		kind: boolKind,
		set: func(p *Policy, f *file) (bool, error) {
			p.MountRepository = f.MountRepository
			return f.MountRepository, nil
		},
		show: func(p *Policy) string { return strconv.FormatBool(p.MountRepository) },
	},
}

var imageKeys = []key{
	{
		name: "image.name",
		doc:  "Any Linux image",
		kind: stringKind,
		set:  setImageName,
		show: func(p *Policy) string { return strconv.Quote(p.Image.Name) },
	},
	{
		name: "image.dockerfile",
		doc:  "A Dockerfile to build",
		kind: stringKind,
		set:  setDockerfile,
		show: showImageFile(false),
	},
	{
		name: "image.devcontainer",
		doc:  "A devcontainer.json, of which only the image or the build counts",
		kind: stringKind,
		set:  setDevcontainer,
		show: showImageFile(true),
	},
	{
		name: "image.platform",
		doc:  "The platform of the image, such as linux/amd64; by default the engine's own",
		kind: stringKind,
		set: func(p *Policy, f *file) (bool, error) {
			p.Image.Platform = strings.ToLower(strings.TrimSpace(f.Image.Platform))
			return true, nil
		},
		check: checkPlatform,
		show:  func(p *Policy) string { return strconv.Quote(p.Image.Platform) },
	},
	stringList{
		name:    "image.toolchains",
		doc:     "Further images, whose /usr/local and variables are added",
		field:   func(p *Policy) *[]string { return &p.Image.Toolchains },
		written: func(f *file) []string { return f.Image.Toolchains },
	}.key(),
	stringList{
		name:    "image.setup",
		doc:     "Commands that run once, when the image is built",
		field:   func(p *Policy) *[]string { return &p.Image.Setup },
		written: func(f *file) []string { return f.Image.Setup },
	}.key(),
	stringList{
		name:       "image.secrets",
		doc:        "Variables of the user's that setup gets, and nothing else does",
		field:      func(p *Policy) *[]string { return &p.Image.Secrets },
		written:    func(f *file) []string { return f.Image.Secrets },
		checkEntry: checkSecretName,
	}.key(),
	{
		name: "image.sources",
		doc:  "Give setup the project's other files too; only the inputs make the image out of date",
		kind: boolKind,
		set: func(p *Policy, f *file) (bool, error) {
			p.Image.Sources = f.Image.Sources
			p.Image.Dir = f.dir
			return true, nil
		},
		show: func(p *Policy) string { return strconv.FormatBool(p.Image.Sources) },
	},
	stringList{
		name:       "image.inputs",
		doc:        "Globs for the files that the build and setup get",
		field:      func(p *Policy) *[]string { return &p.Image.Inputs },
		written:    func(f *file) []string { return f.Image.Inputs },
		checkEntry: checkInput,
	}.key(),
	stringList{
		name:       "image.caches",
		doc:        "Directories of the image that start warm, and that each session writes to privately",
		field:      func(p *Policy) *[]string { return &p.Image.Caches },
		written:    func(f *file) []string { return f.Image.Caches },
		checkEntry: checkCache,
	}.key(),
}

var networkKeys = []key{
	stringList{
		name:       "network.allow",
		doc:        "Hosts that can be reached through the proxy",
		field:      func(p *Policy) *[]string { return &p.Allow },
		written:    func(f *file) []string { return f.Network.Allow },
		checkEntry: checkHost,
	}.key(),
	{
		name: "network.packages",
		doc:  "Allow downloads from the registries that the project's tools and the user's settings name",
		kind: boolKind,
		set: func(p *Policy, f *file) (bool, error) {
			p.Packages = f.Network.Packages
			return p.Packages, nil
		},
		show: func(p *Policy) string { return strconv.FormatBool(p.Packages) },
	},
	stringList{
		name:       "network.registries",
		doc:        "Addresses of further registries, below which network.packages allows downloads",
		field:      func(p *Policy) *[]string { return &p.Registries },
		written:    func(f *file) []string { return f.Network.Registries },
		checkEntry: checkRegistry,
	}.key(),
}

var environmentKeys = []key{
	{
		name:  "env",
		doc:   "Variables in the sandbox and in setup",
		kind:  envKind,
		adds:  true,
		set:   setEnv,
		check: func(p *Policy) error { return checkVariables(p.Env) },
		show:  func(p *Policy) string { return showVariables(p.Env) },
	},
	{
		name:  "mounts",
		doc:   "Further directories of the host, always read-only",
		kind:  mountsKind,
		adds:  true,
		set:   setMounts,
		check: checkMounts,
		show:  showMounts,
	},
}

func parseMode(value string) (Mode, error) {
	mode := Mode(strings.ToLower(strings.TrimSpace(value)))
	if err := mode.check(); err != nil {
		return "", fmt.Errorf("is an %w", err)
	}
	return mode, nil
}

// setMaxMode also narrows the mode, if that would be wider.
func setMaxMode(p *Policy, f *file) (widens bool, _ error) {
	mode, err := parseMode(f.MaxMode)
	if err != nil {
		return false, err
	}
	widens = mode.wider(p.MaxMode)
	p.MaxMode = mode
	if p.Mode.wider(mode) {
		p.Mode = mode
	}
	return widens, nil
}

func setMode(p *Policy, f *file) (widens bool, _ error) {
	mode, err := parseMode(f.Mode)
	if err != nil {
		return false, err
	}
	if mode.wider(p.MaxMode) {
		return false, fmt.Errorf("is wider than max_mode, %q; set max_mode too", p.MaxMode)
	}
	widens = mode.wider(p.Mode)
	p.Mode = mode
	return widens, nil
}
