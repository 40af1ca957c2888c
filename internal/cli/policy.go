package cli

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock/internal/config"
	"github.com/paddock/paddock/policy"
)

func (a *app) policy() *cobra.Command {
	show := a.onPolicy("show", "Print the policy, and where each value comes from", a.showPolicy)
	check := a.onPolicy("check", "Check that the policy is valid; trust is not needed", a.checkPolicy)

	var yes bool
	grant := a.onPolicy("trust", "Show what the project's policy widens, and allow it",
		func(p config.Proposal) error { return a.trustPolicy(p, yes) })
	grant.Flags().BoolVar(&yes, "yes", false, "do not ask")

	schema := withoutArguments("schema", "Print the JSON Schema of "+policy.FileName, func(context.Context) error {
		_, err := os.Stdout.Write(policy.Schema())
		return err
	})
	new(place).addDir(schema) // so that all commands of the group take the same flag
	return group("policy", "Show, check and trust a project's policy", show, check, grant, schema)
}

// onPolicy makes a command that works on the policy of the project at --cd, trusted or not.
func (a *app) onPolicy(name, short string, run func(config.Proposal) error) *cobra.Command {
	var where place
	command := withoutArguments(name, short, func(context.Context) error {
		settings, dir, err := a.settingsAt(where.dir)
		if err != nil {
			return err
		}
		p, err := settings.Propose(dir)
		if err != nil {
			return err
		}
		return run(p)
	})
	where.addDir(command)
	return command
}

func (a *app) showPolicy(p config.Proposal) error {
	fmt.Fprint(a.out, p.Policy.String())
	a.warnOfUntrusted(p)
	return nil
}

func (a *app) checkPolicy(p config.Proposal) error {
	fmt.Fprintln(a.out, "The policy is valid.")
	a.warnOfUntrusted(p)
	a.warnOfUnmatched(p)
	for line := range strings.Lines(p.Policy.String()) {
		if remark, isRemark := strings.CutPrefix(line, "# "); isRemark {
			a.notice(strings.TrimSpace(remark))
		}
	}
	return nil
}

func (a *app) warnOfUntrusted(p config.Proposal) {
	if p.NeedsTrust() {
		a.printNeeds(p)
		fmt.Fprintln(a.log, "Until you run `paddock policy trust`, calls here are refused.")
	}
}

// warnOfUnmatched names each entry of hide that hides nothing, which is how a typing mistake shows.
func (a *app) warnOfUnmatched(p config.Proposal) {
	root, globs, err := p.Unmatched()
	if err != nil {
		a.notice("The entries of hide were not tried: " + err.Error())
	}
	for _, glob := range globs {
		a.notice(fmt.Sprintf("hide has %q, which matches no file in %s now. "+
			"If it should, correct it: a first slash means the policy's own directory.", glob, root))
	}
}

// confirm asks a question on the terminal. No answer is a no.
func (a *app) confirm(question string) bool {
	fmt.Fprint(a.log, question+" [y/N] ")
	answer, _ := a.answers.ReadString('\n')
	return strings.HasPrefix(strings.ToLower(answer), "y")
}
