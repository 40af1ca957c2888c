package testoutput

import "strings"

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
