// Package ignore matches slash-separated paths against rules in gitignore syntax.
package ignore

import (
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// Rules is an ordered list of rules, of which the last that matches decides.
// The zero value matches nothing. A value is never changed, so it can be shared.
type Rules struct{ list []rule }

// A rule is one line of an ignore file.
type rule struct {
	prefix   string // the directory that holds the rule, with a final slash
	glob     string
	literal  bool
	anchored bool
	dirOnly  bool
	negated  bool
}

// Of returns the rules for patterns that stand at the root.
func Of(patterns ...string) Rules { return Rules{}.With("", strings.Join(patterns, "\n")) }

// With returns r followed by the rules in content, an ignore file that lies in dir.
func (r Rules) With(dir, content string) Rules {
	prefix := ""
	if dir != "" && dir != "." {
		prefix = dir + "/"
	}
	list := slices.Clip(r.list)
	for line := range strings.Lines(strings.TrimPrefix(content, "\uFEFF")) {
		if parsed, ok := parse(line); ok {
			parsed.prefix = prefix
			list = append(list, parsed)
		}
	}
	return Rules{list}
}

// Braces are plain characters in gitignore syntax.
var braces = strings.NewReplacer(`\\`, `\\`, `\{`, `\{`, `\}`, `\}`, "{", `\{`, "}", `\}`)

func parse(line string) (r rule, ok bool) {
	line = strings.TrimRight(line, "\r\n")
	if trimmed := strings.TrimRight(line, " "); strings.HasSuffix(trimmed, `\`) && trimmed != line {
		line = trimmed + " "
	} else {
		line = trimmed
	}
	if strings.HasPrefix(line, "#") {
		return r, false
	}
	line, r.negated = strings.CutPrefix(line, "!")
	line, r.dirOnly = strings.CutSuffix(line, "/")
	r.anchored = strings.Contains(line, "/")
	if strings.HasSuffix(line, "/**") {
		line += "/*" // what is inside, but not the directory itself
	}
	r.glob = braces.Replace(strings.TrimPrefix(line, "/"))
	r.literal = !strings.ContainsAny(r.glob, `*?[\`)
	return r, r.glob != "" && doublestar.ValidatePattern(r.glob)
}

// Match reports whether the rules exclude path itself. It suits a walk that skips what is excluded.
func (r Rules) Match(path string, isDir bool) bool {
	name := path[strings.LastIndexByte(path, '/')+1:]
	for i := len(r.list) - 1; i >= 0; i-- {
		rule := &r.list[i]
		subject, inside := strings.CutPrefix(path, rule.prefix)
		if !inside || rule.dirOnly && !isDir {
			continue
		}
		if !rule.anchored {
			subject = name
		}
		if rule.literal && rule.glob == subject || !rule.literal && doublestar.MatchUnvalidated(rule.glob, subject) {
			return !rule.negated
		}
	}
	return false
}

// Covers reports whether the rules exclude path or a directory above it.
func (r Rules) Covers(path string, isDir bool) bool {
	for i := range len(path) {
		if path[i] == '/' && r.Match(path[:i], true) {
			return true
		}
	}
	return r.Match(path, isDir)
}

// Folded returns rules that match, in any letter case, the paths that went through Fold.
func Folded(patterns ...string) Rules { return Rules{}.With("", Fold(strings.Join(patterns, "\n"))) }

// Fold maps all the cases of a letter to one.
func Fold(s string) string { return strings.ToLower(strings.ToUpper(s)) }
