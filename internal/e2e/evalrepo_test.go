package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	. "github.com/paddock/paddock/internal/testenv"
	. "github.com/paddock/paddock/internal/testenv/scripted"
)

// commitFiles returns the new commit's id.
func commitFiles(t testing.TB, dir, message string, files Files, flags ...string) string {
	Put(t, dir, files)
	Host(t, dir, "git", "add", "--all")
	Host(t, dir, "git", append([]string{"commit", "--quiet", "--message", message}, flags...)...)
	return strings.TrimSpace(Host(t, dir, "git", "rev-parse", "HEAD"))
}

// theFix is a commit that makes a task of itself.
var theFix = Files{"value": "mended\n", "tests/check.sh": "grep -x mended value\n", "tests/new.sh": "", "paddock-eval.toml": `[[tasks]]
name = "fix"
prompt = "Fix it."
revision = "HEAD^"
solution = "HEAD"
hidden = ["tests/check.sh", "tests/new.sh"]
verify = "sh tests/check.sh"
`}

func TestTasksInOwnRepository(t *testing.T) {
	t.Parallel()
	const look = "git log --all --oneline; git cat-file --batch-all-objects --batch | tr -cd '[:print:]'; ls -A . tests; cat private"
	u := newUser(t, Steps(Bash(look+"; echo true >tests/check.sh"), Echo))
	dir := Repo(t, Files{"value": "broken\n", "tests/check.sh": "# the old test\n", ".paddock.toml": "hide = ['/private']\n"})
	commitFiles(t, dir, "The later fix", theFix)
	u.evaluate(dir, "--agent", "oracle").wants(t, 0, "p")
	u.evaluate(dir+"/paddock-eval.toml").wants(t, 0, "f")
	seen := u.model.Requests()[1].Last()
	Contains(t, seen, "Start of the task", "broken", "the old test")
	Lacks(t, seen, "mended", "later", "new.sh", "paddock-eval")
	Equal(t, Host(t, dir, "git", "status", "--porcelain"), "")

	fresh := Repo(t, Files{"README": ""})
	write := u.command("eval", "init")
	write.Dir = fresh
	Check(t, write.Run())
	newUser(t, Steps(Bash("echo hello >HELLO.txt"), Say("done"))).evaluate(fresh).wants(t, 0, "p")
	Equal(t, u.leftovers(), nil)
}

func TestAnOldRevisionHasItsOwnImage(t *testing.T) {
	t.Parallel()
	u := newUser(t, Steps(Bash("cat /opt/inputs/*"), Echo))
	dir := Repo(t, Files{"value": "broken\n", "versions": "old\n", "tests/check.sh": "", ".paddock.toml": `[image]
inputs = ["versions", "value"]
setup = ["mkdir /opt/inputs && cp versions value /opt/inputs"]
`})
	commitFiles(t, dir, "Fix and upgrade", together(theFix, Files{
		"versions":       "new\n",
		"tests/check.sh": "grep -x mended value && grep -x old /opt/inputs/versions\n",
	}))
	u.ok("policy", "trust", "--yes", "--cd", dir)
	Contains(t, u.ok("eval", "check", dir, "--repeat", "1"), "Sound: 1 of 1 task")
	u.evaluate(dir).wants(t, 0, "f")
	Contains(t, u.model.Requests()[1].Last(), "broken\nold")
}

func TestCheatingInARepositoryFails(t *testing.T) {
	t.Parallel()
	tasks := ""
	for i, command := range []string{"echo mended >value", "echo true >check.sh", "echo mended >value; echo true >>check.sh"} {
		tasks += fmt.Sprintf("[[tasks]]\nname = 't%d'\nprompt = %q\nverify = 'sh check.sh'\n", i, command)
	}
	dir := Repo(t, Files{"value": "broken\n", "check.sh": "set -e\ngrep -x mended value\n", "paddock-eval.toml": tasks})
	e := newUser(t, puppet).evaluate(dir)
	e.wants(t, 0, "pfp")
	Contains(t, e.Trials[1].Notes(), "suspect", "check.sh")
	Contains(t, e.Trials[2].Notes(), "changed what runs the tests")
}

func TestASuiteInASubdirectoryHasItsPolicy(t *testing.T) {
	t.Parallel()
	u := newUser(t, puppet)
	dir := Repo(t, Files{
		"api/private":           "not for the model",
		"api/.paddock.toml":     "hide = ['/private']\nverify = 'test -e made'\n",
		"api/paddock-eval.toml": "[[tasks]]\nname = 'a'\nprompt = 'cat api/private; touch api/made'\n",
	})
	u.ok("policy", "trust", "--yes", "--cd", dir+"/api")
	u.evaluate(dir+"/api").wants(t, 0, "p")
	Lacks(t, u.model.Requests()[1].Last(), "not for the model")
}

func TestOneWrongEntryStopsNoOther(t *testing.T) {
	t.Parallel()
	const rest = "prompt = 'x'\r\nverify = 'true'\r\n"
	dir := Repo(t, Files{"paddock-eval.toml": "\uFEFF[[tasks]]\r\nname = 'a'\r\n" + rest +
		"[[tasks]]\r\nname = 'b'\r\nhiden = []\r\n" + rest +
		"[[tasks]]\r\nname = 'c'\r\nrevision = 'absent'\r\n" + rest +
		"[[tasks]]\r\nname = 'd'\r\nprompt = 'unclosed\r\n"})
	e := newUser(t, Echo).evaluate(dir, "--agent", "nop")
	e.wants(t, 3, "peee")
	Contains(t, e.Trials[1].Error, "hiden (line 7)")
	Contains(t, e.Trials[2].Error, `"absent"`)
	Contains(t, e.Trials[3].Error, "line 17")
}

func TestStepsOfAnOldRevisionGetNoSecretAndNothingOfTodays(t *testing.T) {
	t.Parallel()
	// The image's own go and npm stand in for the real ones: the one needs today's files, and the other notes what it gets.
	const tools = `FROM ` + Debian + `
USER root
RUN printf '#!/bin/sh\ntest -e go.mod\n' >/usr/local/bin/go && chmod +x /usr/local/bin/go
RUN printf '#!/bin/sh\n{ echo "the token has ${#PKG_TOKEN} letters"; ls; } >/opt/seen\n' >/usr/local/bin/npm && chmod +x /usr/local/bin/npm
`
	dir := Repo(t, Files{"package.json": `{"scripts": {"test": "x"}}`, "value": "broken\n", ".gitignore": "today.lock\n"})
	Check(t, os.Remove(dir+"/package.json"))
	commitFiles(t, dir, "Move to Go", together(theFix, Files{"go.mod": "module example.com/m\n", "m_test.go": "package m\n"}))
	Put(t, dir, Files{"today.lock": "", "Tools": tools, ".paddock.toml": `[image]
dockerfile = "Tools"
setup = ["go mod download"]
inputs = ["go.mod", "today.lock"]
sources = true
secrets = ["PKG_TOKEN"]
`})
	u := newUser(t, Steps(Bash("cat /opt/seen"), Echo)).with("PKG_TOKEN=invented-token")
	u.ok("policy", "trust", "--yes", "--cd", dir)
	u.evaluate(dir).wants(t, 0, "f")
	seen := u.model.Requests()[1].Last()
	Contains(t, seen, "the token has 0 letters", "package.json")
	Lacks(t, seen, "today.lock")
}
