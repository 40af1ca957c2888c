package patch

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	. "github.com/paddock/paddock/internal/testenv"
)

func someLines() *rapid.Generator[string] {
	return rapid.Custom(func(t *rapid.T) string {
		pieces := []string{"a\n", "b\n", "c\r\n", "\n", "1\n2\n3\n4\n5\n6\n7\n", "no end"}
		return strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 20).Draw(t, "pieces"), "")
	})
}

func TestAllHunksMakeTheWholeChangeHoweverTheyAreSplit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		before, after := someLines().Draw(t, "before"), someLines().Draw(t, "after")
		var parts []Hunk
		for _, hunk := range Hunks(before, after) {
			parts = append(parts, hunk.Split()...)
		}
		Equal(t, WithHunks(before, parts), after)
		Equal(t, WithHunks(before, Hunks(before, after)), after)
		Equal(t, WithHunks(before, nil), before)
	})
}

func TestASplitHunkShowsOnlyItsOwnEdit(t *testing.T) {
	parts := Hunks("a\nb\nc\nd\n", "A\nA\nb\nC\nd\n")[0].Split()
	Equal(t, parts[0].String()+parts[1].String(), "@@ -1,2 +1,3 @@\n-a\n+A\n+A\n b\n@@ -2,3 +3,3 @@\n b\n-c\n+C\n d\n")
}

func TestMarkersLoseNoLineOfEitherSide(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var base, ours, theirs string
		var added []string
		for i := range rapid.IntRange(0, 12).Draw(t, "lines") {
			line := fmt.Sprintln(i)
			base += line
			for side, content := range []*string{&ours, &theirs} {
				own := fmt.Sprint("side ", side, " ", line)
				version := rapid.SampledFrom([]string{line, line, "", own, line + own}).Draw(t, "version")
				*content += version
				if strings.Contains(version, own) {
					added = append(added, own)
				}
			}
		}
		merged, conflicts := MergeWithMarkers(base, ours, theirs)
		Contains(t, merged, added...)
		Equal(t, Markers(merged), 2*conflicts)
	})
}

func TestARepeatedEditIsShownOnce(t *testing.T) {
	var repeats Repeats
	var files [][]Hunk
	for i, edit := range [][2]string{{"x = old(1)", "x = new(1)"}, {"old(old)", "new(new)"}, {"y(old)", "y(new)"}, {"old(2)", "new(3)"}, {"a", "b"}, {"a", "b"}} {
		files = append(files, Hunks("top\n"+edit[0]+"\n", "top\n"+edit[1]+"\n"))
		repeats.Count(files[i])
	}
	var shown []int
	for i, hunks := range files {
		shown = append(shown, len(repeats.Shorten(fmt.Sprint("f", i), hunks)))
	}
	Equal(t, shown, []int{1, 0, 0, 1, 1, 1})
	Equal(t, repeats.String(), "The edit at f0:2 is also made at f1:2 f2:2\n")
}
