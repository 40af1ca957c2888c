//go:build linux

package filetools

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	. "github.com/paddock/paddock/internal/testenv"
)

func TestMain(m *testing.M) { Main(m) }

// The model quotes what read_file showed it, and changes one word.
func TestEditChangesNoOtherByte(t *testing.T) {
	part := rapid.Map(rapid.SliceOf(rapid.SampledFrom([]string{"a", "é", "\n", "\r\n", "\xffx", "\xfe\xfdy", "\uFFFD", " "})),
		func(pieces []string) string { return strings.Join(pieces, "") })
	rapid.Check(t, func(t *rapid.T) {
		head, left, right, tail := part.Draw(t, "head"), part.Draw(t, "left"), part.Draw(t, "right"), part.Draw(t, "tail")
		edited, count, err := replaceText(head+left+"OLD"+right+tail, seen(left+"OLD"+right), seen(left+"NEW"+right), false)
		Check(t, err)
		Equal(t, count, 1)
		Equal(t, edited, head+left+"NEW"+right+tail)
	})
}
