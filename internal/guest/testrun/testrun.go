//go:build linux

// Package testrun learns each test's result from a command that it does not change.
//
// A command may reach its test runner through a script, a Makefile or a package manager, so the runners are reached through
// the environment. Python loads a sitecustomize module, Node a script in NODE_OPTIONS, and Gradle an init script. Go and Cargo
// get a wrapper that comes first in PATH. Each appends wire.TestEvents to a file. Maven and Gradle leave JUnit files.
//
// A runner that is reached like this behaves differently in three ways. It goes on after a failed test. It runs only the
// selected tests, if there is a selection. And if it has reported a failure, it ends with 0, so that the rest of the command
// runs too. The command's own exit code then says whether anything else has failed.
//
// A runner that a test starts is left alone, since that test may look at its output and its exit code.
package testrun

import (
	"bufio"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/wire"
)

//go:embed hooks/*.*
var hooks embed.FS

// The parts of the directory. The hooks know these names too.
const (
	hooksDir     = "hooks"
	wrappersDir  = "bin"
	eventsDir    = "events"
	pausesDir    = "pauses"
	settingsFile = "settings.json"
	// insideRunner is set in the environment of all that a runner starts.
	insideRunner = "PADDOCK_INSIDE_TEST_RUNNER"
)

// settings is what the hooks and the wrappers are told.
type settings struct {
	// Root is the working directory, from which all files are named.
	Root string         `json:"root"`
	Only wire.Selection `json:"only"`
}

// A Run is one command that runs tests.
type Run struct {
	dir string
	settings
	reports []string
	watcher *watcher
}

// Begin prepares dir for a command that runs in root. Wrapper is the program that calls Wrap. The caller must call End.
func Begin(dir, root, wrapper string, request wire.Tests) (*Run, error) {
	r := &Run{dir: dir, settings: settings{Root: root, Only: request.Only}, reports: request.Reports}
	if err := r.writeFiles(wrapper); err != nil {
		return nil, fmt.Errorf("prepare the test runners: %w", err)
	}
	if request.Renew {
		renew(root, request.Watch)
	}
	var err error
	r.watcher, err = watch(root, request.Watch, filepath.Join(dir, pausesDir))
	if err != nil {
		return nil, fmt.Errorf("watch the changed files: %w", err)
	}
	return r, nil
}

func (r *Run) writeFiles(wrapper string) error {
	encoded, err := json.Marshal(r.settings)
	if err != nil {
		return err
	}
	err = errors.Join(
		os.RemoveAll(r.dir),
		os.CopyFS(r.dir, hooks),
		os.Mkdir(filepath.Join(r.dir, wrappersDir), 0o755),
		os.Mkdir(filepath.Join(r.dir, eventsDir), 0o755),
		os.Mkdir(filepath.Join(r.dir, pausesDir), 0o755),
		os.WriteFile(filepath.Join(r.dir, settingsFile), encoded, 0o644),
	)
	if err != nil {
		return err
	}
	// A wrapper for a program that the image lacks would make a script take that for installed.
	for _, program := range slices.Concat(wrapped, linters) {
		if !isInstalled(program) {
			continue
		}
		script := fmt.Sprintf("#!/bin/sh\nexec %s wrap %s %s \"$@\"\n", text.ShellWord(wrapper), text.ShellWord(r.dir), program)
		if err := os.WriteFile(filepath.Join(r.dir, wrappersDir, program), []byte(script), 0o755); err != nil {
			return err
		}
	}
	r.addGradleScript()
	return nil
}

// renew moves each file's time on by at least a second, which is all that Python's compiled files can tell apart.
func renew(root string, files []wire.Path) {
	for _, file := range files {
		name := filepath.Join(root, string(file))
		if info, err := os.Stat(name); err == nil {
			later := slices.MaxFunc([]time.Time{time.Now(), info.ModTime().Add(time.Second)}, time.Time.Compare)
			_ = os.Chtimes(name, later, later) // at worst the file counts as not opened
		}
	}
}

func isInstalled(program string) bool {
	_, err := exec.LookPath(program)
	return err == nil
}

// Env returns the variables that the command needs, as NAME=value.
func (r *Run) Env() []string {
	return append(hookVariables(r.dir),
		"PATH="+filepath.Join(r.dir, wrappersDir)+":"+os.Getenv("PATH"),
		"MAVEN_OPTS="+os.Getenv("MAVEN_OPTS")+r.mavenOptions(),
		// These tools would replay the output of an earlier run.
		"TURBO_FORCE=true", "NX_SKIP_NX_CACHE=true", "WIREIT_CACHE=none",
	)
}

// Script returns the command, after a step that makes Go forget its test results. A command may call Go by its path.
func Script(command string) string {
	if !isInstalled("go") {
		return command
	}
	return "go clean -testcache >/dev/null 2>&1; " + command
}

// hookVariables returns the variables through which Python and Node load their hooks.
func hookVariables(dir string) (variables []string) {
	add := func(name, separator, entry string) {
		value := os.Getenv(name)
		switch {
		case value == "":
			value = entry
		case !strings.Contains(value, entry):
			value = entry + separator + value
		}
		variables = append(variables, name+"="+value)
	}
	add("PYTHONPATH", ":", filepath.Join(dir, hooksDir))
	add("NODE_OPTIONS", " ", "--require="+filepath.Join(dir, hooksDir, "node.cjs"))
	return variables
}

// End writes all that the run has shown, as one line of JSON for each wire.TestEvent.
func (r *Run) End(to io.Writer) error {
	events := slices.Concat(r.watcher.stop(), r.junitEvents())
	names, _ := filepath.Glob(filepath.Join(r.dir, eventsDir, "*.jsonl")) // the pattern is valid
	for _, name := range names {
		events = append(events, readEvents(name)...)
	}
	out := bufio.NewWriterSize(to, 64<<10)
	encoder := json.NewEncoder(out)
	for _, event := range events {
		if err := encoder.Encode(shortened(event)); err != nil {
			return err
		}
	}
	return out.Flush()
}

// readEvents passes over a last line that is cut, as by a runner that was killed. The command has then failed anyway.
func readEvents(name string) (events []wire.TestEvent) {
	file, err := os.Open(name)
	if err != nil {
		return []wire.TestEvent{{Problem: err.Error()}}
	}
	defer file.Close()
	decoder := json.NewDecoder(file)
	for {
		var event wire.TestEvent
		err := decoder.Decode(&event)
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return events
		} else if err != nil {
			return append(events, wire.TestEvent{Problem: "a runner's report cannot be read: " + err.Error()})
		}
		events = append(events, shortened(event))
	}
}

// keptBytes is what stays of the start of a test's name or output, and again of the end.
const keptBytes = 16 << 10

// shortened cuts only between words, so that the host can still mask a secret value.
func shortened(event wire.TestEvent) wire.TestEvent {
	if event.Test == nil {
		return event
	}
	for _, field := range []*string{&event.Test.Output, &event.Test.Name, &event.Test.Key} {
		if len(*field) > 3*keptBytes {
			*field = text.HeadWords(*field, keptBytes) + "\n[…]\n" + text.TailWords(*field, keptBytes)
		}
	}
	return event
}
