package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/project/mask"
	"github.com/paddock/paddock/internal/project/workdir"
	"github.com/paddock/paddock/internal/text"
)

const maxProfile = 256 << 10

// ReadProfile returns a file for the system prompt, if that is Shareable.
func (c *Config) ReadProfile(box Sandbox, name string) (string, error) {
	path, err := c.Shareable(box, name)
	var content []byte
	if err == nil {
		content, err = fsinfo.ReadFile(path, maxProfile)
	}
	if err != nil {
		return "", fmt.Errorf("profile: %w", err)
	}
	profile, err := text.Decode(content)
	if err != nil {
		return "", fmt.Errorf("profile: %w", err)
	}
	return profile, nil
}

// Shareable returns the real path of a file that a caller wants a delegate to have. That goes to a model provider,
// so it must be in the roots, and be neither hidden nor among credentials. A relative path starts at the working directory.
func (c *Config) Shareable(box Sandbox, name string) (string, error) {
	name = c.expandHome(strings.TrimPrefix(name, "file://"))
	if !filepath.IsAbs(name) && box.Dir == "" {
		return "", fmt.Errorf("%q is relative; give an absolute path", name)
	}
	if !filepath.IsAbs(name) {
		name = filepath.Join(box.Dir, name)
	}
	info, err := os.Stat(name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "", fmt.Errorf("%w; check the path", err)
	case err != nil:
		return "", err
	case !info.Mode().IsRegular():
		return "", fmt.Errorf("%s is a directory, a pipe or a device; name each file, or pipe the output in", name)
	}
	path, err := filepath.EvalSymlinks(name)
	if err != nil {
		return "", err
	}
	if err := workdir.CheckFile(c.env, path); err != nil {
		return "", err
	}
	if !c.InRoots(filepath.Dir(path)) {
		return "", fmt.Errorf("%s is outside the roots in config.toml; move it into them", path)
	}
	return path, c.refuseHidden(box, path, filepath.Base(name))
}

// refuseHidden goes by the file's name, by that of a link to it, and by the policies of the call and of its own directory.
func (c *Config) refuseHidden(box Sandbox, path, linkName string) error {
	dir := filepath.Dir(path)
	itsPolicy, err := c.Policy(dir, c.Trusted)
	if err != nil {
		return err
	}
	itsPolicy.Hide = append(itsPolicy.Hide, box.Policy.Hide...)
	rules, err := mask.RulesFor(c.env, dir, itsPolicy)
	if err != nil {
		return err
	}
	slashed := strings.TrimPrefix(filepath.ToSlash(path), "/")
	looksSecret := mask.SecretName(slashed) || mask.SecretName(linkName)
	if looksSecret || rules.Hide.Covers(filepath.Base(path), false) || strings.Contains(slashed, ".git/") {
		return fmt.Errorf("%s is a hidden file; name another", path)
	}
	return nil
}
