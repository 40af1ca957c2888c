package cli

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/paddock/paddock/internal/project/mask"
	"github.com/paddock/paddock/internal/project/scaffold"
	"github.com/paddock/paddock/internal/project/trust"
	"github.com/paddock/paddock/internal/project/workdir"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/policy"
)

// A proposal is a project's policy as it would be if trusted, and what that would take.
type proposal struct {
	policy.Policy
	// untrusted has the widenings of each file that is not trusted as it is.
	untrusted [][]policy.Widening
	// changed lists the image's inputs that a delegate has changed.
	changed []string
	dir     string
}

func (a *app) propose(dir string) (p proposal, err error) {
	settings, errConfig := a.host.Config()
	dir, errDir := filepath.Abs(dir)
	if err := errors.Join(errConfig, errDir); err != nil {
		return p, err
	}
	p.dir = dir
	p.Policy, err = settings.Policy(dir, func(widenings []policy.Widening) bool {
		if !trust.Granted(a.host.Env, widenings) {
			p.untrusted = append(p.untrusted, widenings)
		}
		return true
	})
	if err != nil {
		return p, err
	}
	inputs, err := mask.Inputs(a.host.Env, p.Policy)
	if err != nil {
		return p, err
	}
	p.changed, err = trust.Changed(a.host.Env, inputs)
	return p, err
}

func (p proposal) needsTrust() bool { return len(p.untrusted)+len(p.changed) > 0 }

func (a *app) printNeeds(p proposal) {
	for _, widenings := range p.untrusted {
		fmt.Fprintf(a.log, "%s widens the sandbox:\n", widenings[0].File)
		for _, w := range widenings {
			fmt.Fprintf(a.log, "  line %d: %s = %s\n", w.Line, w.Key, w.Value)
		}
	}
	if len(p.untrusted) > 0 && (p.Image.Dockerfile != "" || len(p.Image.Setup) > 0) {
		fmt.Fprintln(a.log, "The image's build has the network, outside the allowlist.")
	}
	for _, file := range p.changed {
		fmt.Fprintf(a.log, "A delegate changed %s, from which the image is built.\n", text.Line(file, 500))
	}
}

func (a *app) policy() *cobra.Command {
	var where place
	var yes bool
	on := func(name, short string, run func(proposal) error) *cobra.Command {
		command := &cobra.Command{Use: name, Short: short, Args: cobra.NoArgs, RunE: func(*cobra.Command, []string) error {
			p, err := a.propose(where.dir)
			if err != nil {
				return err
			}
			return run(p)
		}}
		where.addDir(command)
		return command
	}
	warn := func(p proposal) {
		if a.printNeeds(p); p.needsTrust() {
			fmt.Fprintln(a.log, "Until you run `paddock policy trust`, calls here are refused.")
		}
	}
	show := on("show", "Print the policy, and where each value comes from", func(p proposal) error {
		fmt.Fprint(a.out, p.String())
		warn(p)
		return nil
	})
	check := on("check", "Check that the policy is valid; trust is not needed", func(p proposal) error {
		fmt.Fprintln(a.out, "The policy is valid.")
		warn(p)
		a.warnOfUnmatched(p)
		return nil
	})
	grant := on("trust", "Show what the project's policy widens, and allow it", func(p proposal) error { return a.grant(p, yes) })
	grant.Flags().BoolVar(&yes, "yes", false, "do not ask")
	schema := on("schema", "Print the JSON Schema of "+policy.FileName, nil)
	schema.RunE = func(*cobra.Command, []string) error { _, err := os.Stdout.Write(policy.Schema()); return err }
	return group("policy", "Show, check and trust a project's policy", show, check, grant, schema)
}

// warnOfUnmatched names each entry of hide that hides nothing, which is how a typing mistake shows.
func (a *app) warnOfUnmatched(p proposal) {
	root, err := workdir.Resolve(a.host.Env, p.dir)
	var globs []string
	if err == nil {
		globs, err = mask.Unmatched(a.host.Env, root, p.Policy)
	}
	if err != nil {
		a.notice("The entries of hide were not tried: " + err.Error())
	}
	for _, glob := range globs {
		a.notice(fmt.Sprintf("hide has %q, which matches no file in %s now. "+
			"If it should, correct it: a first slash means the policy's own directory.", glob, root))
	}
}

func (a *app) grant(p proposal, yes bool) error {
	if !p.needsTrust() {
		fmt.Fprintln(a.out, "Nothing here needs more trust.")
		return nil
	}
	a.printNeeds(p)
	if !yes {
		if !term.IsTerminal(int(os.Stdin.Fd())) {
			return usage(errors.New("nothing was trusted: there is no terminal to ask on; pass --yes if you mean it"))
		}
		fmt.Fprint(a.log, "Allow this? [y/N] ")
		if answer, _ := bufio.NewReader(os.Stdin).ReadString('\n'); !strings.HasPrefix(strings.ToLower(answer), "y") {
			return errors.New("nothing was trusted")
		}
	}
	err := trust.Clear(a.host.Env, p.changed)
	for _, widenings := range p.untrusted {
		err = errors.Join(err, trust.Grant(a.host.Env, widenings))
	}
	if err == nil {
		fmt.Fprintln(a.out, "Trusted.")
	}
	return err
}

func (a *app) initPolicy() *cobra.Command {
	var where place
	command := &cobra.Command{
		Use:   "init",
		Short: "Write a " + policy.FileName + " with which the project's tests run offline",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			content, found := scaffold.Policy(where.dir)
			path := filepath.Join(where.dir, policy.FileName)
			file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
			if errors.Is(err, os.ErrExist) {
				return fmt.Errorf("%s exists already; edit it, or remove it to start again", path)
			} else if err != nil {
				return err
			}
			_, err = file.WriteString(content)
			if err = errors.Join(err, file.Close()); err == nil {
				fmt.Fprintf(a.out, "Wrote %s for %s.\nRead it, and then run: paddock policy trust && paddock image build\n", path, found)
			}
			return err
		},
	}
	where.addDir(command)
	return command
}
