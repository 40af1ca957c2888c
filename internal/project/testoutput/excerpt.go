package testoutput

import (
	"fmt"
	"strings"

	"github.com/paddock/paddock/internal/text"
)

// An excerpt stays within about 5 KB, which a small model's window can take several times.
const (
	failureBytes = 3500
	tailBytes    = 1200
	lineBytes    = 300
	// These many lines around a failure explain it.
	linesBefore = 3
	linesAfter  = 12
)

var (
	saysFailed = text.Pattern(strings.Join([]string{
		`\bFAIL(ED|URES?)?\b|\bERROR\b|^\s*not ok\b|^\s*[✗✖✕×●] |^\s*\d+\) \S|^E {3}|^_{3,} .* _{3,}$`,
		`^panic: |^fatal error: |panicked at|^Traceback |^\s*\w*(Error|Exception)\b[^:]*: `,
		`\berror( TS\d+|\[\w+\])?: |^\S+\.\w+:\d+:\d+: `,
		`(?i:\bassertion\b.*\bfailed|\b(expected|want)\b.*\b(got|actual|but|received)\b|\bgot\b.*\b(want|expected)\b)`,
	}, "|"))
	// routine matches a line that only says that a test ran or passed, whatever that test's name holds.
	routine = text.Pattern(`^\s*(ok\s|--- PASS|=== (RUN|PAUSE|CONT)|[✓✔√] |PASS\b|# Subtest)|(\.\.\. ok|\bPASSED\b.{0,10})$`)
	// foreignFrame matches a line of a stack that lies in the runner or the runtime.
	foreignFrame = text.Pattern(`^\s+(at )?.*(\bnode:(internal|async_hooks)|/node_modules/)|^\s+at (org\.junit|java\.base)`)
)

// A numberedLine is a line of the output, with its place there.
type numberedLine struct {
	number int
	text   string
}

// An excerpt gathers the first failures of an output, and its last lines.
type excerpt struct {
	count                 int
	failures, tail        []numberedLine
	failureSize, tailSize int
	// following is how many more lines belong to the latest failure.
	following int
}

func (e *excerpt) add(content string) {
	if strings.TrimSpace(content) == "" || foreignFrame().MatchString(content) {
		return
	}
	e.count++
	line := numberedLine{e.count, text.Clip(text.Clean(content), lineBytes)}
	if e.failureSize < failureBytes && !routine().MatchString(line.text) {
		e.judge(line)
	}
	e.tail = append(e.tail, line)
	e.tailSize += len(line.text) + 1
	for e.tailSize > tailBytes {
		e.tailSize -= len(e.tail[0].text) + 1
		e.tail = e.tail[1:]
	}
}

// judge keeps a line that tells of a failure, or follows one.
func (e *excerpt) judge(line numberedLine) {
	if saysFailed().MatchString(line.text) {
		for _, earlier := range e.tail[max(len(e.tail)-linesBefore, 0):] {
			if !routine().MatchString(earlier.text) {
				e.keep(earlier)
			}
		}
		e.following = linesAfter + 1
	}
	if e.following > 0 {
		e.following--
		e.keep(line)
	}
}

func (e *excerpt) keep(line numberedLine) {
	if len(e.failures) == 0 || e.failures[len(e.failures)-1].number < line.number {
		e.failures = append(e.failures, line)
		e.failureSize += len(line.text) + 1
	}
}

// Excerpt returns the lines that tell of the first failures, and then the last lines. It says what it leaves out.
func (r *Reader) Excerpt() string {
	var out strings.Builder
	last := 0
	for _, lines := range [][]numberedLine{r.excerpt.failures, r.excerpt.tail} {
		for _, line := range lines {
			if line.number <= last {
				continue
			}
			if skipped := line.number - last - 1; skipped > 0 {
				fmt.Fprintf(&out, "[%s left out]\n", text.Count(skipped, "line"))
			}
			out.WriteString(line.text + "\n")
			last = line.number
		}
	}
	return out.String()
}
