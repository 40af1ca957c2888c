package box

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/box/link"
	"github.com/paddock/paddock/internal/box/workspace"
	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/project/repo"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/wire"
)

// maxGuides bounds the files that are read for one path, with those that they import.
const maxGuides = 20

var (
	// guideNames are the files of instructions for agents. Of each directory, the first that can be read counts.
	guideNames = []string{"AGENTS.override.md", "AGENTS.md", "agents.md", "CLAUDE.md", "claude.md", ".claude/CLAUDE.md"}
	// The instructions of other people's packages are not the user's.
	dependencyDirs = []string{"node_modules", "vendor", "site-packages", ".venv", "venv"}

	lineNumber = text.Pattern(`(?m)^\d+\t`)
	// imported matches "@docs/style.md", by which one such file takes in another.
	imported   = text.Pattern(`(?:^|\s)@([\w./-]+\.(?:md|mdc|txt))\b`)
	quotedCode = text.Pattern("(?s)```.*?```")
)

// Guidance returns the instructions for agents that govern the working directory, or "" if there are none:
// its own, and those above it in its repository.
func (s *Sandbox) Guidance(ctx context.Context) (string, error) {
	guides, err := s.guidesBetween(ctx, s.guidesRoot(), s.config.Dir)
	return strings.Join(guides, "\n\n"), err
}

// GuidanceFor returns the further instructions that govern a path below the working directory, the outermost first.
// The first line of each names its file.
func (s *Sandbox) GuidanceFor(ctx context.Context, path string) ([]string, error) {
	below := filepath.Clean(filepath.FromSlash(strings.TrimPrefix(path, s.Dir()+"/")))
	names := strings.Split(below, string(filepath.Separator))
	if at := slices.IndexFunc(names, func(name string) bool { return slices.Contains(dependencyDirs, name) }); at >= 0 {
		names = names[:at]
	}
	if !filepath.IsLocal(below) || below == "." || len(names) == 0 {
		return nil, nil
	}
	return s.guidesBetween(ctx, filepath.Join(s.config.Dir, names[0]), filepath.Join(s.config.Dir, filepath.Join(names...)))
}

func (s *Sandbox) guidesRoot() string {
	if repository, found := repo.Find(s.config.Dir); found {
		return repository.Root
	}
	return s.config.Dir
}

// guidesBetween reads the instructions in two directories of the host, and in each that lies between them.
func (s *Sandbox) guidesBetween(ctx context.Context, outer, inner string) ([]string, error) {
	if s.config.Scratch != nil {
		return nil, nil
	}
	dirs := []string{inner}
	for len(dirs[0]) > len(outer) {
		dirs = slices.Insert(dirs, 0, filepath.Dir(dirs[0]))
	}
	r := guideReader{Sandbox: s}
	for _, dir := range dirs {
		for _, name := range guideNames {
			if r.add(ctx, filepath.Join(dir, name)) {
				break
			}
		}
	}
	return r.guides, errors.Join(r.err, context.Cause(ctx))
}

// A guideReader collects files of instructions, each once.
type guideReader struct {
	*Sandbox
	files, guides []string
	err           error
}

// add takes a file and those that it imports, and reports whether it has that file.
func (r *guideReader) add(ctx context.Context, file string) bool {
	if slices.Contains(r.files, file) {
		return true
	}
	// Without such a file, nothing need wait for the container.
	if len(r.files) == maxGuides || !fsinfo.Exists(file) {
		return false
	}
	name, _ := filepath.Rel(r.config.Dir, file)
	content, err := r.read(ctx, name)
	if errors.Is(err, ErrUnavailable) {
		r.err = err
	}
	content = strings.TrimSpace(content)
	if err != nil || content == "" {
		return false
	}
	r.files = append(r.files, file)
	r.guides = append(r.guides, "The project's "+text.Line(filepath.ToSlash(name), 300)+" says:\n"+content)
	for _, match := range imported().FindAllStringSubmatch(quotedCode().ReplaceAllString(content, ""), -1) {
		r.add(ctx, filepath.Join(filepath.Dir(file), match[1]))
	}
	return true
}

// read takes a file of the working directory from the sandbox, so a link to a hidden file or out of the project gives nothing.
func (r *guideReader) read(ctx context.Context, name string) (string, error) {
	if !filepath.IsLocal(name) {
		return r.readOutside(ctx, filepath.Join(r.config.Dir, name))
	}
	request := wire.Request{Read: &wire.Read{Path: filepath.ToSlash(name)}}
	reply, err := r.call(ctx, wire.FileTimeout, link.Exchange{Request: request})
	r.notices.putBack(reply.note)
	page := reply.Text
	if !lineNumber().MatchString(page) || page == "1\t"+workspace.Placeholder {
		return "", err
	}
	return lineNumber().ReplaceAllString(page, ""), err
}

// readOutside takes a file that the sandbox does not have.
// It must be in the repository, and neither hidden nor outside the roots.
func (r *guideReader) readOutside(ctx context.Context, file string) (string, error) {
	target, err := filepath.EvalSymlinks(file)
	if err != nil || !fsinfo.Contains(r.guidesRoot(), target) {
		return "", err
	}
	settings, err := r.host.Config()
	if err != nil {
		return "", err
	}
	content, err := settings.ReadProfile(r.config.Sandbox, file)
	if err != nil {
		return "", err
	}
	// The masker learns the project's values as the container starts.
	if _, err := r.connect(ctx); err != nil {
		return "", err
	}
	return r.Masker().Mask(content, file), nil
}
