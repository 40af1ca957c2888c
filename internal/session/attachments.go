package session

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"

	"github.com/google/uuid"

	"github.com/paddock/paddock/internal/config"
	"github.com/paddock/paddock/internal/model/picture"
	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/project/repo"
	"github.com/paddock/paddock/internal/project/secrets"
	"github.com/paddock/paddock/internal/project/workdir"
	"github.com/paddock/paddock/internal/session/attach"
	"github.com/paddock/paddock/internal/spec"
	"github.com/paddock/paddock/internal/store"
	"github.com/paddock/paddock/internal/text"
)

// planAttachments copies the request's attachments, and gives the sandbox all of the session's.
// If the request is then refused, the caller must discard p.attached.
func (p *plan) planAttachments() (err error) {
	if p.OneShot {
		return p.quoteAttachments()
	}
	hasNew := len(p.Attachments) > 0 || p.Piped != nil
	if p.session == nil || !hasNew && p.session.Attachments == "" {
		return nil
	}
	name := cmp.Or(p.session.Attachments, uuid.NewString())
	p.attached.Dir, err = attach.Dir(p.manager.host.Env, name)
	if err != nil {
		return err
	}
	for _, given := range p.Attachments {
		file, err := p.config.Shareable(p.sandbox.Sandbox, given)
		if err == nil {
			err = p.attached.AddFile(filepath.Base(given), file)
		}
		if err != nil {
			return fmt.Errorf("attachment: %w", err)
		}
	}
	if p.Piped != nil {
		if err := p.attached.AddPiped(p.Piped); err != nil {
			return err
		}
	}
	if fsinfo.Exists(p.attached.Dir) {
		p.session.Attachments = name
		p.sandbox.Attachments = p.attached.Dir
	}
	p.afterPrompt = p.attached.Describe()
	return nil
}

// quoteAttachments is for a single completion, which has no sandbox. Its texts go into the prompt.
func (p *plan) quoteAttachments() error {
	for _, given := range p.Attachments {
		file, err := p.config.Shareable(config.Sandbox{}, given)
		if err == nil && picture.HasName(file) {
			p.pictures = append(p.pictures, spec.Attachment{Source: file, Path: filepath.Base(given)})
			continue
		}
		var content string
		if err == nil {
			content, err = fsinfo.ReadText(file, int64(max(spec.MaxPrompt-len(p.Prompt)-len(p.afterPrompt), 0)))
		}
		if err != nil {
			return fmt.Errorf("attachment: %w; without a sandbox, only pictures and 2 MiB of text can be attached", err)
		}
		// A log from elsewhere is most likely of the project that the caller works in.
		workDir, _ := os.Getwd()
		for _, dir := range []string{filepath.Dir(file), workDir} {
			content = p.maskerFor(dir).Mask(content, given)
		}
		p.afterPrompt += "\n\nThe attached file " + text.Line(filepath.Base(given), 200) + ":\n" + content
	}
	return nil
}

// maskerFor returns one that knows the secret values of the project that a directory is in, if it is in one.
func (p *plan) maskerFor(dir string) *secrets.Masker {
	project := secrets.Project{Env: p.manager.host.Env, Masked: p.masked.Add}
	if repository, found := repo.Find(dir); found {
		dir = repository.Root
	}
	if _, err := workdir.Resolve(project.Env, dir); err != nil {
		return secrets.New(project)
	}
	project.Dir = dir
	project.Policy, _ = p.config.Policy(dir, p.config.Trusted) // without one, the built-in rules hold
	return secrets.For(project)
}

func (m *Manager) forgetAttachments(session store.Session) error {
	if session.Attachments == "" {
		return nil
	}
	dir, err := attach.Dir(m.host.Env, session.Attachments)
	if err != nil {
		return err
	}
	return os.RemoveAll(dir)
}
