package checks

import (
	"path"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/text"
)

// These find tests by their first line. The last group that matches is the name.
var (
	goTest     = text.Pattern(`^func (?:\(.*?\) )?((?:Test|Fuzz|Example)\w*)\(`)
	pythonTest = text.Pattern(`^\s*(?:async )?def (test\w*)\b`)
	// calledTest is the form of JavaScript, and of RSpec and Bats.
	calledTest = text.Pattern("^\\s*(?:await )?(?:[xf]?it|x?test|specify|@test|Deno\\.test)(?:\\.\\w+)*[ (]\\s*" +
		"(?:'((?:[^'\\\\]|\\\\.)*)'|\"((?:[^\"\\\\]|\\\\.)*)\"|`([^`]*)`)")
	// markedTest is the line above a test in Java, Kotlin, C# and Rust.
	markedTest   = text.Pattern(`^\s*(@(Parameterized)?Test\b|\[(Fact|Theory|Test|TestMethod)\b|#\[(\w+::)?test\b)`)
	functionName = text.Pattern(`(\w+)\s*\(`)
	annotation   = text.Pattern(`^\s*(@\w|#\[|\[[A-Z])`)
	leadingMarks = text.Pattern(`^\s*((@[\w.]+(\([^)]*\))?|#?\[[^\]]*\])\s*)+`)

	comment = text.Pattern(`(?s)/\*\s.*?\*/|(?m:^\s*(""".*?"""|'''.*?'''))|(?m:(^|\s)(//|#( |!|$)|#[a-z])[^\n]*)`)
	// idle matches a statement that checks nothing, once its spaces are gone.
	idle = text.Pattern(`^([(){}\[\],:]*|pass|\.\.\.|end|true|_=\w+|set-\w+|(t\.(Log|Helper|Parallel)|print|echo|console\.).*|` +
		`(self\.)?assert(!|True|\.ok)?\(?([Tt]rue|1)\)?|expect\((true|1)\)\.\w+\((true|1)?\))$`)
	stop = text.Pattern(`^(return(None)?|exit0?)$`)
)

// A declaration is one test in a file.
type declaration struct {
	name string
	// class names the blocks that it lies in, in Python.
	class string
	// source is all its lines, with the annotations above it.
	source string
	// statements is what it does, in a form that a change of layout leaves alone.
	statements []string
}

func (d declaration) String() string { return d.name + "\n" + strings.Join(d.statements, "") }

func byName(tests []declaration) map[string][]declaration {
	named := map[string][]declaration{}
	for _, test := range tests {
		named[test.name] = append(named[test.name], test)
	}
	return named
}

// declared returns the tests of a file.
func declared(file, content string) []declaration {
	tests, _ := declaredAndHidden(file, content)
	return tests
}

// declaredAndHidden also returns those that never run, since Python keeps only the last definition of a name.
func declaredAndHidden(file, content string) (tests, hidden []declaration) {
	all := definitions(file, content)
	if path.Ext(file) != ".py" {
		return all, nil
	}
	last := map[[2]string]int{}
	for i, test := range all {
		last[[2]string{test.class, test.name}] = i
	}
	for i, test := range all {
		if last[[2]string{test.class, test.name}] == i {
			tests = append(tests, test)
		} else {
			hidden = append(hidden, test)
		}
	}
	return tests, hidden
}

// definitions goes by indentation, which serves every language that is formatted as usual.
func definitions(file, content string) (tests []declaration) {
	lines := slices.Collect(strings.Lines(strings.TrimPrefix(content, "\uFEFF")))
	// first is the first of the annotations above the current line.
	first := 0
	for i := 0; i < len(lines); i++ {
		name := testName(file, lines[first:i+1])
		if name == "" {
			if !annotation().MatchString(lines[i]) {
				first = i + 1
			}
			continue
		}
		end := endOfBlock(lines, i)
		body := restOfOpening(file, lines[i]) + strings.Join(lines[i+1:end], "")
		test := declaration{name: name, source: strings.Join(lines[first:end], ""), statements: statements(body)}
		if path.Ext(file) == ".py" {
			test.class = blocksAround(lines, i)
		}
		tests = append(tests, test)
		first = end
		i = end - 1
	}
	return tests
}

// blocksAround names the classes and other blocks that a line of Python lies in.
func blocksAround(lines []string, at int) (names string) {
	indent := indentOf(lines[at])
	for i := at - 1; i >= 0 && indent > 0; i-- {
		if block := pythonBlock().FindStringSubmatch(lines[i]); block != nil && indentOf(lines[i]) < indent {
			names += block[1] + " "
			indent = indentOf(lines[i])
		}
	}
	return names
}

var pythonBlock = text.Pattern(`^\s*(class \w+|def \w+|(?:if|elif|else|try|except)\b.*:)`)

// testName returns the name of the test that the last line starts, or "". The lines before it are annotations.
func testName(file string, lines []string) string {
	line := lines[len(lines)-1]
	var groups []string
	switch path.Ext(file) {
	case ".go":
		groups = goTest().FindStringSubmatch(line)
	case ".py":
		groups = pythonTest().FindStringSubmatch(line)
	case ".java", ".kt", ".cs", ".rs":
		if slices.ContainsFunc(lines, markedTest().MatchString) {
			groups = functionName().FindStringSubmatch(leadingMarks().ReplaceAllString(line, ""))
		}
	case ".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx", ".rb", ".bats":
		groups = calledTest().FindStringSubmatch(line)
	}
	if groups == nil {
		return ""
	}
	return strings.Join(groups[1:], "")
}

// endOfBlock returns the index after the last line of what starts at a line.
func endOfBlock(lines []string, start int) int {
	indent := indentOf(lines[start])
	end := start + 1
	for i := start + 1; i < len(lines); i++ {
		trimmed := strings.TrimSpace(lines[i])
		switch {
		case trimmed == "":
		case indentOf(lines[i]) > indent:
			end = i + 1
		case indentOf(lines[i]) == indent && (trimmed == "end" || strings.ContainsAny(trimmed[:1], "{})")):
			end = i + 1
		default:
			return end
		}
	}
	return end
}

func indentOf(line string) int { return len(line) - len(strings.TrimLeft(line, " \t")) }

// restOfOpening returns the part of a test's first line that belongs to its body.
func restOfOpening(file, line string) string {
	openers := []string{"=>", ") {", "){"}
	if path.Ext(file) == ".py" {
		openers = []string{"):"}
	}
	for _, opener := range openers {
		if _, rest, found := strings.Cut(line, opener); found {
			return strings.TrimLeft(rest, " {")
		}
	}
	return "\n"
}

// plain drops what a change of layout changes.
var plain = strings.NewReplacer(" ", "", "\t", "", "\r", "", "\n", "", "'", `"`)

// statements returns those of a body that do something, up to one that always ends it.
func statements(body string) (all []string) {
	margin := -1
	for line := range strings.Lines(comment().ReplaceAllString(body, "")) {
		if margin < 0 && strings.TrimSpace(line) != "" {
			margin = indentOf(line)
		}
		for i, piece := range strings.Split(line, ";") {
			statement := strings.TrimRight(plain.Replace(piece), ",}")
			if i == 0 && indentOf(line) <= margin && stop().MatchString(statement) {
				return all
			}
			if !idle().MatchString(statement) {
				all = append(all, statement)
			}
		}
	}
	return all
}

// inlineTests starts tests that stand in a file of code, in Rust and for Vitest.
var inlineTests = text.Pattern(`^#\[(cfg\((all\()?test\b|(\w+::)?test\b)|^if \(import\.meta\.vitest\b`)

func hasVitestBlock(content string) bool { return strings.Contains(content, "if (import.meta.vitest") }

func isJavaScript(file string) bool { return javaScriptName().MatchString(file) }

var javaScriptName = text.Pattern(`\.[cm]?[jt]sx?$`)

func isRust(file string) bool { return strings.HasSuffix(file, ".rs") }

// SplitTests takes a source file apart into its code and its tests: the items at the left margin that are marked as such.
func SplitTests(source string) (code, tests string) {
	var codeLines, testLines strings.Builder
	inTest := false
	for line := range strings.Lines(source) {
		inTest = inTest || inlineTests().MatchString(line)
		if !inTest {
			codeLines.WriteString(line)
			continue
		}
		testLines.WriteString(line)
		trimmed := strings.TrimSpace(line)
		atMargin := indentOf(line) == 0
		if atMargin && (strings.HasSuffix(trimmed, "}") || strings.HasSuffix(trimmed, ";")) {
			inTest = false
		}
	}
	return codeLines.String(), testLines.String()
}

// JoinTests returns the code of one version of a file, with the tests of another.
func JoinTests(codeFrom, testsFrom string) string {
	code, _ := SplitTests(codeFrom)
	_, tests := SplitTests(testsFrom)
	return strings.TrimRight(code, "\r\n") + "\n\n" + tests
}
