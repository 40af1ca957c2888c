// Package testoutput reads what test runners print, to tell a run that passed from one that found nothing to run,
// and to find the lines that say what failed.
package testoutput

import (
	"strings"

	"github.com/paddock/paddock/internal/text"
)

// maxLine is where a line that does not end is broken.
const maxLine = 16 << 10

// A Reader takes a command's output.
type Reader struct {
	// Line, if set, is given each line without its end and its colours.
	Line func(string)

	unfinished       []byte
	sawNone, sawSome bool
	sawJVMFailure    bool
	excerpt          excerpt
	matcher          matcher
}

func (r *Reader) Write(p []byte) (int, error) { return r.WriteString(string(p)) }

// WriteString copies no whole line.
func (r *Reader) WriteString(s string) (int, error) {
	for piece := range strings.Lines(s) {
		isEnded := strings.HasSuffix(piece, "\n")
		if isEnded && len(r.unfinished) == 0 {
			r.addLine(piece)
			continue
		}
		r.unfinished = append(r.unfinished, piece...)
		if isEnded || len(r.unfinished) > maxLine {
			r.Flush()
		}
	}
	return len(s), nil
}

// Flush takes the last line, which need not have an end.
func (r *Reader) Flush() {
	if len(r.unfinished) > 0 {
		r.addLine(string(r.unfinished))
		r.unfinished = r.unfinished[:0]
	}
}

func (r *Reader) addLine(line string) {
	for strings.HasSuffix(line, "\n") || strings.HasSuffix(line, "\r") {
		line = line[:len(line)-1]
	}
	line = withoutColours(line)
	if r.Line != nil {
		r.Line(strings.Clone(line)) // one that is kept must not keep all of its write alive
	}
	found := r.matcher.match(line)
	if strings.TrimSpace(line) != "" && !found.has(foreignFrame) {
		r.addToExcerpt(line, found)
	}
	if strings.HasPrefix(line, "[ERROR] ") && mavenFailure().MatchString(line) {
		r.sawJVMFailure = true
	}
	switch {
	case r.sawSome:
	case found.has(saysNone):
		r.sawNone = true
	case found.has(saysSome):
		r.sawSome = true
	}
}

// addToExcerpt lets the excerpt judge a line by the part that it shows.
func (r *Reader) addToExcerpt(line string, found traits) {
	shown := text.Clip(text.Clean(line), lineBytes)
	if shown != line {
		found = r.matcher.match(shown)
	}
	r.excerpt.add(shown, found)
}

// withoutColours removes a terminal's control sequences, such as "\x1b[31m".
func withoutColours(line string) string {
	const start = "\x1b["
	before, after, found := strings.Cut(line, start)
	if !found {
		return line
	}
	var plain strings.Builder
	plain.Grow(len(line))
	for found {
		plain.WriteString(before)
		end := 0
		for end < len(after) && isParameter(after[end]) {
			end++
		}
		if end < len(after) && isLetter(after[end]) {
			after = after[end+1:]
		} else {
			plain.WriteString(start)
		}
		before, after, found = strings.Cut(after, start)
	}
	plain.WriteString(before)
	return plain.String()
}

func isParameter(b byte) bool { return '0' <= b && b <= '9' || b == ';' || b == '?' }

func isLetter(b byte) bool { return 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z' }

// FoundNoTests reports whether a runner said that it found none, and no runner said that it ran any.
// It is false for a command whose output it does not know.
func (r *Reader) FoundNoTests() bool { return r.sawNone && !r.sawSome }

var mavenFailure = text.Pattern(`^\[ERROR\] (Tests run: |There are test failures|.*(ForkException|The forked VM))`)

// SawJVMFailure reports whether Maven said that a test has failed or crashed.
func (r *Reader) SawJVMFailure() bool { return r.sawJVMFailure }

// OfOneTest returns about size bytes of a failed test's output, without colours and the runner's own stack frames.
func OfOneTest(output string, size int) string {
	var kept strings.Builder
	var lines matcher
	for line := range strings.Lines(text.Clean(output)) {
		line = withoutColours(strings.TrimRight(line, "\r\n"))
		if strings.TrimSpace(line) != "" && !lines.match(line).has(foreignFrame) {
			kept.WriteString(text.Clip(line, lineBytes) + "\n")
		}
	}
	return text.Ends(kept.String(), size)
}

// traits is a set of things that are true of a line.
type traits uint8

const (
	// saysNone and saysSome are about whether the runner found tests.
	saysNone traits = 1 << iota
	saysSome
	saysFailed
	// routine is a line that only says that a test ran or passed, whatever that test's name holds.
	routine
	// foreignFrame is a line of a stack that lies in the runner or the runtime.
	foreignFrame
)

func (t traits) has(trait traits) bool { return t&trait != 0 }

// expressions holds the regular expression of each trait, in the order of their bits.
var expressions = [5]string{
	// saysNone
	strings.Join([]string{
		`\[no test files\]|\[no tests to run\]|^no packages to test|matched no packages$`, // Go
		`^running 0 tests$`, // Cargo
		`\] No tests to run|Tests run: 0,|\] Tests are skipped`,                     // Maven
		`^> Task \S*:test (NO-SOURCE|SKIPPED)`,                                      // Gradle
		`(?:#|ℹ) tests 0$|\b0 passing\b|No tests? (files )?found|no test specified`, // Node
		`\bno tests ran\b|^Ran 0 tests|^NO TESTS RAN|^Found 0 test`,                 // Python
		`^=* ?\d+ (skipped|deselected)(, \d+ (deselected|warnings?))* in \d`,
	}, "|"),
	// saysSome
	strings.Join([]string{
		`^ok\s+\S+\s+(\(cached\)|[\d.]+s)|^--- PASS`,
		`Tests run: [1-9]`,
		`^> Task \S*:(test|jvmTest|unitTest)( UP-TO-DATE| FROM-CACHE)?$`,
		`(?:#|ℹ) tests +[1-9]`,
		`\b[1-9]\d* (tests? )?(passed|passing|pass)\b`,
		`^Ran [1-9]\d* tests?`,
	}, "|"),
	// saysFailed
	strings.Join([]string{
		`\bFAIL(ED|URES?)?\b|\bERROR\b|^\s*not ok\b|^\s*[✗✖✕×●] |^\s*\d+\) \S|^E {3}|^_{3,} .* _{3,}$`,
		`^panic: |^fatal error: |panicked at|^Traceback |^\s*\w*(Error|Exception)\b[^:]*: `,
		`\berror( TS\d+|\[\w+\])?: |^\S+\.\w+:\d+:\d+: `,
		`(?i:\bassertion\b.*\bfailed|\b(expected|want)\b.*\b(got|actual|but|received)\b|\bgot\b.*\b(want|expected)\b)`,
	}, "|"),
	// routine
	`^\s*(ok\s|--- PASS|=== (RUN|PAUSE|CONT)|[✓✔√] |PASS\b|# Subtest)|(\.\.\. ok|\bPASSED\b.{0,10})$`,
	// foreignFrame
	`^\s+(at )?.*(\bnode:(internal|async_hooks)|/node_modules/)|^\s+at (org\.junit|java\.base)`,
}
