package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock/internal/config"
	"github.com/paddock/paddock/internal/text"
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

// printNeeds lists what the user would allow by trusting the project.
func (a *app) printNeeds(p config.Proposal) {
	for _, widenings := range p.Untrusted {
		fmt.Fprintf(a.log, "%s widens the sandbox:\n", widenings[0].File)
		for _, w := range widenings {
			fmt.Fprintf(a.log, "  line %d: %s = %s\n", w.Line, w.Key, w.Value)
		}
	}
	builds := p.Policy.Image.Dockerfile != "" || len(p.Policy.Image.Setup) > 0
	if builds && len(p.Untrusted) > 0 {
		fmt.Fprintln(a.log, "The image's build has the network, outside the allowlist.")
	}
	for _, file := range p.Changed {
		fmt.Fprintf(a.log, "A delegate changed %s, from which the image is built.\n", text.Line(file, 500))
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

func (a *app) trustPolicy(p config.Proposal, yes bool) error {
	if !p.NeedsTrust() && len(p.ChangedSources) == 0 {
		fmt.Fprintln(a.out, "Nothing here needs more trust.")
		return nil
	}
	a.printNeeds(p)
	for _, file := range p.ChangedSources {
		fmt.Fprintf(a.log, "A delegate changed %s, which the image's next build gets.\n", text.Line(file, 500))
	}
	if !yes && !isTerminal(os.Stdin) {
		return usage(errors.New("nothing was trusted: there is no terminal to ask on; pass --yes if you mean it"))
	}
	if !yes && !a.confirm("Allow this?") {
		return errors.New("nothing was trusted")
	}
	return a.grant(p)
}

func (a *app) grant(p config.Proposal) error {
	if err := p.Grant(); err != nil {
		return err
	}
	fmt.Fprintln(a.out, "Trusted.")
	return nil
}

// confirm asks a question on the terminal. No answer is a no.
func (a *app) confirm(question string) bool {
	fmt.Fprint(a.log, question+" [y/N] ")
	answer, _ := bufio.NewReader(os.Stdin).ReadString('\n')
	return strings.HasPrefix(strings.ToLower(answer), "y")
}
