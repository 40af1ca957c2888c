package testoutput

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/paddock/paddock/internal/testenv"
)

func TestExcerptKeepsAFailureFromTheMiddleOfALongOutput(t *testing.T) {
	noise := strings.Repeat("ok  \texample.com/some/package\t0.01s\n", 5000)
	for _, failure := range []string{
		"--- FAIL: TestAdd (0.00s)\n    calc_test.go:7: got 4",
		"_______ test_add _______\nE       assert 4 == 5",
		"not ok 3 - add\n  expected: 5",
		"src/a.ts(3,1): error TS2304: Cannot find name 'b'.",
		"thread 'add' panicked at src/lib.rs:9:5:\n  left: 4",
	} {
		var r Reader
		fmt.Fprint(&r, noise, failure, "\n", noise, "the summary")
		r.Flush()
		Contains(t, r.Excerpt(), failure, "lines left out]", "the summary")
		Equal(t, len(r.Excerpt()) < 2*tailBytes, true)
	}
}

func TestExcerptOfEndlessFailuresIsBounded(t *testing.T) {
	var r Reader
	fmt.Fprint(&r, "FAIL the first\n", strings.Repeat("FAIL "+strings.Repeat("x", 1000)+"\n", 1000))
	Contains(t, r.Excerpt(), "FAIL the first")
	Equal(t, len(r.Excerpt()) < 6000, true)
}
