//go:build linux

package git

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/paddock/paddock/internal/guest/filetools"
	"github.com/paddock/paddock/internal/wire"
)

// The project's refs under refs/replace make git print a stub for each version of a hidden file.
// This file has the settings that go with those.

const hidingDir = wire.HomeDir + "/.config/git/hiding"

const sparseConfig = "[core]\n\tsparseCheckout = true\n\tsparseCheckoutCone = false\n"

// cloneConfig holds in a clone of the project, which would else get the objects without those refs.
const cloneConfig = `[remote "origin"]
	fetch = +refs/replace/*:refs/replace/*
[core]
	hooksPath = ` + hidingDir + "\n"

// cloneHook checks the replaced files out again, since `git clone` does not heed the refs that it has just fetched.
const cloneHook = `#!/bin/sh
case $1 in *[!0]*) exit 0 ;; esac
ids=$(git rev-parse --git-path replaced)
git replace --list >"$ids"
git ls-files --stage -z | grep -zFf "$ids" | cut -zf2- | xargs -0 rm -f --
rm "$ids"
git checkout-index --all --index --quiet
exit 0
`

var configEscapes = strings.NewReplacer(`\`, `\\\\`, `"`, `\"`, "*", `\\*`, "?", `\\?`, "[", `\\[`, "\n", "?")

// configureHiding prepares git for the repositories that have hidden files, and returns the lines for ~/.gitconfig.
func configureHiding(settings wire.GitSettings) (config string, _ error) {
	if len(settings.Replacing)+len(settings.Sparse) == 0 {
		return "", nil
	}
	include := func(condition, file string) {
		config += fmt.Sprintf("[includeIf \"%s\"]\n\tpath = %s/%s\n", condition, hidingDir, file)
	}
	for _, dir := range settings.Replacing {
		dir = configEscapes.Replace(dir)
		for _, url := range []string{dir, dir + "/**", "file://" + dir, "file://" + dir + "/**"} {
			include("hasconfig:remote.*.url:"+url, "clone")
		}
	}
	for _, dir := range settings.Sparse {
		include("gitdir:"+configEscapes.Replace(dir), "sparse")
	}
	return config, errors.Join(
		// A repository's own settings can turn the stubs off.
		overrideGitSetting("core.useReplaceRefs=true"),
		filetools.WriteWithParents(filepath.Join(hidingDir, "sparse"), sparseConfig),
		filetools.WriteWithParents(filepath.Join(hidingDir, "clone"), cloneConfig),
		os.WriteFile(filepath.Join(hidingDir, "post-checkout"), []byte(cloneHook), 0o755),
	)
}
