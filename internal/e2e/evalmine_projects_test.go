//go:build projects

package e2e

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/paddock/paddock/internal/testenv"
	. "github.com/paddock/paddock/internal/testenv/scripted"
)

func TestToolchainMinesRustsInlineTests(t *testing.T) {
	library := func(answer int) Files {
		const source = "pub fn answer() -> i32 { %[1]d }\n\n#[cfg(test)]\nmod tests {\n" +
			"    #[test]\n    fn it() { assert_eq!(super::answer(), %[1]d); }\n}\n"
		return Files{"src/lib.rs": fmt.Sprintf(source, answer)}
	}
	u := newUser(t, Steps(Bash("cat src/lib.rs; sed -i 's/{ 41 }/{ 42 }/' src/lib.rs"), Echo))
	dir := Repo(t, together(library(41), Files{
		".gitignore": "target\n",
		"Cargo.toml": "[package]\nname = 'demo'\nversion = '0.1.0'\nedition = '2021'\n",
	}))
	commitFiles(t, dir, "Make the answer one more than it is", library(42))
	Contains(t, u.ok("eval", "mine", "--cd", u.initialised(dir)), "has 1 task from history")
	Contains(t, read(t, dir+"/paddock-eval.toml"), "hidden_inline = ['src/lib.rs']")
	Contains(t, u.ok("eval", "check", dir, "--repeat", "1"), "Sound: 1 of 1 task")
	u.evaluate(dir).wants(t, 0, "p")
	Contains(t, u.model.Requests()[1].Last(), "answer(), 41")
}

func TestToolchainMinesFromBeforeAChangeOfThePackaging(t *testing.T) {
	const packaging = "[project]\nname = 'demo'\nversion = '1'\n[tool.setuptools]\npy-modules = ['answer']\n"
	u := newUser(t, Echo)
	dir := Repo(t, together(function("answer", "41"), testOf("answer", "41"), Files{"pyproject.toml": packaging}))
	commitFiles(t, dir, "Make the answer one more than it is", together(function("answer", "42"), testOf("answer", "42")))
	commitFiles(t, dir, "Use uv", Files{"pyproject.toml": packaging + "[tool.uv]\n[dependency-groups]\ntest = ['pytest']\n"})
	Contains(t, read(t, u.initialised(dir)+"/.paddock.toml"), "--group test")
	Contains(t, u.ok("eval", "mine", "--cd", dir), "has 1 task from history")

	// A setup that the user has edited is never replaced.
	Put(t, dir, Files{".paddock.toml": strings.ReplaceAll(read(t, dir+"/.paddock.toml"), "--group test", "--group=test")})
	u.ok("policy", "trust", "--yes", "--cd", dir)
	Contains(t, u.run("eval", "check", dir).stdout, "it cannot run: make the image")
}
