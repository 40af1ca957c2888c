//go:build linux

package install

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/paddock/paddock/internal/wire"
)

const (
	profileFile = "/.paddock/profile.json"
	// loginTimeout ends start-up files that wait for something.
	loginTimeout = 20 * time.Second
)

// A profile is what the start-up files of an image's shells add to the environment. It is found once, when the image is built.
type profile struct {
	// ImagePath is PATH without them, and Path with them.
	ImagePath, Path string
	Variables       map[string]string
}

// systemDirs are those that /etc/profile puts on PATH in any case.
var systemDirs = []string{
	"/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin", "/usr/local/games", "/usr/games",
}

// sessionVariables describe one shell or its terminal, and not the image's tools.
var sessionVariables = []string{
	"_", "PWD", "OLDPWD", "SHLVL", "SHELL", "HOME", "PATH", "USER", "LOGNAME", "HOSTNAME", "MAIL", "PS1", "PS2",
	"PROMPT_COMMAND", "LS_COLORS", "GPG_TTY", "SSH_AUTH_SOCK", "SSH_AGENT_PID", "TMOUT",
}

// loginEnvironment returns the variables that a user has in a terminal, or none if no shell gets that far.
// Installers write to /etc/profile.d and ~/.profile, or as nvm does to a ~/.bashrc that only an interactive shell reads.
func loginEnvironment(owner homeOwner) []string {
	const result = "/.paddock/environment"
	defer func() { _ = os.Remove(result) }()
	if errors.Join(os.WriteFile(result, nil, 0o600), os.Chmod(result, 0o666)) != nil {
		return nil
	}
	report := wire.GuestPath + " environment " + result
	for _, args := range [][]string{
		{"bash", "-lc", `exec "$BASH" -ic '` + report + `'`},
		{"bash", "-lc", report},
		{"sh", "-lc", report},
	} {
		ctx, cancel := context.WithTimeout(context.Background(), loginTimeout)
		shell := exec.CommandContext(ctx, args[0], args[1:]...)
		shell.Dir = "/"
		shell.Env = append(os.Environ(), "HOME="+owner.home)
		shell.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Credential: owner.credential}
		_ = shell.Run() // only the report counts
		cancel()
		if content, _ := os.ReadFile(result); len(content) > 0 {
			return strings.Split(string(content), "\x00")
		}
	}
	return nil
}

// add takes over what is new in the environment of a user with that home directory.
func (p *profile) add(environment []string, home string) {
	for _, entry := range environment {
		name, value, _ := strings.Cut(entry, "=")
		_, inImage := os.LookupEnv(name)
		switch {
		case name == "PATH":
			p.Path = mergePaths(p.Path, value)
		case inImage || slices.Contains(sessionVariables, name):
		case home != "/" && strings.HasPrefix(value+"/", home+"/"):
			// The sandbox's home directory has the same tools, and can be written.
			p.Variables[name] = wire.HomeDir + strings.TrimPrefix(value, home)
		default:
			p.Variables[name] = value
		}
	}
}

// mergePaths adds the directories of a login's PATH, on the side of the system's own on which they are there.
// It keeps all that the image has, which Debian's /etc/profile drops.
func mergePaths(image, login string) string {
	own := filepath.SplitList(image)
	var before, after []string
	pastSystem := false
	for _, dir := range filepath.SplitList(login) {
		switch {
		case slices.Contains(systemDirs, dir):
			pastSystem = true
		case !filepath.IsAbs(dir) || slices.Contains(slices.Concat(before, own, after), dir):
		case pastSystem:
			after = append(after, dir)
		default:
			before = append(before, dir)
		}
	}
	return strings.Join(slices.Concat(before, own, after), ":")
}

func (p *profile) save() error {
	content, err := json.Marshal(p)
	if err != nil {
		return err
	}
	return os.WriteFile(profileFile, content, 0o644)
}

// ApplyProfile adds the image's profile to the guest's environment. What Paddock or the policy has set stays as it is.
func ApplyProfile() error {
	content, err := os.ReadFile(profileFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	var p profile
	if err := errors.Join(err, json.Unmarshal(content, &p)); err != nil {
		return err
	}
	if os.Getenv("PATH") == p.ImagePath {
		err = os.Setenv("PATH", p.Path)
	}
	for name, value := range p.Variables {
		if _, isSet := os.LookupEnv(name); !isSet {
			err = errors.Join(err, os.Setenv(name, value))
		}
	}
	return err
}
