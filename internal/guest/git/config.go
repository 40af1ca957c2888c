//go:build linux

// Package git sets up git inside a sandbox: an identity, the settings that hide secret files, and a stand-in for Git LFS.
package git

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/paddock/paddock/internal/guest/filetools"
	"github.com/paddock/paddock/internal/wire"
)

const gitConfig = `[user]
	name = Paddock delegate
	email = delegate@paddock.invalid
[safe]
	directory = *
[gc]
	auto = 0
[sparse]
	expectFilesOutsideOfPatterns = true
`

// overrideGitSetting sets NAME=value for all later commands. Only a variable outranks a repository's own settings.
func overrideGitSetting(setting string) error {
	return os.Setenv("GIT_CONFIG_PARAMETERS", strings.TrimSpace(os.Getenv("GIT_CONFIG_PARAMETERS")+" '"+setting+"'"))
}

// Configure writes the user's git configuration, and sets the variables of all later commands.
func Configure(settings wire.GitSettings) error {
	if settings.LFS {
		if err := useOwnLFSFilter(); err != nil {
			return err
		}
	}
	hiding, err := configureHiding(settings)
	if err != nil {
		return err
	}
	files := map[string]string{
		".gitconfig":             gitConfig + settings.Config + hiding,
		".config/git/ignore":     settings.Ignore,
		".config/git/attributes": settings.Attributes,
	}
	for name, content := range files {
		if content == "" {
			continue
		}
		if err := filetools.WriteWithParents(filepath.Join(wire.HomeDir, name), content); err != nil {
			return err
		}
	}
	return nil
}
