// Package env is the one place that reads the process's environment: its variables, the user's home, and Paddock's
// own directories. All other packages are given an Env.
package env

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"github.com/adrg/xdg"
)

// Env is the environment in which Paddock runs. The zero value cannot be used.
type Env struct {
	lookup func(name string) (string, bool)
}

// Process returns the environment of this process. It follows later changes to the variables.
func Process() Env { return Env{lookup: os.LookupEnv} }

// With returns an environment in which one variable has another value.
func (e Env) With(name, value string) Env {
	lookup := func(asked string) (string, bool) {
		if asked == name {
			return value, true
		}
		return e.lookup(asked)
	}
	return Env{lookup: lookup}
}

// Lookup returns a variable, and whether it is set.
func (e Env) Lookup(name string) (string, bool) { return e.lookup(name) }

// Get returns a variable, or "".
func (e Env) Get(name string) string {
	value, _ := e.lookup(name)
	return value
}

// Home returns the user's home directory, or "".
func (e Env) Home() string {
	if runtime.GOOS == "windows" {
		return e.Get("USERPROFILE")
	}
	return e.Get("HOME")
}

// ConfigDir returns the directory of models.json and its siblings. It need not exist.
func (e Env) ConfigDir() (string, error) { return e.choose("PADDOCK_CONFIG_DIR", xdg.ConfigHome) }

// StateDir returns a directory inside the state directory, and makes it if needed.
func (e Env) StateDir(elem ...string) (string, error) {
	root, err := e.choose("PADDOCK_STATE_DIR", xdg.StateHome)
	if err != nil {
		return "", err
	}
	dir := filepath.Join(root, filepath.Join(elem...))
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", fmt.Errorf("state directory: %w; set PADDOCK_STATE_DIR to a writable directory", err)
	}
	return dir, nil
}

// CacheDir returns the directory of files that Paddock can make again. It need not exist.
func (Env) CacheDir() string { return filepath.Join(xdg.CacheHome, "paddock") }

// CheckoutDir has the checkouts of evaluations. It lies beside the cache, since no sandbox may see into that.
func (e Env) CheckoutDir() string { return e.CacheDir() + "-eval" }

func (e Env) choose(variable, base string) (string, error) {
	dir := e.Get(variable)
	if dir == "" {
		return filepath.Join(base, "paddock"), nil
	}
	// A relative path would let whatever repository we start in choose the endpoint.
	if !filepath.IsAbs(dir) {
		return "", fmt.Errorf("%s is %q; give an absolute path", variable, dir)
	}
	return filepath.Clean(dir), nil
}
