package repo

import (
	"cmp"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/paddock/paddock/internal/host/env"
	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/project/ignore"
	"github.com/paddock/paddock/internal/text"
)

// Conversions knows how git changes a file's content between the work tree and a commit. It is not safe for concurrent use.
type Conversions struct {
	repo     Repo
	settings Settings
	// user has the lines of the user's own attributes file, and info those of the repository's.
	user, info []attributeLine
	// dirs has those of each directory's .gitattributes, once that has been read.
	dirs map[string][]attributeLine
}

// An attributeLine gives attributes to the paths that match it, or defines the macro of a name.
type attributeLine struct {
	paths      ignore.Rules
	macro      string
	attributes []string
}

// Conversions reads the settings. Replaced gives other content to attributes files, by their paths from the root.
func (r Repo) Conversions(e env.Env, replaced map[string]string) *Conversions {
	c := &Conversions{repo: r, settings: r.Settings(e), dirs: map[string][]attributeLine{}}
	const builtin = "[attr]binary -diff -merge -text\n"
	c.user = parseAttributes(".", builtin+c.settings.UserFile(e, "core.attributesfile", "attributes"))
	info, _ := fsinfo.ReadFile(filepath.Join(r.CommonDir, "info", "attributes"), maxPointer)
	c.info = parseAttributes(".", string(info))
	for file, content := range replaced {
		c.dirs[path.Dir(file)] = parseAttributes(path.Dir(file), content)
	}
	return c
}

var quotedPattern = text.Pattern(`^"(?:\\.|[^"\\])*"`)

func parseAttributes(dir, content string) (lines []attributeLine) {
	for line := range strings.Lines(strings.TrimPrefix(content, "\uFEFF")) {
		line = strings.TrimSpace(line)
		fields := strings.Fields(line)
		if quoted := quotedPattern().FindString(line); quoted != "" {
			unquoted, _ := strconv.Unquote(quoted) // a broken one matches nothing
			fields = append([]string{unquoted}, strings.Fields(line[len(quoted):])...)
		}
		if len(fields) < 2 || strings.HasPrefix(line, "#") {
			continue
		}
		if macro, isMacro := strings.CutPrefix(fields[0], "[attr]"); isMacro {
			lines = append(lines, attributeLine{macro: macro, attributes: fields[1:]})
		} else {
			lines = append(lines, attributeLine{paths: ignore.Rules{}.With(dir, fields[0]), attributes: fields[1:]})
		}
	}
	return lines
}

func (c *Conversions) linesIn(dir string) []attributeLine {
	lines, isRead := c.dirs[dir]
	if !isRead {
		content, _ := fsinfo.ReadFile(filepath.Join(c.repo.Root, dir, ".gitattributes"), maxPointer)
		lines = parseAttributes(dir, string(content))
		c.dirs[dir] = lines
	}
	return lines
}

// attributes returns a file's. One that is set is "true", and one that is unset "false".
func (c *Conversions) attributes(file string) map[string]string {
	lines := c.info
	for dir := file; dir != "."; {
		dir = path.Dir(dir)
		lines = slices.Concat(c.linesIn(dir), lines)
	}
	lines = slices.Concat(c.user, lines)
	macros := map[string][]string{}
	for _, line := range lines {
		macros[line.macro] = line.attributes
	}
	values := map[string]string{}
	var assign func(attributes []string, depth int)
	assign = func(attributes []string, depth int) {
		const maxDepth = 5 // macros can name each other
		for _, attribute := range attributes {
			name, value, hasValue := strings.Cut(attribute, "=")
			switch {
			case hasValue:
				values[name] = value
			case strings.HasPrefix(name, "-"):
				values[name[1:]] = "false"
			case strings.HasPrefix(name, "!"):
				delete(values, name[1:])
			case depth < maxDepth:
				values[name] = "true"
				assign(macros[name], depth+1)
			}
		}
	}
	for _, line := range lines {
		if line.paths.Match(file, false) {
			assign(line.attributes, 0)
		}
	}
	return values
}

// A Conversion is what git does to one file.
type Conversion struct {
	// Unsupported names one that Paddock does not make, or is "".
	Unsupported string
	// KeepsModes is false if git disregards the work tree's executable bits.
	KeepsModes bool

	// text is "true" if line endings are converted, and "auto" if that depends on the content.
	text string
	// checksOutCRLF is set if the work tree gets those.
	checksOutCRLF bool
}

// For returns the conversion of a path from the root.
func (c *Conversions) For(file string) Conversion {
	values := c.attributes(file)
	conversion := Conversion{KeepsModes: !IsFalse(c.settings.Get("core.filemode"))}
	for _, name := range []string{"ident", "working-tree-encoding", "filter"} {
		if value := values[name]; value != "" && value != "false" {
			conversion.Unsupported = strings.TrimSuffix(name+"="+value, "=true")
		}
	}
	autoCRLF := strings.ToLower(c.settings.Get("core.autocrlf"))
	converts := autoCRLF != "" && !IsFalse(autoCRLF)
	conversion.text = cmp.Or(values["text"], values["crlf"])
	switch {
	case conversion.text == "input", conversion.text == "" && values["eol"] != "":
		conversion.text = "true"
	case conversion.text == "" && converts:
		conversion.text = "auto"
	}
	usual := strings.ToLower(c.settings.Get("core.eol"))
	if converts && autoCRLF == "input" {
		usual = "lf"
	} else if converts || usual != "lf" && runtime.GOOS == "windows" {
		usual = "crlf"
	}
	conversion.checksOutCRLF = cmp.Or(values["eol"], usual) == "crlf"
	return conversion
}

// IsFalse reports whether the value of a setting turns that off.
func IsFalse(value string) bool {
	return slices.Contains([]string{"false", "no", "off", "0"}, strings.ToLower(value))
}

// ToCommit returns a file's content as `git add` would store it, given what is committed at its path.
func (c Conversion) ToCommit(content, committed string) string {
	// Where git only guesses, it leaves a file alone that was committed with CRLF.
	hasCRLF := isText(committed) && strings.Contains(committed, "\r\n")
	if c.text == "true" || c.text == "auto" && isText(content) && !hasCRLF {
		return strings.ReplaceAll(content, "\r\n", "\n")
	}
	return content
}

// ToWorkTree returns committed content as a checkout would write it.
func (c Conversion) ToWorkTree(content string) string {
	if c.checksOutCRLF && (c.text == "true" || c.text == "auto" && isText(content) && !strings.Contains(content, "\r")) {
		return strings.ReplaceAll(strings.ReplaceAll(content, "\r\n", "\n"), "\n", "\r\n")
	}
	return content
}

// isText is git's guess for line endings: no NUL, no carriage return on its own, and few control characters.
func isText(content string) bool {
	controls := 0
	for _, c := range []byte(strings.TrimSuffix(content, "\x1a")) {
		if c == 0x7f || c < ' ' && !strings.ContainsRune("\b\t\x1b\f\r\n", rune(c)) {
			controls++
		}
	}
	returns := strings.Count(content, "\r")
	printable := len(content) - controls - returns - strings.Count(content, "\n")
	return !strings.Contains(content, "\x00") && returns == strings.Count(content, "\r\n") && printable>>7 >= controls
}
