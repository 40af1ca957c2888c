package testoutput

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	. "github.com/paddock/paddock/internal/testenv"
)

func TestMain(m *testing.M) { Main(m) }

var foundNone = map[string]bool{
	"?   \tm\t[no test files]\n":                                          true,
	"ok  \tm\t0.002s [no tests to run]\n":                                 true,
	"?   \tm/a\t[no test files]\nok  \tm/b\t(cached)\n":                   false,
	"running 0 tests\n\ntest result: ok. 0 passed; 0 failed\n":            true,
	"running 0 tests\nrunning 10 tests\ntest result: ok. 10 passed\n":     false,
	"[INFO] No tests to run.\n[INFO] BUILD SUCCESS\n":                     true,
	"[INFO] No tests to run.\n[INFO] Tests run: 20, Failures: 0\n":        false,
	"> Task :cleanTest UP-TO-DATE\n> Task :test NO-SOURCE\n":              true,
	"> Task :a:test NO-SOURCE\r\n> Task :b:test\r\n":                      false,
	"# tests 0\n# pass 0":                                                 true,
	"\x1b[34mℹ tests 0\x1b[39m\n":                                         true,
	"  0 passing (1ms)\n":                                                 true,
	"  10 passing (1ms)\n":                                                false,
	"No test files found, exiting with code 0\n":                          true,
	"a: No tests found, exiting with code 0\nb: Tests: 1 passed, 1 total": false,
	"Ran 0 tests in 0.000s\n\nOK\n":                                       true,
	"all is well\n":                                                       false,
	"":                                                                    false,
}

func TestOutputInAnyPieces(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		for output, want := range foundNone {
			var lines []string
			r := Reader{Line: func(line string) { lines = append(lines, line) }}
			for rest := output; rest != ""; {
				size := rapid.IntRange(1, len(rest)).Draw(t, "size")
				Must(r.Write([]byte(rest[:size])))(t)
				rest = rest[size:]
			}
			r.Flush()
			if r.FoundNoTests() != want {
				t.Fatalf("want %v for %q", want, output)
			}
			Lacks(t, strings.Join(lines, ""), "\x1b", "\r", "\n")
		}
	})
}
