package testoutput

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	. "github.com/paddock/paddock/internal/testenv"
)

// pieces are parts of the expressions, and characters that are easy to get wrong beside them.
var pieces = strings.Split("FAIL|ED|URE|ERROR|not ok|ok|✗ |✓ |1) |E   |___ | ___|panic: |TypeError|Exception|error| TS1|[e]|: |:|"+
	"a.go|:1:2: |Assertion|failed|WANT|got|but|expected|aſſertion|--- PASS|=== RUN|PASS|PASSED|... ok|at |node:internal|"+
	"/node_modules/|org.junit|[no test files]|running 0 tests|Tests run: |> Task :test| SKIPPED|# tests |ℹ| passing| passed|"+
	" skipped| in |Ran | tests|(cached)|0.1s|0|1|=| | |\t|\r|x|_|é|日|\xff|\x00|\x1b[|\x1b|31;|m", "|")

// anyLine is made of such pieces, or is a runner's line with some of them put in.
var anyLine = rapid.Custom(func(t *rapid.T) string {
	known := slices.Concat(passingLines, failingLines, logLines)
	for output := range foundNone {
		known = append(known, output)
	}
	known = strings.Split(strings.Join(known, "\n"), "\n")
	slices.Sort(known)
	around := rapid.OneOf(rapid.Just(""), rapid.SampledFrom(known)).Draw(t, "around")
	at := rapid.IntRange(0, len(around)).Draw(t, "at")
	return around[:at] + strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 8).Draw(t, "pieces"), "") + around[at:]
})

func TestMatcherAgreesWithPackageRegexp(t *testing.T) {
	var plain []*regexp.Regexp
	for _, expression := range expressions {
		plain = append(plain, regexp.MustCompile(expression))
	}
	var m matcher
	var everFound traits
	rapid.Check(t, func(t *rapid.T) {
		for _, line := range rapid.SliceOfN(anyLine, 50, 50).Draw(t, "lines") {
			var want traits
			for i, expression := range plain {
				if expression.MatchString(line) {
					want |= 1 << i
				}
			}
			if got := m.match(line); got != want {
				t.Fatalf("%q: got %05b, want %05b", line, got, want)
			}
			everFound |= want
		}
	})
	Equal(t, everFound, saysNone|saysSome|saysFailed|routine|foreignFrame)
}

func TestMatcherStartsAgainWhenItIsFull(t *testing.T) {
	var m matcher
	for char := rune(0x10000); char < 0x10000+maxOtherSteps+10; char++ {
		m.match(string(char))
	}
	Equal(t, len(m.otherSteps) < 10, true)
	Equal(t, m.match("--- PASS: TestAdd"), saysSome|routine)
}

func TestColoursAreRemovedAsTheirPatternSays(t *testing.T) {
	colour := regexp.MustCompile(`\x1b\[[0-9;?]*[A-Za-z]`)
	parts := rapid.SliceOf(rapid.SampledFrom([]string{"\x1b[", "\x1b", "[", "1", ";", "?", "m", "K", " ", "é", "@"}))
	rapid.Check(t, func(t *rapid.T) {
		line := strings.Join(parts.Draw(t, "parts"), "")
		Equal(t, withoutColours(line), colour.ReplaceAllString(line, ""))
	})
}
