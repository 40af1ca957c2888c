package policy

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// A patternList is a key whose patterns join those of the earlier files.
type patternList struct {
	name, doc string
	// exceptions is set if each pattern allows more, and so takes trust. Otherwise only a negated one does.
	exceptions bool
	field      func(*Policy) *[]Pattern
	written    func(*file) []string
}

func (l patternList) key() key {
	return key{
		name:  l.name,
		doc:   l.doc + ", in gitignore syntax",
		kind:  listKind,
		adds:  true,
		set:   l.set,
		check: l.check,
		show:  l.show,
	}
}

func (l patternList) set(p *Policy, f *file) (widens bool, _ error) {
	all := slices.Clip(*l.field(p))
	for _, glob := range l.written(f) {
		glob = strings.TrimSpace(glob)
		if rest, ok := strings.CutPrefix(glob, "./"); ok {
			glob = "/" + rest
		}
		all = append(all, Pattern{Dir: f.dir, Glob: glob})
		if l.exceptions || strings.HasPrefix(glob, "!") {
			widens = true
		}
	}
	*l.field(p) = all
	return widens, nil
}

func (l patternList) check(p *Policy) error {
	for _, pattern := range *l.field(p) {
		if err := checkGlob(pattern.Glob); err != nil {
			return err
		}
	}
	return nil
}

func (l patternList) show(p *Policy) string {
	var globs []string
	for _, pattern := range *l.field(p) {
		globs = append(globs, pattern.Glob)
	}
	return list(globs)
}

// Each of these would match nothing, and so hide nothing, without a word.
var deadGlob = regexp.MustCompile(`^$|^[#~]|^!?/*$|[\r\n]|//|(^|/)\.\.?(/|$)|\\[\w.]|\\$|\{.*,.*\}`)

func checkGlob(glob string) error {
	unbraced := strings.NewReplacer("{", "", "}", "").Replace(glob)
	if deadGlob.MatchString(glob) || !doublestar.ValidatePattern(unbraced) {
		return fmt.Errorf(`has %q, which can match no file; `+
			`use gitignore syntax, with forward slashes and no braces, such as "secrets/" or "*.sql"`, glob)
	}
	return nil
}

// A stringList is a key whose list replaces the earlier one. It takes trust, unless it is empty and not the image's.
type stringList struct {
	name, doc string
	field     func(*Policy) *[]string
	written   func(*file) []string
	// needsNoTrust is set if the list allows a sandbox nothing.
	needsNoTrust bool
	// checkEntry, if there is one, refuses an entry. An empty one is always refused.
	checkEntry func(string) error
}

func (l stringList) key() key {
	return key{
		name:  l.name,
		doc:   l.doc,
		kind:  listKind,
		set:   l.set,
		check: l.check,
		show:  func(p *Policy) string { return list(*l.field(p)) },
	}
}

func (l stringList) set(p *Policy, f *file) (widens bool, _ error) {
	var all []string
	for _, value := range l.written(f) {
		all = append(all, strings.TrimSpace(value))
	}
	*l.field(p) = all
	if strings.HasPrefix(l.name, "image.") {
		p.Image.Dir = f.dir
		return true, nil
	}
	return len(all) > 0 && !l.needsNoTrust, nil
}

func (l stringList) check(p *Policy) error {
	for _, value := range *l.field(p) {
		if value == "" {
			return errors.New("has an empty entry; remove it")
		}
		if l.checkEntry == nil {
			continue
		}
		if err := l.checkEntry(value); err != nil {
			return err
		}
	}
	return nil
}

func list(values []string) string {
	quoted := make([]string, len(values))
	for i, value := range values {
		quoted[i] = strconv.Quote(value)
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}
