package cli

import (
	"errors"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock/internal/box"
	"github.com/paddock/paddock/internal/config"
	"github.com/paddock/paddock/policy"
)

// place holds the flags that say where, and in which mode, a command works.
type place struct{ dir, mode string }

func (p *place) addDir(command *cobra.Command) {
	command.Flags().StringVar(&p.dir, "cd", ".", "the working directory")
	_ = command.MarkFlagDirname("cd") // fails only for an unknown flag
}

func (p *place) addMode(command *cobra.Command) {
	command.Flags().StringVar(&p.mode, "mode", "", "what becomes of writes: read-only, staged or read-write")
	modes := []string{string(policy.ReadOnly), string(policy.Staged), string(policy.ReadWrite)}
	_ = command.RegisterFlagCompletionFunc("mode", cobra.FixedCompletions(modes, cobra.ShellCompDirectiveNoFileComp))
}

// settingsAt returns the user's settings, and the value of --cd as an absolute path.
func (a *app) settingsAt(dir string) (*config.Config, string, error) {
	settings, errConfig := a.host.Config()
	absolute, errDir := filepath.Abs(dir)
	return settings, absolute, errors.Join(errConfig, errDir)
}

// sandboxAt describes the sandbox that a delegate would get there.
func (a *app) sandboxAt(p place) (box.Config, error) {
	settings, dir, err := a.settingsAt(p.dir)
	if err != nil {
		return box.Config{}, usage(err)
	}
	described, err := settings.Sandbox(dir, p.mode, nil)
	if err != nil {
		return box.Config{}, usage(err)
	}
	return box.Config{Sandbox: described, Progress: a.progress, Notify: a.notice}, nil
}

// projectOrUser describes the sandbox of the project in dir. Where no sandbox may be, such as
// in the home directory, it has the user's own policy and no Dir.
func (a *app) projectOrUser(dir string) (box.Config, error) {
	settings, absolute, err := a.settingsAt(dir)
	if err != nil {
		return box.Config{}, usage(err)
	}
	described, isProject, err := settings.ProjectOrUser(absolute, dir != ".")
	if err != nil && isProject {
		return box.Config{}, usage(err)
	}
	return box.Config{Sandbox: described, Progress: a.progress, Notify: a.notice}, err
}
