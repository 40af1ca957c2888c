// Package testoutput reads what test runners print, to tell a run that passed from one that found nothing to run,
// and to find the lines that say what failed.
package testoutput

import (
	"bytes"
	"strings"

	"github.com/paddock/paddock/internal/text"
)

// maxLine is where a line that does not end is broken.
const maxLine = 16 << 10

var (
	colour = text.Pattern(`\x1b\[[0-9;?]*[A-Za-z]`)

	saysNone = text.Pattern(strings.Join([]string{
		`\[no test files\]|\[no tests to run\]|^no packages to test|matched no packages$`, // Go
		`^running 0 tests$`, // Cargo
		`\] No tests to run|Tests run: 0,|\] Tests are skipped`,                     // Maven
		`^> Task \S*:test (NO-SOURCE|SKIPPED)`,                                      // Gradle
		`(?:#|ℹ) tests 0$|\b0 passing\b|No tests? (files )?found|no test specified`, // Node
		`\bno tests ran\b|^Ran 0 tests|^NO TESTS RAN|^Found 0 test`,                 // Python
		`^=* ?\d+ (skipped|deselected)(, \d+ (deselected|warnings?))* in \d`,
	}, "|"))

	saysSome = text.Pattern(strings.Join([]string{
		`^ok\s+\S+\s+(\(cached\)|[\d.]+s)|^--- PASS`,
		`Tests run: [1-9]`,
		`^> Task \S*:(test|jvmTest|unitTest)( UP-TO-DATE| FROM-CACHE)?$`,
		`(?:#|ℹ) tests +[1-9]`,
		`\b[1-9]\d* (tests? )?(passed|passing|pass)\b`,
		`^Ran [1-9]\d* tests?`,
	}, "|"))
)

// A Reader takes a command's output.
type Reader struct {
	// Line, if set, is given each line without its end and its colours.
	Line func(string)

	unfinished       []byte
	sawNone, sawSome bool
	excerpt          excerpt
}

func (r *Reader) Write(p []byte) (int, error) {
	for piece := range bytes.Lines(p) {
		r.unfinished = append(r.unfinished, piece...)
		if bytes.HasSuffix(piece, []byte("\n")) || len(r.unfinished) > maxLine {
			r.Flush()
		}
	}
	return len(p), nil
}

// Flush takes the last line, which need not have an end.
func (r *Reader) Flush() {
	if len(r.unfinished) == 0 {
		return
	}
	line := colour().ReplaceAllString(strings.TrimRight(string(r.unfinished), "\r\n"), "")
	r.unfinished = r.unfinished[:0]
	if r.Line != nil {
		r.Line(line)
	}
	r.excerpt.add(line)
	switch {
	case r.sawSome:
	case saysNone().MatchString(line):
		r.sawNone = true
	case saysSome().MatchString(line):
		r.sawSome = true
	}
}

// FoundNoTests reports whether a runner said that it found none, and no runner said that it ran any.
// It is false for a command whose output it does not know.
func (r *Reader) FoundNoTests() bool { return r.sawNone && !r.sawSome }
