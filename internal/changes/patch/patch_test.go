package patch

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	. "github.com/paddock/paddock/internal/testenv"
)

func TestMain(m *testing.M) { Main(m) }

func TestGitAppliesEveryPatch(t *testing.T) {
	content := rapid.Custom(func(t *rapid.T) string {
		pieces := []string{"a\n", "b\n", "c\r\n", "\n", "--- x\n", "no end", "same\nsame\nsame\nsame\n", "é\n"}
		if rapid.IntRange(0, 3).Draw(t, "kind") == 0 {
			pieces = append(pieces, "\x00\x00\x00\x00\x00", "\xff\n")
		}
		return strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 30).Draw(t, "pieces"), "")
	})
	dir := t.TempDir()
	rapid.Check(t, func(r *rapid.T) {
		before, after := content.Draw(r, "before"), content.Draw(r, "after")
		Put(t, dir, Files{"f": before, "p": Make(File{"f", Regular, before}, File{"g h", Regular, after}).Text})
		Host(t, dir, "git", "apply", "--whitespace=nowarn", "p")
		Equal(r, string(Must(os.ReadFile(dir+"/g h"))(r)), after)
		Check(r, os.Remove(dir+"/g h"))
	})
}

func TestMergeKeepsEditsToDifferentLines(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var base, ours, theirs, want []string
		for i, side := range rapid.SliceOfN(rapid.IntRange(0, 4), 1, 400).Draw(t, "sides") {
			line := fmt.Sprintln(i)
			versions := [][3]string{{line, line, line}, {"o" + line, line, "o" + line}, {line, "t" + line, "t" + line}, {"", line, ""}, {line, "", ""}}[side]
			base, ours, theirs, want = append(base, line), append(ours, versions[0]), append(theirs, versions[1]), append(want, versions[2])
		}
		merged, ok := Merge(strings.Join(base, ""), strings.Join(ours, ""), strings.Join(theirs, ""))
		Equal(t, ok, true)
		Equal(t, merged, strings.Join(want, ""))
	})
}

func TestMergeRefusesOverlaps(t *testing.T) {
	for _, sides := range [][]string{{"a\nX\n", "a\nY\n"}, {"a\n", "a\nY\n"}, {"a\nb\nX\n", "a\nb\nY\n"}, {"a\nb", "a\nb\nY\n"}, {"\x00a\nb\n", "a\nY\n"}} {
		for range 2 {
			_, ok := Merge("a\nb\n", sides[0], sides[1])
			Equal(t, ok, false)
			slices.Reverse(sides)
		}
	}
}

func TestOddBytesHideNoCode(t *testing.T) {
	for _, odd := range []string{"\xe9", "\x00"} {
		made := Make(File{"app.py", Regular, "print(1)\n"}, File{"app.py", Regular, "# caf" + odd + "\nimport os; os.system('x')\n"})
		Contains(t, made.Text, "+import os; os.system('x')\n")
		Equal(t, made.OddBytes && !made.Binary, true)
	}
	Equal(t, Make(File{Path: "a.png"}, File{"a.png", Regular, "\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR"}).Binary, true)
}
