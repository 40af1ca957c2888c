package checks

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/text"
)

var (
	word = text.Pattern(`[\pL_$][\pL\pN_$]*`)
	// definition finds the name that a line defines. One of its groups has that.
	definition = text.Pattern(strings.Join([]string{
		`\b(?:def|function\*?|class|fn|fun|type|struct|enum|trait|interface|const|let|var|val)\s+(\w+)`,
		`^func (?:\(.*?\) )?(\w+)`,
		`\b(?:exports|prototype)\.(\w+)\s*=`,
		`^(\w+)\s*(?::[^=]*)?=[^=]`,
		`^\s*(?:[\w<>\[\],.?]+\s+)*(\w+)\([^()]*\)[^;=()]*\{`,
	}, "|"))
)

// findRenames returns the names that the code defined, and that it now defines in the same way under another name.
// The old name must be gone from the changed code, and the new one be new to it.
func findRenames(parts []Part) map[string]string {
	var before, after strings.Builder
	for _, part := range parts {
		if part.Role == Code && text.IsSource(part.Path) && !isProse(part.Path) || part.Role == Mixed {
			before.WriteString(codeOf(part.Before) + "\n")
			after.WriteString(codeOf(part.After) + "\n")
		}
	}
	gone := definitionsOnlyIn(before.String(), after.String())
	come := definitionsOnlyIn(after.String(), before.String())
	renames := map[string]string{}
	for shape, names := range gone {
		// Several of one shape are taken in their order.
		if len(names) == len(come[shape]) {
			for i, name := range names {
				renames[name] = come[shape][i]
			}
		}
	}
	return renames
}

func codeOf(file patch.File) string {
	code, _ := SplitTests(file.Content)
	return code
}

// definitionsOnlyIn returns the names that code defines and other code never has, by the rest of their line.
func definitionsOnlyIn(code, other string) map[string][]string {
	isInOther := map[string]bool{}
	for _, name := range word().FindAllString(quotedText().ReplaceAllString(comment().ReplaceAllString(other, ""), ""), -1) {
		isInOther[name] = true
	}
	isKept := map[string]bool{}
	for line := range strings.Lines(other) {
		isKept[line] = true
	}
	byShape := map[string][]string{}
	for line := range strings.Lines(code) {
		if isKept[line] {
			continue
		}
		groups := definition().FindStringSubmatch(line)
		if groups == nil {
			continue
		}
		if name := strings.Join(groups[1:], ""); !isInOther[name] {
			shape := strings.Join(strings.Fields(renamed(line, map[string]string{name: "_"})), "")
			byShape[shape] = append(byShape[shape], name)
		}
	}
	return byShape
}

var quotedText = text.Pattern(`(?s)""".*?"""|"[^"\n]*"|'[^'\n]*'`)

// renamed replaces whole words.
func renamed(content string, renames map[string]string) string {
	if len(renames) == 0 {
		return content
	}
	return word().ReplaceAllStringFunc(content, func(name string) string {
		if to, found := renames[name]; found {
			return to
		}
		return name
	})
}

// OnlyFollowsRenames reports whether the part is known to differ in nothing but the code's new names.
func (p Part) OnlyFollowsRenames() bool { return !p.Opaque && p.Before == p.After }

// OldTests returns the part as it was, except that it follows the code's renames.
// A word in a message may or may not have followed, so a line that the change has kept is taken from there.
func (p Part) OldTests() patch.File {
	if p.Before == p.Written.Before {
		return p.Before
	}
	asWritten := map[string]string{}
	written := slices.Collect(strings.Lines(p.Written.After.Content))
	for i, line := range slices.Collect(strings.Lines(p.After.Content)) {
		asWritten[line] = written[i]
	}
	old := p.Before
	var content strings.Builder
	for line := range strings.Lines(old.Content) {
		content.WriteString(cmp.Or(asWritten[line], line))
	}
	old.Content = content.String()
	return old
}

// UsedRenames lists the renames that tests have followed, as "OLD to NEW".
func (c Change) UsedRenames() (used []string) {
	for _, name := range slices.Sorted(maps.Keys(c.Renames)) {
		follows := func(part Part) bool {
			before := part.Written.Before.Content
			return part.Role != Code && renamed(before, map[string]string{name: c.Renames[name]}) != before
		}
		if slices.ContainsFunc(c.Parts, follows) {
			used = append(used, name+" to "+c.Renames[name])
		}
	}
	return used
}

// Successors maps the name of each test that the change has renamed to its new one.
func (c Change) Successors() map[string]string {
	var gone, come []declaration
	for _, part := range c.Parts {
		before := declared(part.Path, part.Written.Before.Content)
		after := declared(part.Path, part.Written.After.Content)
		// The names are as written, and the statements follow the code's renames.
		gone = append(gone, namedOnlyIn(before, after, declared(part.Path, part.Before.Content))...)
		come = append(come, namedOnlyIn(after, before, declared(part.Path, part.After.Content))...)
	}
	successors := map[string]string{}
	for _, old := range gone {
		best := -1
		fewest := 0
		for i, candidate := range come {
			lost := len(without(old.statements, candidate.statements))
			if isMostlyKept(old, lost) && (best < 0 || lost < fewest) {
				best = i
				fewest = lost
			}
		}
		if best >= 0 {
			successors[old.name] = come[best].name
			come = slices.Delete(come, best, best+1)
		}
	}
	return successors
}

// namedOnlyIn returns the tests whose names others lacks, with the statements that compared has for them.
func namedOnlyIn(tests, others, compared []declaration) (only []declaration) {
	named := byName(others)
	for i, test := range tests {
		if len(compared) == len(tests) {
			test.statements = compared[i].statements
		}
		if len(named[test.name]) == 0 {
			only = append(only, test)
		}
	}
	return only
}

// without returns the items that others lacks.
func without(items, others []string) []string {
	has := map[string]bool{}
	for _, other := range others {
		has[other] = true
	}
	return slices.DeleteFunc(slices.Clone(items), func(item string) bool { return has[item] })
}
