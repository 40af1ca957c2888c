package scaffold

import (
	"cmp"
	"path"
	"regexp"
	"strings"

	"github.com/paddock/paddock/internal/text"
)

const (
	// maxIndirection is how many scripts deep a command is followed, and maxReach how much of them is read.
	maxIndirection = 4
	maxReach       = 64 << 10
)

var (
	makeCall    = text.Pattern(`(?m)(?:^|[\s(;&])(?:make|\$\(MAKE\))((?:[ \t]+[\w./:=-]+)+)`)
	scriptCall  = text.Pattern(`\b(?:npm|pnpm|yarn|bun)(?: run| run-script)? ([\w:.-]+)`)
	shellScript = text.Pattern(`(?:^|\s)((?:\./)?[\w./-]+\.sh|\./[\w./-]+|(?:bin|scripts?)/[\w-]+)(?:\s|$)`)
	comment     = text.Pattern(`(?m)^\s*#.*$`)
)

// reach returns a command, followed by the text of the Makefile's targets, the package's scripts and the shell scripts
// that it runs from this folder. It tells what a command is for. Nothing of it is ever run.
func (f folder) reach(command string) string {
	all := command
	seen := map[string]bool{}
	latest := command
	for range maxIndirection {
		found := ""
		for _, called := range f.calledBy(latest) {
			if !seen[called] && len(all)+len(found) < maxReach {
				seen[called] = true
				found += "\n" + comment().ReplaceAllString(text.Head(called, maxReach), "")
			}
		}
		all += found
		latest = found
	}
	return all
}

func (f folder) calledBy(commands string) (called []string) {
	for _, match := range makeCall().FindAllStringSubmatch(commands, -1) {
		for _, target := range strings.Fields(match[1]) {
			called = append(called, f.makeRule(target))
		}
	}
	for _, match := range scriptCall().FindAllStringSubmatch(commands, -1) {
		scripts := decode[nodePackage](f, "package.json").Scripts
		called = append(called, scripts["pre"+match[1]], scripts[match[1]])
	}
	for _, match := range shellScript().FindAllStringSubmatch(commands, -1) {
		name := path.Clean(match[1])
		// A wrapper such as gradlew is a tool, and says nothing of the project.
		if !strings.HasSuffix(name, "w") && strings.HasPrefix(f.peek(name), "#!") {
			called = append(called, f.peek(name))
		}
	}
	return called
}

func (f folder) makefile() string {
	return f.read(cmp.Or(f.existing("GNUmakefile", "Makefile", "makefile")...))
}

// hasTarget reports whether the folder's Makefile has a rule of that name.
func (f folder) hasTarget(target string) bool { return f.makeRule(target) != "" }

var makeVariable = text.Pattern(`\$[({](\w+)[)}]`)

// makeRule returns the commands of a target, after a call of make for its prerequisites, or "" if there is none such.
// It fills in the variables that have a plain value.
func (f folder) makeRule(target string) string {
	content := strings.ReplaceAll(f.makefile(), "\\\n", " ")
	pattern := `(?m)^(?:[\w./-]+ +)*` + regexp.QuoteMeta(target) + `(?: +[\w./-]+)* *:((?:[^=\n].*)?)((?:\n(?:\t.*|#.*|$))*)`
	match := regexp.MustCompile(pattern).FindStringSubmatch(content)
	if match == nil {
		return ""
	}
	prerequisites, _, _ := strings.Cut(match[1], "#")
	return makeVariable().ReplaceAllStringFunc("make "+prerequisites+match[2], func(use string) string {
		return cmp.Or(first(`(?m)^`+use[2:len(use)-1]+`\s*[?:]?=[ \t]*(.*)`, content), use)
	})
}
