// Package dirs locates Paddock's own directories.
package dirs

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/adrg/xdg"
)

// Config returns the directory of models.json and its siblings. It need not exist.
func Config() (string, error) { return choose("PADDOCK_CONFIG_DIR", xdg.ConfigHome) }

// State returns a directory inside the state directory, and makes it if needed.
func State(elem ...string) (string, error) {
	root, err := choose("PADDOCK_STATE_DIR", xdg.StateHome)
	if err != nil {
		return "", err
	}
	dir := filepath.Join(root, filepath.Join(elem...))
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", fmt.Errorf("state directory: %w; set PADDOCK_STATE_DIR to a writable directory", err)
	}
	return dir, nil
}

// Cache returns the directory of files that Paddock can make again. It need not exist.
func Cache() string { return filepath.Join(xdg.CacheHome, "paddock") }

func choose(variable, base string) (string, error) {
	dir := os.Getenv(variable)
	if dir == "" {
		return filepath.Join(base, "paddock"), nil
	}
	// A relative path would let whatever repository we start in choose the endpoint.
	if !filepath.IsAbs(dir) {
		return "", fmt.Errorf("%s is %q; give an absolute path", variable, dir)
	}
	return filepath.Clean(dir), nil
}
