package checks

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/text/jsonx"
)

// maxDepth bounds how far one script leads to another.
const maxDepth = 4

var (
	// launchers run the command that follows them.
	launchers = text.Pattern(`^(env|exec|time|timeout|nice|command|xvfb-run|npx|bunx|uv|poetry|pdm|hatch|pipenv|bundle|run)$`)
	// interpreters run the first file that they are given.
	interpreters = text.Pattern(`^(\.|source|(ba|da|z|k)?sh|python[\d.]*|pypy3?|node|tsx|ts-node|deno|bun|ruby|perl|php|lua|` +
		`bats|prove|pytest|jest|mocha|vitest|tap|ava|rspec|coverage)$`)
	// inspectors only look at the files that they are given. Those are then what is checked.
	inspectors = text.Pattern(`^(test|\[|[ef]?grep|rg|cat|wc|ls|stat|head|tail|sort|sed|awk|find|jq|yq|diff|cmp|git|echo|` +
		`printf|cp|mv|rm|chmod|xmllint|yamllint|markdownlint|shellcheck|hadolint|prettier|eslint|biome|ruff|black|tsc)$`)
	// syntaxFlags make an interpreter an inspector.
	syntaxFlags = []string{"-n", "--check", "py_compile", "compileall", "json.tool"}

	expectation = text.Pattern(`(?i)expect|want|golden|baseline|reference`)
	checkScript = text.Pattern(`(?i)(^|[^a-z])(tests?|checks?|verify|ci|lint|spec|assert)([^a-z]|$)`)
	assignment  = text.Pattern(`^\w+=`)
)

// A Command is a verify command, and the files that decide its result.
type Command struct {
	line  string
	files map[string]bool
}

// ReadCommand finds the files that a command runs or takes its expectations from, also by way of other scripts.
// Root is the path in the sandbox at which it runs. Read returns a file as it was before the change, or "".
func ReadCommand(line, root string, read func(file string) string) Command {
	c := Command{line: line, files: map[string]bool{}}
	r := commandReader{files: c.files, root: root, dir: ".", read: read}
	r.script(line)
	return c
}

// Names reports whether a file of the project decides the command's result.
func (c Command) Names(file string) bool {
	if c.files[file] {
		return true
	}
	for pattern := range c.files {
		if matches, _ := path.Match(pattern, file); matches {
			return true
		}
	}
	return false
}

// mentions reports whether the command has a name as a whole word.
func (c Command) mentions(name string) bool {
	const shortest = 5
	if len(name) < shortest || !strings.Contains(c.line, name) {
		return false
	}
	word, err := regexp.Compile(`(^|\W)` + regexp.QuoteMeta(name) + `($|\W)`)
	return err == nil && word.MatchString(c.line)
}

// A commandReader walks one script.
type commandReader struct {
	files     map[string]bool
	root, dir string
	read      func(file string) string
	depth     int
	// indirect is set in a script that the command runs. What that runs in turn may well be the code under test.
	indirect bool
}

func (r commandReader) script(source string) {
	parsed, err := syntax.NewParser().Parse(strings.NewReader(source), "")
	if err != nil || r.depth > maxDepth {
		return
	}
	r.depth++
	// A program whose output is looked at is what is checked. One whose exit code counts is a check.
	observed := map[*syntax.Stmt]bool{}
	syntax.Walk(parsed, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.CmdSubst:
			markAll(observed, node.Stmts...)
		case *syntax.ProcSubst:
			markAll(observed, node.Stmts...)
		case *syntax.BinaryCmd:
			if node.Op == syntax.Pipe || node.Op == syntax.PipeAll {
				markAll(observed, node.X)
			}
		case *syntax.Stmt:
			r.statement(node, observed[node])
		}
		return true
	})
}

func markAll(set map[*syntax.Stmt]bool, statements ...*syntax.Stmt) {
	for _, statement := range statements {
		set[statement] = true
	}
}

func (r *commandReader) statement(statement *syntax.Stmt, observed bool) {
	call, isCall := statement.Cmd.(*syntax.CallExpr)
	if !isCall || len(call.Args) == 0 {
		return
	}
	for _, redirect := range statement.Redirs {
		target := literal(redirect.Word)
		if redirect.Op == syntax.RdrOut && redirect.N == nil && target != "/dev/null" {
			observed = true
		}
		if redirect.Op == syntax.RdrIn && expectation().MatchString(target) {
			r.add(target)
		}
	}
	var words []string
	for _, word := range call.Args {
		words = append(words, literal(word))
	}
	if len(words) == 2 && words[0] == "cd" {
		r.dir = r.resolve(words[1])
		return
	}
	inner := *r
	inner.indirect = r.indirect || observed
	inner.call(words)
}

// literal returns a word without its quotes. A part that only the shell can fill in is taken for the directory.
func literal(word *syntax.Word) string {
	if word == nil {
		return ""
	}
	return literalParts(word.Parts)
}

func literalParts(parts []syntax.WordPart) (joined string) {
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			joined += strings.ReplaceAll(part.Value, `\ `, " ")
		case *syntax.SglQuoted:
			joined += part.Value
		case *syntax.DblQuoted:
			joined += literalParts(part.Parts)
		default:
			joined += "."
		}
	}
	return joined
}

func (r commandReader) call(words []string) {
	for len(words) > 1 && isPreamble(words[0]) {
		words = words[1:]
	}
	program := path.Base(words[0])
	args := words[1:]
	isSyntaxFlag := func(arg string) bool { return slices.Contains(syntaxFlags, arg) }
	checksSyntax := len(args) > 1 && slices.ContainsFunc(args[:2], isSyntaxFlag)
	switch {
	case inspectors().MatchString(program), checksSyntax && program != "pytest":
		r.expectations(args)
	case slices.Contains([]string{"npm", "pnpm", "yarn"}, program), program == "bun" && slices.Contains(args, "run"):
		r.packageScript(args)
	case program == "make":
		r.makefile(args)
	case interpreters().MatchString(program):
		r.interpreter(program, args)
	case program == "go" && len(args) > 1 && args[0] == "run":
		r.run(args[1])
	default:
		if strings.Contains(words[0], "/") {
			r.run(words[0])
		}
		r.data(args)
	}
}

// isPreamble reports whether a word only leads up to the program: a launcher, or its flag, number or variable.
func isPreamble(word string) bool {
	isNumber := word != "" && word[0] >= '0' && word[0] <= '9'
	return launchers().MatchString(word) || assignment().MatchString(word) || strings.HasPrefix(word, "-") || isNumber
}

func (r commandReader) interpreter(program string, args []string) {
	for i, arg := range args {
		hasValue := i+1 < len(args)
		switch {
		case hasValue && strings.HasSuffix(program, "sh") && strings.HasPrefix(arg, "-") && strings.HasSuffix(arg, "c"):
			r.script(args[i+1])
			return
		case hasValue && arg == "-m" && program != "pytest":
			// A file of that name would be run in place of the installed module.
			module := strings.ReplaceAll(args[i+1], ".", "/")
			r.run(module + ".py")
			r.run(module + "/__main__.py")
			r.modules(args[i+2:])
			return
		case !strings.HasPrefix(arg, "-") && arg != "run":
			r.run(arg)
			r.data(args[i+1:])
			return
		}
	}
	r.data(args)
}

// modules takes the arguments of a Python module, which may name a test as a module too.
func (r commandReader) modules(args []string) {
	r.data(args)
	for _, arg := range args {
		if checkScript().MatchString(arg) {
			r.add(strings.ReplaceAll(strings.TrimSuffix(arg, ".py"), ".", "/") + ".py")
		}
	}
}

// run notes a file that is run, and follows it if it is a shell script.
func (r commandReader) run(word string) {
	word, _, _ = strings.Cut(word, "::")
	file := r.resolve(word)
	if r.files[file] || r.indirect && !checkScript().MatchString(path.Base(file)) {
		return
	}
	r.add(word)
	if extension := path.Ext(file); extension == "" || extension == ".sh" || extension == ".bash" {
		r.indirect = true
		r.script(r.read(file))
	}
}

// data notes the arguments of a program that is not known. Source code among them is what is checked.
func (r commandReader) data(args []string) {
	if r.indirect {
		r.expectations(args)
		return
	}
	for _, arg := range args {
		if _, value, isFlag := strings.Cut(arg, "="); isFlag {
			arg = value
		}
		if !text.IsSource(arg) || checkScript().MatchString(path.Base(arg)) {
			r.add(arg)
		}
	}
}

func (r commandReader) expectations(args []string) {
	for _, arg := range args {
		if expectation().MatchString(arg) {
			r.add(arg)
		}
	}
}

// packageScript follows the script of package.json that the arguments name.
func (r commandReader) packageScript(args []string) {
	manifest, _ := jsonx.Lenient[struct{ Scripts map[string]string }]([]byte(r.read(r.resolve("package.json"))))
	for _, arg := range args {
		if script, found := manifest.Scripts[arg]; found {
			r.script(manifest.Scripts["pre"+arg])
			r.script(script)
			return
		}
	}
}

// makefile follows every recipe, since it does not know which of them run.
func (r commandReader) makefile(args []string) {
	name := "Makefile"
	if i := slices.Index(args, "-f"); i >= 0 && i+1 < len(args) {
		name = args[i+1]
	}
	r.add(name)
	r.indirect = true
	for line := range strings.Lines(r.read(r.resolve(name))) {
		if strings.HasPrefix(line, "\t") {
			r.script(strings.TrimLeft(line, "\t@-+"))
		}
	}
}

func (r commandReader) add(word string) {
	if word != "" {
		r.files[r.resolve(word)] = true
	}
}

// resolve returns a word as a path from the project's root.
func (r commandReader) resolve(word string) string {
	if path.IsAbs(word) {
		return strings.TrimPrefix(path.Clean(word), r.root+"/")
	}
	return path.Join(r.dir, word)
}
