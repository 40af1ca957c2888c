//go:build linux

package guest

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/paddock/paddock/internal/wire"
)

// The project's refs under refs/replace make git print a stub for each version of a hidden file. A clone would get
// the objects without those refs. These settings, which hold only in a clone of the project, fetch them too.

const clonesDir = wire.HomeDir + "/.config/git/clones"

const cloneConfig = `[remote "origin"]
	fetch = +refs/replace/*:refs/replace/*
[core]
	hooksPath = ` + clonesDir + "\n"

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

// hideInClones writes those settings, and returns the lines of ~/.gitconfig that apply them to clones of some directories.
func hideInClones(dirs []string) (config string, _ error) {
	if len(dirs) == 0 {
		return "", nil
	}
	for _, dir := range dirs {
		dir = configEscapes.Replace(dir)
		for _, url := range []string{dir, dir + "/**", "file://" + dir, "file://" + dir + "/**"} {
			config += fmt.Sprintf("[includeIf \"hasconfig:remote.*.url:%s\"]\n\tpath = %s/config\n", url, clonesDir)
		}
	}
	return config, errors.Join(
		writeWithParents(filepath.Join(clonesDir, "config"), cloneConfig),
		os.WriteFile(filepath.Join(clonesDir, "post-checkout"), []byte(cloneHook), 0o755),
	)
}
