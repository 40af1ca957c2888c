//go:build linux

// Package setup runs the commands of image.setup, and checks that they leave no secret in the image.
package setup

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"

	"github.com/paddock/paddock/internal/wire"
)

// Run runs image.setup, as PID 1 of the container that becomes the image.
func Run() error {
	var setup wire.Setup
	if err := json.NewDecoder(os.Stdin).Decode(&setup); err != nil {
		return err
	}
	report := func(r wire.SetupReport) {
		encoded, _ := json.Marshal(r) // strings and numbers cannot fail
		fmt.Printf("\n%s%s\n", setup.Marker, encoded)
	}
	go func() {
		last, err := performSetup(setup, report)
		last.Ended = true
		if err != nil {
			last.Failure = err.Error()
		}
		report(last)
	}()
	_, err := io.Copy(io.Discard, os.Stdin)
	return err
}

// performSetup returns the last report, which names the command if one has failed.
func performSetup(setup wire.Setup, report func(wire.SetupReport)) (wire.SetupReport, error) {
	var last wire.SetupReport
	// The guest was the first file to be added to the image, so the commands wrote only what has changed since.
	guest, err := os.Stat(wire.BuildGuest)
	if err != nil {
		return last, err
	}
	shell, err := exec.LookPath("sh")
	if err != nil {
		return last, errors.New("the image has no sh to run the commands; choose an image with a shell")
	}
	if err := keepAuthorities(setup.Authorities); err != nil {
		return last, err
	}
	variables := setupVariables(setup)
	for i, command := range setup.Commands {
		step := wire.SetupReport{Command: i + 1}
		report(step)
		if err := RefreshRoots(); err != nil {
			return last, err
		}
		run := func() error { return runSetupCommand(shell, command, variables) }
		if err := withTemporaryFiles(setup.Files, run); err != nil {
			return step, err
		}
	}
	if setup.Finish != "" {
		if err := runSetupCommand(shell, setup.Finish, variables); err != nil {
			return last, fmt.Errorf("make what a mirror sent usable offline: %w", err)
		}
	}
	if setup.MoveResult {
		if err := os.Rename(wire.SetupDir, wire.InstalledDir); err != nil {
			return last, err
		}
	}
	if err := os.RemoveAll(wire.BuildDir); err != nil {
		return last, err
	}
	last.Leaks, err = findLeaks("/", changeTime(guest), setup.Secrets)
	return last, err
}

func setupVariables(setup wire.Setup) []string {
	variables := map[string]string{}
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		variables[name] = value
	}
	for name, value := range setup.Env {
		variables[name] = value
	}
	if setup.Java != "" {
		variables["JAVA_TOOL_OPTIONS"] = strings.TrimSpace(setup.Java + " " + variables["JAVA_TOOL_OPTIONS"])
	}
	var entries []string
	for name, value := range variables {
		entries = append(entries, name+"="+value)
	}
	return entries
}

// runSetupCommand returns once the command has ended, and all that it started: a daemon could go on to write a secret.
func runSetupCommand(shell, command string, variables []string) error {
	nothing, err := os.Open(os.DevNull)
	if err != nil {
		return err
	}
	defer nothing.Close()
	if err := os.MkdirAll(wire.SetupDir, 0o755); err != nil {
		return err
	}
	pid, err := syscall.ForkExec(shell, []string{"sh", "-ec", command}, &syscall.ProcAttr{
		Dir:   wire.SetupDir,
		Env:   variables,
		Files: []uintptr{nothing.Fd(), os.Stdout.Fd(), os.Stdout.Fd()},
		Sys:   &syscall.SysProcAttr{Setsid: true},
	})
	if err != nil {
		return fmt.Errorf("start %s: %w", shell, err)
	}
	var outcome error
	for {
		var status syscall.WaitStatus
		ended, err := syscall.Wait4(-1, &status, 0, nil)
		switch {
		case errors.Is(err, syscall.ECHILD):
			return outcome
		case err != nil && !errors.Is(err, syscall.EINTR):
			return err
		case ended == pid:
			outcome = failureOf(status)
			_ = syscall.Kill(-1, syscall.SIGKILL) // fails if none is left
		}
	}
}

func failureOf(status syscall.WaitStatus) error {
	if status.Signaled() {
		return fmt.Errorf("signal %d (%s)", status.Signal(), status.Signal())
	}
	if status.ExitStatus() != 0 {
		return fmt.Errorf("exit code %d", status.ExitStatus())
	}
	return nil
}
