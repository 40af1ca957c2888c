package repotask

import (
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/eval/task"
	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/wire"
)

const (
	// FileName is the usual name of a file of tasks.
	FileName = "paddock-eval.toml"
	maxFile  = 16 << 20
)

//go:embed example.toml
var example string

// WriteExample writes a file of tasks in dir, unless there is one, and returns its path.
func WriteExample(dir string) (string, error) {
	path := filepath.Join(dir, FileName)
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return "", fmt.Errorf("%w; edit that file, or remove it first", err)
	}
	_, err = file.WriteString(example)
	return path, errors.Join(err, file.Close())
}

// An Entry is a task as the file has it.
type Entry struct {
	Name   string `toml:"name"`
	Prompt string `toml:"prompt,multiline"`
	// WrittenBy names the model that wrote the prompt, if one did.
	WrittenBy string   `toml:"written_by_model,omitempty"`
	Notes     []string `toml:"notes,omitempty"`
	Revision  string   `toml:"revision"`
	Solution  string   `toml:"solution,omitempty"`
	Hidden    []string `toml:"hidden,omitempty"`
	// HiddenInline lists Rust files of which only the tests are hidden.
	HiddenInline []string `toml:"hidden_inline,omitempty"`
	Verify       string   `toml:"verify,omitempty"`
	Timeout      string   `toml:"timeout,omitempty"`

	// err is why the entry could not be read.
	err error
}

// Entries reads the file. One that is wrong has only its name, and fails as a task.
func (r *Repository) Entries() ([]Entry, error) {
	content, err := fsinfo.ReadText(r.path, maxFile)
	if err != nil {
		return nil, err
	}
	entries, err := decode(content)
	if err == nil {
		return entries, nil
	}
	headers := tasksHeader().FindAllStringIndex(content, -1)
	if len(headers) == 0 {
		return nil, fmt.Errorf("%s: %w", r.path, err)
	}
	if _, err := decode(content[:headers[0][0]]); err != nil {
		return nil, fmt.Errorf("%s: %w", r.path, err)
	}
	headers = append(headers, []int{len(content)})
	linesAbove := strings.Count(content[:headers[0][0]], "\n")
	for i := range len(headers) - 1 {
		piece := content[headers[i][0]:headers[i+1][0]]
		entries = append(entries, decodeAlone(piece, linesAbove)...)
		linesAbove += strings.Count(piece, "\n")
	}
	return entries, nil
}

var (
	tasksHeader = text.Pattern(`(?im)^[ \t]*\[\[\s*tasks\s*\]\]`)
	nameLine    = text.Pattern(`(?im)^\s*name\s*=\s*["']([^"'\n]+)["']`)
)

func decode(content string) ([]Entry, error) {
	var file struct{ Tasks []Entry }
	unknown, err := task.DecodeTOML(content, &file)
	if len(unknown) > 0 {
		err = fmt.Errorf("unknown key %s; each [[tasks]] takes name, prompt, revision, solution, "+
			"hidden, hidden_inline, verify, timeout, notes and written_by_model", unknown[0])
	}
	if err != nil {
		return nil, err
	}
	return file.Tasks, nil
}

// decodeAlone reads one task of a file that has a fault somewhere.
func decodeAlone(piece string, linesAbove int) []Entry {
	entries, err := decode(piece)
	if err == nil {
		return entries
	}
	_, err = decode(strings.Repeat("\n", linesAbove) + piece) // for the number of the line
	broken := Entry{err: err}
	if name := nameLine().FindStringSubmatch(piece); name != nil {
		broken.Name = name[1]
	}
	return []Entry{broken}
}

// Tasks returns those of the file.
func (r *Repository) Tasks() (tasks []task.Task, _ error) {
	entries, err := r.Entries()
	taken := map[string]bool{}
	for i, entry := range entries {
		name := strings.TrimSpace(entry.Name)
		t, err := r.Task(entry)
		if name == "" || taken[name] {
			name = fmt.Sprint("task ", i+1)
			err = cmp.Or(entry.err, errors.New("it needs a name that no other task has"))
		}
		taken[name] = true
		if err != nil {
			tasks = append(tasks, task.Broken{Name: name, Err: fmt.Errorf("entry %d of %s: %w", i+1, r.path, err)})
		} else {
			tasks = append(tasks, t)
		}
	}
	return tasks, err
}

// Task checks an entry, and gives it the defaults.
func (r *Repository) Task(e Entry) (*Task, error) {
	e.Name = strings.TrimSpace(e.Name)
	e.Revision = cmp.Or(strings.TrimSpace(e.Revision), "HEAD")
	e.Solution = strings.TrimSpace(e.Solution)
	e.Verify = cmp.Or(strings.TrimSpace(e.Verify), r.Verify)
	timeout, err := time.ParseDuration(cmp.Or(strings.TrimSpace(e.Timeout), "0"))
	switch {
	case e.err != nil:
		return nil, e.err
	case err != nil || timeout < 0:
		return nil, fmt.Errorf(`its timeout is %q; write it as "10m"`, e.Timeout)
	case strings.TrimSpace(e.Prompt) == "":
		return nil, errors.New("it needs a prompt")
	case e.Verify == "":
		return nil, errors.New("it needs a verify command, of its own or in the project's policy")
	case len(e.HiddenInline) > 0 && e.Solution == "":
		return nil, errors.New("hidden_inline takes tests from the solution; name that")
	}
	for _, file := range slices.Concat(e.Hidden, e.HiddenInline) {
		if !wire.Path(strings.TrimSuffix(file, "/")).Local() || strings.Contains(file, `\`) {
			return nil, errors.New("hidden paths start at the repository's root, " +
				"with / between names and no dots for a directory")
		}
	}
	return &Task{entry: e, timeout: timeout, repository: r}, nil
}
