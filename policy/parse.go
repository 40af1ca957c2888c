package policy

import (
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxFile = 256 << 10

// A file is one parsed policy.
type file struct {
	document
	path string
	// dir is where its patterns and inputs start.
	dir string
	// isUsers is set for the user's own settings.
	isUsers bool
	// lines has the line of each key that it sets.
	lines map[string]int
}

func readText(path string) (string, error) {
	info, err := os.Stat(path)
	if err != nil {
		return "", err
	}
	if !info.Mode().IsRegular() || info.Size() > maxFile {
		return "", fmt.Errorf("%s is not a regular file of at most 256 KiB", path)
	}
	opened, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer opened.Close()
	decoded := transform.NewReader(io.LimitReader(opened, maxFile), unicode.BOMOverride(transform.Nop))
	content, err := io.ReadAll(decoded)
	if err != nil {
		return "", err
	}
	if !utf8.Valid(content) || slices.Contains(content, 0) {
		return "", fmt.Errorf("%s is not UTF-8 text; save it as UTF-8", path)
	}
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(content)), nil
}

// parse reads a project's file, or with user the [policy] table of config.toml.
func parse(path, content string, user bool) (*file, error) {
	f := &file{path: path, lines: map[string]int{}}
	s := scanner{file: f, user: user, spelling: map[string]string{}}
	if err := s.scan(content); err != nil {
		return nil, err
	}
	var err error
	if user {
		err = toml.Unmarshal([]byte(content), &struct{ Policy *document }{&f.document})
	} else {
		err = toml.Unmarshal([]byte(content), &f.document)
	}
	if failure, ok := errors.AsType[*toml.DecodeError](err); ok {
		return nil, s.explain(failure)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return f, nil
}

// A scanner finds each key's line, and refuses the keys that the decoder would pass over or merge.
type scanner struct {
	*file
	user   bool
	parser unstable.Parser
	// spelling has each key as it was first written, by its name in lower case.
	spelling map[string]string
	err      error
}

// scan leaves errors of syntax to the decoder, which says where they are.
func (s *scanner) scan(content string) error {
	s.parser.Reset([]byte(content))
	table := ""
	for s.err == nil && s.parser.NextExpression() {
		if node := s.parser.Expression(); node.Kind == unstable.KeyValue {
			s.visit(table, node)
		} else {
			table = s.visit("", node)
		}
	}
	return s.err
}

// explain words the decoder's failure for the person who wrote the file.
func (s *scanner) explain(failure *toml.DecodeError) error {
	line, _ := failure.Position()
	plainly := strings.NewReplacer("toml: ", "", "U+00C2 'Â'", "(a no-break space, or another that is not ASCII)")
	reason := plainly.Replace(failure.Error())
	k := s.keyAt(line)
	switch {
	case s.parser.Error() != nil:
		reason += " (this is TOML: strings take straight quotes)"
	case k != nil && !strings.Contains(reason, "already"):
		reason = k.name + " must be " + k.kind.words
	}
	return fmt.Errorf("%s: line %d: %s", s.path, line, reason)
}

// visit checks the key of a table or a pair, and the keys inside its value. It returns the key in full.
func (s *scanner) visit(prefix string, node *unstable.Node) string {
	full := prefix
	for parts := node.Key(); parts.Next(); {
		// A dot inside quotes separates nothing.
		full += "." + strings.ReplaceAll(string(parts.Node().Data), ".", "․")
		s.note(full[1:], s.parser.Shape(parts.Node().Raw).Start.Line)
	}
	if node.Kind == unstable.KeyValue {
		s.inside(full, node.Value())
	}
	return full
}

func (s *scanner) inside(prefix string, value *unstable.Node) {
	for children := value.Children(); children.Next() && s.err == nil; {
		if child := children.Node(); child.Kind == unstable.KeyValue {
			s.visit(prefix, child)
		} else {
			s.inside(prefix, child)
		}
	}
}

// variableKey matches the keys that name variables, which are free, and in which letter case counts.
var variableKey = regexp.MustCompile(`^(services\.[^.]*\.)?env\.`)

// note records the line of a key, or refuses the key.
func (s *scanner) note(written string, line int) {
	name := strings.ToLower(written)
	ours := true
	if s.user {
		name, ours = strings.CutPrefix(name, "policy.")
	}
	if s.err != nil || !ours || variableKey.MatchString(name) {
		return
	}
	known := serviceKeyNames(name)
	if known == nil {
		known = knownNames()
	}
	first, seen := s.spelling[name]
	switch {
	case !slices.Contains(known, name):
		s.err = fmt.Errorf("%s: line %d: unknown key %.100q; the nearest is %q",
			s.path, line, written, nearest(name, known))
	case seen && first != written:
		s.err = fmt.Errorf("%s: line %d: %q is also written %q, on line %d; use one spelling",
			s.path, line, written, first, s.lines[name])
	case !seen:
		s.spelling[name] = written
		s.lines[name] = line
	}
}

// knownNames returns every key and table that a file may have.
func knownNames() []string {
	known := []string{"mounts.source", "mounts.target"}
	for _, k := range keys {
		section, _, _ := strings.Cut(k.name, ".")
		known = append(known, k.name, section)
	}
	return known
}

// keyAt returns the key whose value stands on a line.
func (s *scanner) keyAt(line int) (found *key) {
	latest := 0
	for _, at := range s.lines {
		if at <= line {
			latest = max(latest, at)
		}
	}
	if latest == 0 {
		return nil
	}
	if ofService := s.serviceKeyAt(latest); ofService != nil {
		return ofService
	}
	inMount := s.lines["mounts.source"] == latest || s.lines["mounts.target"] == latest
	for i, k := range keys {
		if s.lines[k.name] == latest || k.name == "mounts" && inMount {
			found = &keys[i]
		}
	}
	return found
}

// nearest also finds a key that is spelled right but stands in the wrong table.
func nearest(word string, candidates []string) string {
	last := func(s string) string { return s[strings.LastIndexByte(s, '.')+1:] }
	word = word[:min(len(word), 100)]
	distance := func(candidate string) int {
		whole := levenshtein.ComputeDistance(word, candidate)
		inAnyTable := levenshtein.ComputeDistance(last(word), last(candidate))
		return min(2*whole, 2*inAnyTable+1) // the whole name wins a tie
	}
	return slices.MinFunc(candidates, func(a, b string) int { return distance(a) - distance(b) })
}
