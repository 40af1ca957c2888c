package policy

import (
	"errors"
	"fmt"
	"io"
	"os"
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
	// lines has the line of each key that it sets.
	lines map[string]int
}

func readText(path string) (string, error) {
	if info, err := os.Stat(path); err != nil {
		return "", err
	} else if !info.Mode().IsRegular() || info.Size() > maxFile {
		return "", fmt.Errorf("%s is not a regular file of at most 256 KiB", path)
	}
	opened, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer opened.Close()
	content, err := io.ReadAll(transform.NewReader(io.LimitReader(opened, maxFile), unicode.BOMOverride(transform.Nop)))
	if err == nil && (!utf8.Valid(content) || slices.Contains(content, 0)) {
		err = fmt.Errorf("%s is not UTF-8 text; save it as UTF-8", path)
	}
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(content)), err
}

// parse reads a project's file, or with user the [policy] table of config.toml.
func parse(path, content string, user bool) (*file, error) {
	f := &file{path: path, lines: map[string]int{}}
	s := scanner{file: f, user: user, spelling: map[string]string{}}
	s.parser.Reset([]byte(content))
	for table := ""; s.err == nil && s.parser.NextExpression(); {
		if node := s.parser.Expression(); node.Kind == unstable.KeyValue {
			s.visit(table, node)
		} else {
			table = s.visit("", node)
		}
	}
	if s.err != nil {
		return nil, s.err
	}
	var err error
	if user {
		err = toml.Unmarshal([]byte(content), &struct{ Policy *document }{&f.document})
	} else {
		err = toml.Unmarshal([]byte(content), &f.document)
	}
	if failure, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := failure.Position()
		reason := strings.NewReplacer("toml: ", "", "U+00C2 'Â'", "(a no-break space, or another that is not ASCII)").Replace(failure.Error())
		if k := s.keyAt(line); k != nil && s.parser.Error() == nil && !strings.Contains(reason, "already") {
			reason = k.name + " must be " + k.kind.words
		} else if s.parser.Error() != nil {
			reason += " (this is TOML: strings take straight quotes)"
		}
		return nil, fmt.Errorf("%s: line %d: %s", path, line, reason)
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return f, nil
}

// A scanner finds each key's line, and refuses the keys that the decoder would pass over or merge.
type scanner struct {
	*file
	user     bool
	parser   unstable.Parser
	spelling map[string]string
	err      error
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

func (s *scanner) note(written string, line int) {
	name, ours := strings.ToLower(written), true
	if s.user {
		name, ours = strings.CutPrefix(name, "policy.")
	}
	if s.err != nil || !ours || strings.HasPrefix(name, "env.") {
		return
	}
	known := []string{"mounts.source", "mounts.target"}
	for _, k := range keys {
		section, _, _ := strings.Cut(k.name, ".")
		known = append(known, k.name, section)
	}
	switch first, seen := s.spelling[name]; {
	case !slices.Contains(known, name):
		s.err = fmt.Errorf("%s: line %d: unknown key %.100q; the nearest is %q", s.path, line, written, nearest(name, known))
	case seen && first != written:
		s.err = fmt.Errorf("%s: line %d: %q is also written %q, on line %d; use one spelling", s.path, line, written, first, s.lines[name])
	case !seen:
		s.spelling[name], s.lines[name] = written, line
	}
}

// keyAt returns the key whose value stands on a line.
func (s *scanner) keyAt(line int) (found *key) {
	latest := 0
	for _, at := range s.lines {
		if at <= line {
			latest = max(latest, at)
		}
	}
	for i, k := range keys {
		if latest > 0 && s.lines[k.name] == latest || k.name == "mounts" && latest > 0 && (s.lines["mounts.source"] == latest || s.lines["mounts.target"] == latest) {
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
		return min(2*levenshtein.ComputeDistance(word, candidate), 2*levenshtein.ComputeDistance(last(word), last(candidate))+1)
	}
	return slices.MinFunc(candidates, func(a, b string) int { return distance(a) - distance(b) })
}
