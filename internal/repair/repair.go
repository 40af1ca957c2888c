// Package repair has a model mend a policy with which a project's tests do not pass, and checks what the mended one is worth.
// The model only reads, in a sandbox. Its answer is a proposal, of which nothing runs until the user trusts it.
package repair

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/paddock/paddock/internal/box"
	"github.com/paddock/paddock/internal/project/secrets"
	"github.com/paddock/paddock/internal/session"
	"github.com/paddock/paddock/internal/session/ending"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/text/jsonx"
	"github.com/paddock/paddock/policy"
)

// A Job is one policy to mend.
type Job struct {
	Manager *session.Manager
	// Request has the caller's choice of a model, and where its progress goes.
	Request session.Request
	// Sandbox is the project's. If its image cannot be built, the model reads the project in the default one.
	Sandbox  box.Config
	HasImage bool
	// Content is the text of the policy, and Failure says how it has failed.
	Content, Failure string
}

// A Proposal is the model's answer.
type Proposal struct {
	// Content is the whole new file.
	Content string `json:"policy"`
	Reason  string `json:"reason"`
}

const answerSchema = `{"type": "object", "required": ["policy", "reason"], "properties": {
	"policy": {"type": "string", "description": "The whole new text of .paddock.toml"},
	"reason": {"type": "string", "description": "The cause of the failure, in a sentence or two"}}}`

const task = `This project's tests must pass in a sandbox that its policy, .paddock.toml, describes. They do not.
Find the cause. Read how the project tests itself: its CI workflows, Makefile, sample settings and README.
You cannot change any file. Answer with the whole mended policy, changing as little as you can.

What you can set:
- verify: the shell command that runs the tests, with no network. Steps such as a build or a migration come first in it.
  It must run the project's real tests, and fail if the code is broken.
- install: the command that installs the dependencies again after a manifest has changed.
- known_failures: names of the few tests that cannot pass in a sandbox. verify_reports: globs of JUnit files.
- [image] name: a Linux image. toolchains: further images whose tools are added. setup: commands that run once as root,
  with the network. inputs: the files that setup needs. sources = true gives it all. caches: directories that stay writable.
- [env]: variables. Make up any key or password. The user's .env is hidden.
- [services.NAME] image, port, env, ready, command: a server such as a database, reached as NAME:port and on localhost.
- [limits] memory, cpus, pids, disk, command_timeout, verify_timeout.
Leave every other key as it is.

The policy:
%s

The failure:
%s`

const (
	maxFailure = 12 << 10
	// tries lets the model correct a policy that Paddock refuses.
	tries = 2
)

// Propose asks the model. What it returns is a valid policy, and differs only in how the tests are run.
func (j Job) Propose(ctx context.Context) (proposal Proposal, err error) {
	masker := secrets.For(secrets.Project{Env: j.Manager.Host().Env, Dir: j.Sandbox.Dir, Policy: j.Sandbox.Policy})
	prompt := masker.Mask(fmt.Sprintf(task, j.Content, text.Ends(j.Failure, maxFailure)), "the policy")
	objection := ""
	for range tries {
		proposal, err = j.ask(ctx, prompt+objection)
		if err != nil {
			return proposal, err
		}
		err = check(j.Sandbox.Dir, j.Content, proposal.Content)
		if err == nil {
			return proposal, nil
		}
		objection = fmt.Sprintf("\n\nAn earlier answer was refused, since %v:\n%s", err, proposal.Content)
	}
	return proposal, fmt.Errorf("the model's policy was refused, since %w", err)
}

func (j Job) ask(ctx context.Context, prompt string) (Proposal, error) {
	request := j.Request
	request.Tool = "init"
	request.Prompt = prompt
	request.OutputSchema = json.RawMessage(answerSchema)
	trial := session.Trial{Sandbox: j.Sandbox}
	trial.Sandbox.Policy.Mode = policy.ReadOnly
	// Either may be what does not start.
	trial.Sandbox.Policy.Services = nil
	if !j.HasImage {
		trial.Sandbox.Policy.Image = policy.Image{}
	}
	outcome, err := j.Manager.RunTrial(ctx, request, trial)
	if err != nil {
		return Proposal{}, err
	}
	if outcome.Ending != ending.Success {
		// The schema is not the user's.
		reason := strings.Replace(outcome.Error, "simplify the schema, or ", "", 1)
		return Proposal{}, fmt.Errorf("the model gave no policy: %s", reason)
	}
	proposal, err := jsonx.Lenient[Proposal](outcome.Structured)
	proposal.Content = strings.TrimSpace(text.Unfenced(proposal.Content)) + "\n"
	return proposal, err
}

// mendable lists the keys that a model may change. The others say what a delegate may see and reach.
var mendable = strings.Fields(`verify verify_reports known_failures install env services
	image.name image.toolchains image.setup image.inputs image.sources image.caches image.platform
	limits.memory limits.cpus limits.pids limits.disk limits.command_timeout limits.verify_timeout`)

// check says what is wrong with a policy that is to replace the one in a directory.
func check(dir, current, proposed string) error {
	switch {
	case strings.TrimSpace(current) == strings.TrimSpace(proposed):
		return errors.New("it changes nothing")
	case secrets.NewMark(proposed, current) != "":
		return errors.New("it has a mark in place of a secret value; make a value up")
	case strings.ContainsFunc(proposed, func(r rune) bool { return r != '\n' && r != '\t' && r != '\r' && text.Steers(r) }):
		return errors.New("it has characters that a terminal would not show")
	}
	before, err := settingsOf(dir, current)
	if err != nil {
		return err
	}
	after, err := settingsOf(dir, proposed)
	if err != nil {
		return fmt.Errorf("it is not valid: %w", err)
	}
	for _, key := range mendable {
		after[key] = before[key]
	}
	for key, value := range after {
		// A model may name an image in place of a file that does not build, and never another file.
		isDropped := value == `""` && (key == "image.dockerfile" || key == "image.devcontainer")
		if value != before[key] && !isDropped {
			return fmt.Errorf("it changes %s, which only the user may", key)
		}
	}
	return nil
}

// settingsOf returns the value of each key, if a directory's policy had that content.
func settingsOf(dir, content string) (map[string]string, error) {
	options := policy.Options{Trusted: func([]policy.Widening) bool { return true }}
	options.Replaced = map[string]string{filepath.Join(dir, policy.FileName): content}
	p, err := policy.Load(dir, options)
	settings := map[string]string{}
	for line := range strings.Lines(p.String()) {
		if key, value, isKey := strings.Cut(line, " = "); isKey && !strings.HasPrefix(line, "#") {
			settings[key] = strings.TrimSpace(value[:strings.LastIndex(value, "# ")])
		}
	}
	return settings, err
}

// Keep saves a policy that is about to be replaced, and returns where.
func Keep(dir, content string) (string, error) {
	file, err := os.CreateTemp(dir, "policy-*.toml")
	if err != nil {
		return "", err
	}
	_, err = file.WriteString(content)
	return file.Name(), errors.Join(err, file.Close())
}
