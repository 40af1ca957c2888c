//go:build projects

package e2e

import (
	"fmt"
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
