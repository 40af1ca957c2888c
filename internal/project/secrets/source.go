package secrets

import (
	"path"
	"path/filepath"
	"runtime"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/paddock/paddock/internal/project/mask"
	"github.com/paddock/paddock/internal/project/pattern"
	"github.com/paddock/paddock/internal/project/repo"
	"github.com/paddock/paddock/internal/text"
)

// maxSourceFile bounds a file that is searched for defaults. A larger one is data.
const maxSourceFile = 2 << 20

// An origin says where in the project a text stands. A higher one clears it of more suspicion, and 0 is nowhere.
type origin int

const (
	// newSourceFile is code that is not committed. It may have a password for a test, or a copy of a real one.
	newSourceFile origin = iota + 1
	// committedFile is also an example, such as .env.example. No other file with a secret's name is one.
	committedFile
	// exemptFile is one that the policy's unmask names.
	exemptFile
)

// sourceValues holds what looks like a secret in the files where that is none, such as a default or a test's password.
type sourceValues struct {
	mu      sync.Mutex
	origins map[string]origin
	commits repo.Commits
}

func (s *sourceValues) originOf(text string) origin { return s.origins[text] }

// note needs s.mu held.
func (s *sourceValues) note(content string, findings []finding, from origin) {
	for _, f := range findings {
		found := content[f.start:f.end]
		if s.origins[found] < from {
			s.origins[string([]byte(found))] = from // the copy lets go of the file
		}
	}
}

// readSource searches the project's files just as it would a command's output. What cannot be read stays masked.
func (m *Masker) readSource() *sourceValues {
	source := &sourceValues{origins: map[string]origin{}}
	p := m.project
	exempt := pattern.For(p.Dir, p.Policy.Unmask)
	isExempt := func(file string) bool { return exempt.Covers(file, false) }
	files, _ := mask.VisibleAnd(p.Env, p.Dir, p.Policy, isExempt)
	var workers errgroup.Group
	workers.SetLimit(min(runtime.GOMAXPROCS(0), 8))
	for _, file := range files {
		if isExempt(file) {
			workers.Go(func() error { return m.searchExempt(source, file) })
		} else if !mask.SecretName(file) || mask.ExampleName(path.Base(file)) {
			workers.Go(func() error { return m.searchSource(source, file) })
		}
	}
	_ = workers.Wait() // none fails
	if p.Staged == nil {
		return source
	}
	for file, content := range p.Staged() {
		if isCode(file) {
			source.note(content, m.find(content), newSourceFile)
		}
	}
	return source
}

// isCode is false for settings that are written as code, such as local_settings.py.
func isCode(file string) bool { return text.IsSource(file) && !mask.SettingsName(path.Base(file)) }

func (m *Masker) searchExempt(source *sourceValues, file string) error {
	content := readText(filepath.Join(m.project.Dir, file), maxSecretFile)
	findings := m.find(content)
	source.mu.Lock()
	defer source.mu.Unlock()
	source.note(content, findings, exemptFile)
	return nil
}

func (m *Masker) searchSource(source *sourceValues, file string) error {
	absolute := filepath.Join(m.project.Dir, file)
	content := readText(absolute, maxSourceFile)
	findings := m.find(content)
	if len(findings) == 0 {
		return nil
	}
	source.mu.Lock()
	defer source.mu.Unlock()
	if mask.ExampleName(path.Base(file)) && !source.commits.Has(absolute) {
		source.note(content, findings, committedFile)
		return nil
	}
	if isCode(file) {
		source.note(content, findings, newSourceFile)
	}
	// The user may have put a real password in place of the committed one.
	committed := asText(source.commits.Content(absolute))
	if committed != content {
		findings = m.find(committed)
	}
	source.note(committed, findings, committedFile)
	return nil
}
