//go:build linux

// Package packages asks an image's package managers where they download, and readies them for the host's route there.
package packages

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/guest/filetools"
	"github.com/paddock/paddock/internal/guest/setup"
	"github.com/paddock/paddock/internal/wire"
)

const (
	// answersFile has a line of "KIND URL" for each registry. It is part of the image, so no delegate can change it.
	answersFile = "/.paddock/registries"
	askTimeout  = 3 * time.Minute

	rootsFile     = wire.HomeDir + "/.paddock-roots.pem"
	javaRootsFile = wire.HomeDir + "/.paddock-roots.jks"
)

//go:embed ask.sh
var askScript string

// AskTools saves what the tools say, while the image is built. A tool that is missing or fails names no registry.
func AskTools() error {
	dir, err := os.MkdirTemp("", "ask")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	ctx, cancel := context.WithTimeout(context.Background(), askTimeout)
	defer cancel()
	ask := exec.CommandContext(ctx, "sh", "-c", askScript)
	ask.Dir = dir
	ask.WaitDelay = time.Second
	answers, _ := ask.Output()
	return os.WriteFile(answersFile, answers, 0o644)
}

// Prepare writes the tools' settings and the authorities into the home directory.
func Prepare(request wire.Packages) (wire.Reply, error) {
	roots, javaRoots := setup.JoinRoots([]byte(request.Authorities), setup.Bundles())
	err := errors.Join(os.WriteFile(rootsFile, roots, 0o644), os.WriteFile(javaRootsFile, javaRoots, 0o644))
	for _, file := range request.Files {
		addSettings(file)
	}
	var tools wire.PackageTools
	for _, name := range wire.RootsVariables {
		tools.Env = append(tools.Env, name+"="+rootsFile)
	}
	javaOptions := "-Djavax.net.ssl.trustStore=" + javaRootsFile + " " + os.Getenv("JAVA_TOOL_OPTIONS")
	tools.Env = append(tools.Env, "JAVA_TOOL_OPTIONS="+strings.TrimSpace(javaOptions))
	answers, _ := os.ReadFile(answersFile) // an image that was never asked names none
	for line := range strings.Lines(string(answers)) {
		if words := strings.Fields(line); len(words) == 2 {
			tools.Registries = append(tools.Registries, wire.Registry{Kind: wire.RegistryKind(words[0]), URL: words[1]})
		}
	}
	encoded, errEncode := json.Marshal(tools)
	return wire.Reply{Text: string(encoded)}, errors.Join(err, errEncode)
}

// addSettings lets the image's own settings win. Where a tool's directory cannot be written, it can install nothing anyway.
func addSettings(file wire.TemporaryFile) {
	cargoHome := cmp.Or(os.Getenv("CARGO_HOME"), ".cargo")
	path := strings.Replace(file.Path, "$CARGO_HOME", cargoHome, 1)
	if !filepath.IsAbs(path) {
		path = filepath.Join(wire.HomeDir, path)
	}
	existing, err := os.ReadFile(path)
	if err != nil || file.Merge {
		_ = filetools.WriteWithParents(path, file.Content+string(existing))
	}
}
