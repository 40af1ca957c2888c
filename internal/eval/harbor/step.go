package harbor

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/eval/compose"
	"github.com/paddock/paddock/internal/eval/task"
	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/spec"
	"github.com/paddock/paddock/internal/text"
)

// A step is one instruction and its check, with all that it takes over from its task.
type step struct {
	stepEntry
	// dir has its instruction, tests and solution.
	dir    string
	prompt string
	// tests lists the directories that make up /tests. Of two files with one name, the later counts.
	tests []string
	// separate is nil if the verifier runs in the agent's container.
	separate *container
}

// canary matches the markers at the top of an instruction, which are not for the agent.
var canary = text.Pattern(`(?i)\A(?:[ \t]*(?:<!--.*canary.*-->|#.*canary.*)\s*\n)+`)

func (t *harborTask) loadSteps() error {
	if len(t.Steps) == 0 {
		return t.addStep(stepEntry{}, t.dir)
	}
	for _, entry := range t.Steps {
		taken := slices.ContainsFunc(t.steps, func(s *step) bool { return s.Name == entry.Name })
		if taken || !filepath.IsLocal(entry.Name) || filepath.Base(entry.Name) != entry.Name {
			return fmt.Errorf("a step's name is %q; give each that of its own folder in steps", entry.Name)
		}
		if err := t.addStep(entry, filepath.Join(t.dir, "steps", entry.Name)); err != nil {
			return fmt.Errorf("step %s: %w", entry.Name, err)
		}
	}
	return nil
}

func (t *harborTask) addStep(entry stepEntry, dir string) error {
	prompt, err := fsinfo.ReadText(filepath.Join(dir, "instruction.md"), spec.MaxPrompt)
	if err != nil {
		return err
	}
	s := &step{stepEntry: t.filledIn(entry), dir: dir, prompt: canary().ReplaceAllString(prompt, "")}
	for _, tests := range slices.Compact([]string{filepath.Join(t.dir, "tests"), filepath.Join(dir, "tests")}) {
		if fsinfo.Exists(tests) {
			s.tests = append(s.tests, tests)
		}
	}
	switch cmp.Or(entry.Verifier.mode(), t.Verifier.mode()) {
	case "", "shared":
	case "separate":
		s.separate, err = t.separateVerifier(entry.Verifier.Environment, dir)
	default:
		err = errors.New(`verifier.environment_mode must be "shared" or "separate"`)
	}
	if err != nil {
		return err
	}
	t.steps = append(t.steps, s)
	return errors.Join(s.Agent.check(), s.Verifier.check(), s.checkTests(), t.checkArtifacts(s))
}

func (v verifier) mode() string {
	if v.Mode == "" && v.Environment != nil {
		return "separate"
	}
	return v.Mode
}

func (p phase) over(base phase) phase {
	if p.NetworkMode == "" {
		p.network = base.network
	}
	p.Timeout = cmp.Or(p.Timeout, base.Timeout)
	p.User = cmp.Or(p.User, base.User)
	return p
}

// filledIn adds the task's own settings to a step's.
func (t *harborTask) filledIn(entry stepEntry) stepEntry {
	variables := map[string]string{}
	maps.Copy(variables, t.Verifier.Env)
	maps.Copy(variables, entry.Verifier.Env)
	entry.Verifier.Env = variables
	entry.Agent = entry.Agent.over(t.Agent)
	entry.Verifier.phase = entry.Verifier.over(t.Verifier.phase)
	entry.Verifier.Collect = slices.Concat(t.Verifier.Collect, entry.Verifier.Collect)
	entry.Artifacts = slices.Concat(t.Artifacts, entry.Artifacts)
	if !slices.ContainsFunc(entry.Artifacts, func(a artifact) bool { return path.Clean(a.Source) == artifactLogs }) {
		entry.Artifacts = slices.Insert(entry.Artifacts, 0, artifact{Source: artifactLogs})
	}
	return entry
}

// separateVerifier has the image that the step names or describes, or else the task's verifier's, or else the agent's.
func (t *harborTask) separateVerifier(own *environment, stepDir string) (*container, error) {
	described := *cmp.Or(own, t.Verifier.Environment, &t.Environment)
	named := []*environment{own, t.Verifier.Environment}
	dirs := []string{stepDir, t.dir}
	for i, dir := range dirs {
		tests := filepath.Join(dir, "tests")
		described.Image = cmp.Or(named[i], &environment{}).Image
		isOwnDir := i == 1 || dir != t.dir
		isDefined := isOwnDir && hasDefinition(tests)
		if described.Image == "" && !isDefined {
			continue
		}
		c, err := t.newContainer(described, tests)
		if err != nil {
			return nil, err
		}
		c.hasTests = true
		return c, nil
	}
	described.Image = t.Environment.Image
	return t.newContainer(described, t.agent.dir)
}

// hasDefinition reports whether a directory says how to make a container.
func hasDefinition(dir string) bool {
	return fsinfo.Exists(filepath.Join(dir, "Dockerfile")) || fsinfo.Exists(filepath.Join(dir, compose.FileName))
}

func (s *step) checkTests() error {
	for _, dir := range slices.Backward(s.tests) {
		if script := filepath.Join(dir, "test.sh"); fsinfo.Exists(script) {
			return checkScript(script)
		}
	}
	if s.separate != nil && s.separate.hasTests {
		return nil
	}
	return errors.New("it has no tests/test.sh")
}

// checkScript refuses one that a shell cannot run.
func checkScript(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	line, _ := bufio.NewReader(io.LimitReader(file, 1<<10)).ReadString('\n') // or its start
	if strings.Contains(line, "\r\n") || strings.HasPrefix(line, "\uFEFF") {
		return fmt.Errorf("%s has Windows line endings or a byte order mark, which a shell cannot run; "+
			"save it as plain UTF-8 with LF", path)
	}
	return nil
}

// checkArtifacts also cleans their paths.
func (t *harborTask) checkArtifacts(s *step) error {
	var services []string
	for i, a := range s.Artifacts {
		source := path.Clean(a.Source)
		if source == "/" || strings.HasPrefix(source, "..") {
			return fmt.Errorf("the artifact %q must be a path below /", a.Source)
		}
		s.Artifacts[i].Source = source
		services = append(services, a.Service)
	}
	for _, h := range s.Verifier.Collect {
		services = append(services, h.Service)
	}
	for _, name := range services {
		if otherService(name) != "" && !t.agent.hasService(name) {
			return fmt.Errorf("an artifact or a hook names the service %q, which %s does not have", name, compose.FileName)
		}
	}
	return nil
}

// answer matches the names of files in tests that say what is checked, unlike a copy of the task's own data.
var answer = text.Pattern(`(?i)(^|/)test(\.sh|_outputs\.py|_state\.py)$|` +
	`expect|golden|answer|solution|hidden|secret|truth|reference`)

// secrets leaves out a file that the instruction names, since the agent is then meant to have it.
func (t *harborTask) secrets(s *step) (secrets []task.Secret, _ error) {
	for _, dir := range append([]string{filepath.Join(s.dir, "solution")}, s.tests...) {
		found, err := task.SecretsIn(t.dir, dir)
		if err != nil {
			return nil, err
		}
		for _, secret := range found {
			if answer().MatchString(secret.Name) && !strings.Contains(s.prompt, path.Base(secret.Name)) {
				secrets = append(secrets, secret)
			}
		}
	}
	return secrets, nil
}
