package cli

import (
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/paddock/paddock/internal/box"
	"github.com/paddock/paddock/internal/config"
	"github.com/paddock/paddock/internal/session"
	"github.com/paddock/paddock/internal/spec"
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

// parseSince reads an age such as 7d, 2w or 36h, or a date, which starts at local midnight.
func parseSince(value string, now time.Time) (time.Time, error) {
	value = strings.ToUpper(strings.TrimSpace(value))
	for _, layout := range []string{time.DateOnly, time.RFC3339} {
		if date, err := time.ParseInLocation(layout, value, time.Local); err == nil {
			return date, nil
		}
	}
	for unit, days := range map[string]int{"D": 1, "W": 7} {
		number, hasUnit := strings.CutSuffix(value, unit)
		if count, err := strconv.ParseUint(number, 10, 16); hasUnit && err == nil {
			return now.AddDate(0, 0, -days*int(count)), nil
		}
	}
	age, err := time.ParseDuration(strings.ToLower(value))
	if err != nil || age < 0 {
		return time.Time{}, errors.New("give an age such as 7d, 2w or 12h, or a date such as 2026-01-31")
	}
	return now.Add(-age), nil
}

// addSince adds --since, which leaves the time as it is unless it is given.
func addSince(command *cobra.Command, since *time.Time, what string) {
	addTime(command, "since", since, "only the "+what+" since this `time`: an age such as 7d, or a date")
}

func addTime(command *cobra.Command, name string, into *time.Time, help string) {
	command.Flags().Func(name, help, func(value string) (err error) {
		*into, err = parseSince(value, time.Now())
		return err
	})
}

// tryFlags holds the flags that say how hard a delegation tries.
type tryFlags struct {
	repairs, attempts int
	escalate          []string
	set               *pflag.FlagSet
}

func (f *tryFlags) addTo(command *cobra.Command, defaultRepairs int) {
	f.set = command.Flags()
	f.set.IntVar(&f.repairs, "repairs", defaultRepairs, "how often the delegate is sent back when verify fails")
	f.set.StringSliceVar(&f.escalate, "escalate", nil, "the `backends` that take over from one that fails, in order")
	f.set.IntVar(&f.attempts, "attempts", 1, "independent tries, of which the best is kept")
}

// fill sets only what the user gave, so that a follow-up inherits the rest.
func (f *tryFlags) fill(request *session.Request) error {
	if f.attempts < 1 {
		return fmt.Errorf("--attempts must be from 1 to %d, not %d", spec.MaxAttempts, f.attempts)
	}
	request.Attempts = f.attempts
	if f.set.Changed("repairs") {
		request.Repairs = &f.repairs
	}
	if f.set.Changed("escalate") {
		request.Escalate = append([]string{}, f.escalate...)
	}
	return nil
}
