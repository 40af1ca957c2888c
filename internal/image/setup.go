package image

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"strings"

	"github.com/paddock/paddock/internal/config"
	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/text/jsonx"
	"github.com/paddock/paddock/internal/wire"
	"github.com/paddock/paddock/policy"
)

// setupPrefix is where the project's files are in the archive that is unpacked at the root.
var setupPrefix = strings.TrimPrefix(wire.SetupDir, "/") + "/"

// setUp returns the base with image.setup run on top of it.
// Secrets, mirrors and certificates only decide how packages are fetched, so they are no part of its name.
func (r resolver) setUp(ctx context.Context, base engine.Image, p policy.Policy, inputs []file) (engine.Image, error) {
	_, identity := buildContext(inputs, p.Image.Dir, setupPrefix)
	identity = append(identity, base.ID, r.platform.arch, fmt.Sprint(p.Image.Sources), string(jsonx.Raw(p.Image.Setup)))
	if len(p.Env) > 0 {
		identity = append(identity, string(jsonx.Raw(p.Env)))
	}
	name := Name("setup", identity...)
	title := "Running image.setup: " + strings.Join(p.Image.Setup, "; ")
	return r.ensure(ctx, name, title, func(ctx context.Context, progress func(string)) error {
		run, err := r.planSetup(p)
		if err != nil {
			return err
		}
		run.progress = progress
		all, err := withSources(r.env, p, inputs)
		if err != nil {
			return err
		}
		guest, err := r.guestBinary(ctx, r.platform.arch, progress)
		if err != nil {
			return err
		}
		owner, err := r.owner()
		if err != nil {
			return err
		}
		// The guest comes first: it searches for secrets in all that is as new as itself.
		files := []file{{name: strings.TrimPrefix(wire.BuildGuest, "/"), content: guest, executable: true}}
		project, _ := buildContext(all, p.Image.Dir, setupPrefix)
		err = r.engine.Commit(ctx, engine.Commit{
			Name:    name,
			Base:    base,
			Arch:    r.platform.arch,
			Files:   archive(append(files, project...)...),
			Command: []string{wire.BuildGuest, "setup"},
			Dir:     wire.SetupDir,
			Network: r.env.Get("PADDOCK_BUILD_NETWORK"),
			Owner:   owner.ID,
			Scope:   owner.Scope,
			Work:    run.work,
		})
		if err != nil {
			return fmt.Errorf("image.setup: %w", r.platform.explain(err))
		}
		return nil
	})
}

// A setupRun is one run of image.setup.
type setupRun struct {
	request wire.Setup
	// secrets has the value of each, by its name.
	secrets map[string]string
	// hints follow the output of a command that has failed.
	hints    []string
	progress func(string)
}

// planSetup reads what the user has for the build. The policy's variables win over the user's settings.
func (r resolver) planSetup(p policy.Policy) (*setupRun, error) {
	c, err := config.Load(r.env)
	if err != nil {
		return nil, err
	}
	secrets, err := readSecrets(c, p.Image.Secrets)
	if err != nil {
		return nil, err
	}
	given := map[string]string{}
	maps.Copy(given, p.Env)
	maps.Copy(given, secrets)
	build, err := c.Build(given)
	if err != nil {
		return nil, err
	}
	maps.Copy(secrets, build.Secrets)
	run := &setupRun{secrets: secrets, hints: mirrorHints(build, r.env.Get("PADDOCK_BUILD_NETWORK"))}
	if !p.Image.Sources {
		run.hints = append(run.hints, "It has only the files in image.inputs that are not hidden")
	}
	run.request = wire.Setup{
		Marker:   rand.Text(),
		Commands: p.Image.Setup,
		Env:      map[string]string{},
		Secrets:  spellSecrets(secrets),
	}
	addAuthorities(&run.request, build.Authorities)
	addMirrors(&run.request, build.Mirrors)
	maps.Copy(run.request.Env, build.Env)
	maps.Copy(run.request.Env, given)
	return run, nil
}

// work hands the request to the guest, and follows it to the end.
func (s *setupRun) work(running engine.Container, proxies engine.Proxies) error {
	for name, value := range proxies.Env {
		if _, isSet := s.request.Env[name]; !isSet {
			s.request.Env[name] = value
		}
	}
	hider := newHider(s.request.Secrets, proxies.Hidden)
	out := setupOutput{request: s.request, hider: hider, progress: s.progress}
	_, errSend := running.Write(jsonx.Raw(s.request))
	report, errRead := out.follow(running)
	if err := errors.Join(errSend, errRead); err != nil {
		for line := range strings.Lines(running.Stderr()) {
			out.add(line)
		}
		return fmt.Errorf("its container ended early: %w%s", err, out.end())
	}
	if len(report.Leaks) > 0 {
		return leakError(report.Leaks, s.secrets, hider)
	}
	if report.Failure == "" {
		return nil
	}
	failure := text.Line(hider.Replace(report.Failure), shownLine)
	if report.Command == 0 {
		return errors.New(failure + out.end())
	}
	lines := append([]string{fmt.Sprintf("%s failed with %s: %s%s",
		out.position(report.Command), failure, out.command(report.Command), out.end())}, s.hints...)
	return errors.New(strings.Join(lines, "\n"))
}
