package protect

import (
	"fmt"
	"testing"

	"github.com/paddock/paddock/internal/host/env"
	. "github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/policy"
)

func TestMain(m *testing.M) { Main(m) }

func TestWhatAProtectedPathLeadsToIsProtected(t *testing.T) {
	dir := Repo(t, Files{"conf/mcp.json": "", "shared/claude/notes": "", "scripts/check": "", "scripts/other": "", "sub/keep": "", "ci/readme": ""})
	Host(t, dir, "sh", "-ec", `ln -s hop .mcp.json; ln -s conf/mcp.json hop; ln -s shared/claude .claude; ln -s ../../deep.json shared/claude/settings.json
		ln -s ../not/yet sub/.envrc; ln -s ../../scripts/check .git/hooks/pre-commit; ln -s ci .github; ln -s .cursor .cursor; ln -s scripts plain
		git config core.hooksPath tools/hooks; git config include.path ../team.gitconfig; git init -q --bare mirror`)
	rules := New(dir, nil, []policy.Pattern{{Glob: "/tools/hooks/readme"}})
	rules = rules.With(rules.Reached(env.Process(), dir, []string{"shared/claude/settings.json", "sub/.envrc"}, []string{"mirror"}))
	for file, want := range map[string]bool{
		"conf/mcp.json": true, "hop": true, "shared/claude/new": true, "deep.json": true, "not/yet": true, "not": true, "scripts/check": true,
		"ci/workflows/x.yml": true, "tools/hooks/pre-push": true, "Team.gitconfig": true, "mirror/hooks/update": true, "mirror/config": true,
		"lefthook.yml": true, ".lefthook-local.toml": true,
		"conf/other": false, "scripts/other": false, "ci/readme": false, "plain": false, "tools/build": false, "tools/hooks/readme": false,
	} {
		Equal(t, fmt.Sprint(file, rules.Protected(file, false)), fmt.Sprint(file, want))
	}
}

func TestHooksAtTheTopLeaveTheRestOpen(t *testing.T) {
	dir := Repo(t, nil)
	Host(t, dir, "git", "config", "core.hooksPath", ".")
	rules := New(dir, nil, nil)
	rules = rules.With(rules.Reached(env.Process(), dir, nil, nil))
	Equal(t, rules.Protected("pre-commit", false), true)
	Equal(t, rules.Protected("main.go", false), false)
}
