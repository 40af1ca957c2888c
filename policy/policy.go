// Package policy says what a delegate may do, and reads that from the user's settings and a project's .paddock.toml.
package policy

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Mode says what becomes of a delegate's writes to the working directory.
type Mode string

// The modes, from the narrowest to the widest.
const (
	// ReadOnly makes the kernel refuse them.
	ReadOnly Mode = "read-only"
	// Staged keeps them in a private layer, until they are applied.
	Staged Mode = "staged"
	// ReadWrite lets them through, except to protected paths.
	ReadWrite Mode = "read-write"
)

var modes = []Mode{ReadOnly, Staged, ReadWrite}

func (m Mode) wider(other Mode) bool { return slices.Index(modes, m) > slices.Index(modes, other) }

func (m Mode) check() error {
	if !slices.Contains(modes, m) {
		return fmt.Errorf("unknown mode %q; use read-only, staged or read-write", string(m))
	}
	return nil
}

// Policy is all that a sandbox allows. Start from Default or Load.
type Policy struct {
	// Mode is the mode in force, and MaxMode the widest that a call may ask for.
	Mode, MaxMode Mode
	// Tools names the delegate's tools. Nil is all that the mode allows.
	Tools []string
	// Hide and Protect add to the built-in lists, and Unhide and Unprotect are exceptions to those.
	Hide, Protect, Unhide, Unprotect []Pattern
	// Unmask names the files, and the keys of settings, whose values are not masked on their way to a model.
	Unmask []Pattern
	// MountRepository makes the whole repository readable from a subdirectory.
	MountRepository bool
	// Verify is the command that checks a delegate's changes.
	Verify string
	// VerifyDir is the directory of the project's file that has Verify, in which that runs. Empty is the working directory.
	VerifyDir string
	// VerifyReports holds globs, from there, for the JUnit files that the command writes.
	VerifyReports []string
	// KnownFailures names the tests that do not count for a verdict.
	KnownFailures []string
	// Install is the command that installs the project's packages in a sandbox, after their manifests have changed.
	Install string
	// InstallDir is the directory of the project's file that has Install, in which that runs. Empty is the working directory.
	InstallDir string
	Image      Image
	// Allow lists the hosts that can be reached: "example.com", "*.example.com:8443" or an address.
	Allow []string
	// Packages opens a route for downloads from the registries that the project's tools and the user's settings name.
	Packages bool
	// Registries lists the addresses of further ones.
	Registries []string
	Limits     Limits
	Env        map[string]string
	Mounts     []Mount
	// Services holds each service by its host name, in lower case.
	Services map[string]Service

	origins map[string][]string
}

// Pattern is a line in gitignore syntax.
type Pattern struct {
	// Dir is the directory at which it starts. Empty is the working directory.
	Dir  string `json:"dir,omitempty"`
	Glob string `json:"glob"`
}

// Image chooses the sandbox's image. The zero value is PADDOCK_IMAGE, else Paddock's default image.
type Image struct {
	// Name is any Linux image. It is pulled if the engine lacks it.
	Name string
	// Dockerfile is the text of one, to build instead, in the directory Context.
	Dockerfile, Context, Target string
	Args                        map[string]string
	// Platform is one such as "linux/amd64". Empty is DOCKER_DEFAULT_PLATFORM, else the engine's own.
	Platform string
	// Toolchains names further images, whose /usr/local and variables are added to that.
	Toolchains []string
	// Setup is run once, on top of that, in Dir.
	Setup []string
	// Secrets names the variables of the user's that Setup gets, and nothing else does.
	Secrets []string
	// Sources gives Setup the project's other files too, unless they are hidden or git ignores them.
	Sources bool
	// Inputs holds globs, from Dir, for the files that a build and Setup get. The image is built again when they change.
	Inputs []string
	Dir    string
	// Caches lists directories of the image that each session can write to, and no other sees.
	// A relative one is a directory that Setup made, and takes the place of the project's own.
	Caches []string

	// file names the Dockerfile or devcontainer file, with the hash of each file that was read.
	file         string
	devcontainer bool
	// features lists those of the devcontainer, which the image does not get.
	features string
}

// Mount is a further directory of the host, always read-only.
type Mount struct{ Source, Target string }

// Limits bounds what a sandbox can use.
type Limits struct {
	// Memory is in bytes, and includes the files in /tmp and the home directory.
	Memory int64
	CPUs   float64
	// Pids counts processes and threads.
	Pids int64
	// Disk bounds the staged changes and what is added to caches, in bytes.
	Disk int64
	// CommandTimeout is the longest that a command runs in the foreground.
	CommandTimeout time.Duration
	// VerifyTimeout bounds each of Paddock's own runs of Verify. A longer CommandTimeout replaces the default.
	VerifyTimeout time.Duration

	// These cap what a call may ask for. Zero is no cap.
	Timeout       time.Duration
	MaxIterations int
	MaxCostUSD    float64
}

// Default returns the built-in policy: read-only, with no network.
func Default() Policy {
	return Policy{
		Mode:    ReadOnly,
		MaxMode: Staged,
		Limits: Limits{
			Memory:         2 << 30,
			CPUs:           2,
			Pids:           512,
			Disk:           4 << 30,
			CommandTimeout: 2 * time.Minute,
			VerifyTimeout:  20 * time.Minute,
		},
	}
}

// Validate reports the first value with which no sandbox can run.
func (p Policy) Validate() error {
	if err := errors.Join(p.Mode.check(), p.MaxMode.check()); err != nil {
		return err
	}
	if p.Mode.wider(p.MaxMode) {
		return fmt.Errorf("mode %q is wider than the policy's max_mode, %q (%s); "+
			"raise max_mode in config.toml, or in .paddock.toml and trust that", p.Mode, p.MaxMode, p.origin("max_mode"))
	}
	for _, k := range keys {
		if k.check == nil {
			continue
		}
		if err := k.check(&p); err != nil {
			return fmt.Errorf("%s %w", k.name, err)
		}
	}
	return nil
}

func (p Policy) origin(key string) string {
	if len(p.origins[key]) == 0 {
		return "default"
	}
	return strings.Join(p.origins[key], ", ")
}

// String lists every key with its value and, for a policy from Load, where that came from.
func (p Policy) String() string {
	var out strings.Builder
	for _, k := range keys {
		fmt.Fprintf(&out, "%-44s # %s\n", k.name+" = "+k.show(&p), p.origin(k.name))
	}
	if p.Image.features != "" {
		fmt.Fprintf(&out, "# The image does not get the devcontainer's features, %q; "+
			"add what the tests need of them to image.toolchains or image.setup.\n", p.Image.features)
	}
	return out.String()
}
