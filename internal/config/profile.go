package config

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/project/mask"
	"github.com/paddock/paddock/internal/project/workdir"
	"github.com/paddock/paddock/internal/text"
)

const maxProfile = 256 << 10

// ReadProfile returns a file for the system prompt. It goes to a model provider, so it must be
// one that a delegate could have read. A relative path starts at the working directory.
func (c *Config) ReadProfile(box Sandbox, name string) (string, error) {
	profile, err := c.readProfile(box, name)
	if err != nil {
		return "", fmt.Errorf("profile: %w", err)
	}
	return profile, nil
}

func (c *Config) readProfile(box Sandbox, name string) (string, error) {
	if !filepath.IsAbs(name) {
		name = filepath.Join(box.Dir, name)
	}
	path, err := filepath.EvalSymlinks(name)
	if err != nil {
		return "", err
	}
	dir, err := workdir.Resolve(c.env, filepath.Dir(path))
	if err != nil {
		return "", err
	}
	itsPolicy, err := c.Policy(dir, c.Trusted)
	if err != nil {
		return "", err
	}
	itsPolicy.Hide = append(itsPolicy.Hide, box.Policy.Hide...)
	rules, err := mask.RulesFor(c.env, dir, itsPolicy)
	if err != nil {
		return "", err
	}
	if !c.InRoots(dir) {
		return "", fmt.Errorf("%s is outside the roots in config.toml; move it into them", path)
	}
	slashed := strings.TrimPrefix(filepath.ToSlash(path), "/")
	looksSecret := mask.SecretName(slashed) || mask.SecretName(filepath.Base(name))
	if looksSecret || rules.Hide.Covers(filepath.Base(path), false) || strings.Contains(slashed, ".git/") {
		return "", fmt.Errorf("%s is a hidden file; name another", path)
	}
	content, err := fsinfo.ReadFile(path, maxProfile)
	if err != nil {
		return "", err
	}
	return text.Decode(content)
}
