package testenv

import (
	"path/filepath"
	"testing"
)

// RecentGit runs a script on a copy of a directory, with the test image's git, and copies the result back.
// The host's git may be too old for a reftable or a relative worktree.
func RecentGit(t testing.TB, dir, script string) {
	t.Helper()
	NeedEngine(t)
	inside := `git config --global user.name Test; git config --global user.email test@example.com
		git config --global init.defaultBranch main
		mkdir /tree; cd /tree; tar x --no-same-owner; ( ` + script + "\n) >&2; tar c ."
	const outside = `tar c . | docker run --rm -i --network=none "$1" sh -ec "$2" >"$3"; tar x --no-same-owner -f "$3"`
	Host(t, dir, "sh", "-ec", outside, "sh", Debian, inside, filepath.Join(t.TempDir(), "result.tar"))
}
