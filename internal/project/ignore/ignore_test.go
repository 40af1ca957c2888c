package ignore

import (
	"os/exec"
	"strings"
	"testing"

	"pgregory.net/rapid"

	. "github.com/paddock/paddock/internal/testenv"
)

func TestMain(m *testing.M) { Main(m) }

func TestAgreesWithGit(t *testing.T) {
	files := Files{}
	for _, dir := range []string{"", "a/", "b/", "a/a/", "a/b/", "a/b/a/"} {
		for _, name := range []string{"x", "x.go", "{x}", "#x", "x y"} {
			files[dir+name] = ""
		}
	}
	dir := Repo(t, nil)
	Put(t, dir, files)
	rule := rapid.Custom(func(t *rapid.T) string {
		parts := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "x", "*", "**", "*.go", "?", "[!a]", "[a-b]", "{x}", `\#x`, "#x", `x\ y`}), 1, 3).Draw(t, "parts")
		return rapid.SampledFrom([]string{"", "", "/", "!", "!/"}).Draw(t, "start") + strings.Join(parts, "/") + rapid.SampledFrom([]string{"", "", "/", "  ", "\r"}).Draw(t, "end")
	})
	rapid.Check(t, func(r *rapid.T) {
		top, nested := strings.Join(rapid.SliceOfN(rule, 0, 4).Draw(r, "top"), "\n")+"\n", rule.Draw(r, "nested")+"\n"
		Put(t, dir, Files{".gitignore": top, "a/.gitignore": nested})
		git := exec.CommandContext(t.Context(), "git", "ls-files", "--others", "--exclude-standard", "-z")
		git.Dir = dir
		listed := "\x00" + string(Must(git.Output())(r))
		rules := Rules{}.With("", top).With("a", nested)
		for path := range files {
			if want := !strings.Contains(listed, "\x00"+path+"\x00"); rules.Covers(path, false) != want {
				r.Fatalf("%s: git ignores it: %v", path, want)
			}
		}
	})
}
