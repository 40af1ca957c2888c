//go:build linux

package testrun

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/paddock/paddock/internal/wire"
)

var (
	// wrapped lists the programs that get a wrapper. All but the first two only get their hook back, since a command
	// often sets PYTHONPATH or NODE_OPTIONS for them.
	wrapped = []string{"go", "cargo", "node", "python", "python3", "pytest", "coverage", "uv", "poetry", "pdm"}
	// linters open files without running them.
	linters = []string{"ruff", "flake8", "black", "isort", "mypy", "pylint", "gofmt", "golangci-lint", "staticcheck"}
)

// A wrapper stands in for one call of a program.
type wrapper struct {
	dir string
	settings
	// program is the real one's path.
	program string
	events  *json.Encoder
	// failures counts the failed tests that it has reported.
	failures int
}

// Wrap runs a program for a command that Begin has prepared dir for, and returns the exit code.
func Wrap(dir, program string, args []string) (int, error) {
	w := &wrapper{dir: dir, program: findReal(dir, program)}
	if w.program == "" {
		return 0, fmt.Errorf("%s: command not found", program)
	}
	if os.Getenv(insideRunner) != "" {
		return 0, w.become(args)
	}
	for _, variable := range hookVariables(dir) {
		name, value, _ := strings.Cut(variable, "=")
		_ = os.Setenv(name, value) // the names are valid
	}
	switch {
	case isLinter(program, args):
		defer w.pause()()
		return exitCode(w.command(args).Run())
	case program == "go" && isGoTest(args):
		return w.report(func() (int, error) { return w.goTest(args[1:]) })
	case program == "cargo" && isCargoTest(args):
		return w.report(func() (int, error) { return w.cargoTest(args) })
	}
	return 0, w.become(args)
}

func isLinter(program string, args []string) bool {
	switch {
	case program == "go":
		return len(args) > 0 && args[0] == "vet"
	case program == "cargo":
		return len(args) > 0 && (args[0] == "fmt" || args[0] == "clippy")
	case len(args) > 1 && (args[0] == "-m" || args[0] == "run"):
		return slices.Contains(linters, args[1])
	}
	return slices.Contains(linters, program)
}

// findReal returns the program that PATH has besides the wrapper, or "".
func findReal(dir, program string) string {
	for _, entry := range filepath.SplitList(os.Getenv("PATH")) {
		entry, _ = filepath.Abs(entry)
		if found, err := exec.LookPath(filepath.Join(entry, program)); err == nil && entry != filepath.Join(dir, wrappersDir) {
			return found
		}
	}
	return ""
}

// line starts the program through a shell, which unlike the kernel also runs a script that has no "#!".
func (w *wrapper) line(args []string) []string {
	return append([]string{"/bin/sh", "-c", `exec "$0" "$@"`, w.program}, args...)
}

// become replaces this process.
func (w *wrapper) become(args []string) error {
	line := w.line(args)
	return syscall.Exec(line[0], line, os.Environ())
}

func (w *wrapper) command(args []string) *exec.Cmd {
	line := w.line(args)
	command := exec.Command(line[0], line[1:]...) //nolint:noctx // It ends with the script that called the wrapper.
	command.Stdin = os.Stdin
	command.Stdout = os.Stdout
	command.Stderr = os.Stderr
	return command
}

// stream runs a command, and gives each line of its output to read. With merged, that includes its errors.
func stream(command *exec.Cmd, merged bool, read func(line string)) (int, error) {
	output, feed := io.Pipe()
	command.Stdout = feed
	if merged {
		command.Stderr = feed
	}
	// A process that a test has left behind may keep the output open.
	command.WaitDelay = time.Second
	ended := make(chan error, 1)
	go func() {
		ended <- command.Run()
		_ = feed.Close()
	}()
	lines := bufio.NewReader(output)
	for {
		line, err := lines.ReadString('\n')
		if line != "" {
			read(line)
		}
		if err != nil {
			return exitCode(<-ended)
		}
	}
}

func exitCode(err error) (int, error) {
	exit, hasRun := errors.AsType[*exec.ExitError](err)
	switch {
	case errors.Is(err, exec.ErrWaitDelay):
		return 0, nil
	case !hasRun:
		return 0, err
	case exit.Exited():
		return exit.ExitCode(), nil
	}
	return 128 + int(exit.Sys().(syscall.WaitStatus).Signal()), nil
}

// pause says that the files which are opened from now on are only looked at, until resume is called.
func (w *wrapper) pause() (resume func()) {
	file := filepath.Join(w.dir, pausesDir, fmt.Sprint(os.Getpid()))
	_ = os.WriteFile(file, nil, 0o644) // without it the files count as opened
	return func() { _ = os.Remove(file) }
}

// report calls a function that runs tests and adds their results. It returns the code with which the wrapper ends.
func (w *wrapper) report(run func() (int, error)) (int, error) {
	encoded, err := os.ReadFile(filepath.Join(w.dir, settingsFile))
	if err := errors.Join(err, json.Unmarshal(encoded, &w.settings), os.Setenv(insideRunner, "1")); err != nil {
		return 0, err
	}
	file, err := os.CreateTemp(filepath.Join(w.dir, eventsDir), "*.jsonl")
	if err != nil {
		return 0, err
	}
	defer file.Close()
	w.events = json.NewEncoder(file)
	code, err := run()
	wasKilled := code > 128
	if err != nil || code == 0 || w.failures == 0 || wasKilled {
		return code, err
	}
	return 0, w.events.Encode(wire.TestEvent{Exit: code})
}

// add reports a result. Only a failure that is on record lets the wrapper end with 0.
func (w *wrapper) add(result wire.TestResult) {
	if result.Status != wire.TestFailed {
		result.Output = ""
	}
	if w.events.Encode(wire.TestEvent{Test: &result}) == nil && result.Status == wire.TestFailed {
		w.failures++
	}
}

// relative names a file from the working directory.
func relative(root, file string) string {
	below, err := filepath.Rel(root, file)
	if err != nil {
		return file
	}
	return below
}
