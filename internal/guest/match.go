//go:build linux

package guest

import (
	"bytes"
	"fmt"
	"regexp"
	"regexp/syntax"
	"strconv"
	"strings"

	"github.com/paddock/paddock/internal/text"
)

// A matcher finds the lines of a text that match a pattern.
type matcher struct {
	pattern *regexp.Regexp
	// literal is in every match. Looking for it is far cheaper than running the pattern.
	literal []byte
	rare    int // the index of its rarest byte
	program *syntax.Prog
	// These are one worker's own.
	sieve  *sieve
	buffer []byte
}

func (m matcher) fork() *matcher {
	m.sieve, m.buffer = newSieve(m.program), make([]byte, grepBuffer)
	return &m
}

func newMatcher(pattern string) (*matcher, error) {
	compiled, err := regexp.Compile(pattern)
	if err != nil {
		return nil, fmt.Errorf("%w (the syntax is RE2; put a backslash before a literal bracket)", err)
	}
	tree, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return nil, err
	}
	program, err := syntax.Compile(tree.Simplify())
	literal := []byte(requiredLiteral(tree))
	return &matcher{pattern: compiled, literal: literal, rare: rarest(literal), program: program}, err
}

func requiredLiteral(tree *syntax.Regexp) (longest string) {
	switch tree.Op {
	case syntax.OpLiteral:
		// U+FFFD in a pattern also matches bytes that are not UTF-8.
		if literal := string(tree.Rune); tree.Flags&syntax.FoldCase == 0 && !bytes.Contains([]byte(literal), []byte("\uFFFD")) {
			return literal
		}
	case syntax.OpCapture, syntax.OpPlus, syntax.OpConcat:
		for _, part := range tree.Sub {
			if literal := requiredLiteral(part); len(literal) > len(longest) {
				longest = literal
			}
		}
	default:
	}
	return longest
}

// index returns a position in the first line that is worth a look, or -1.
func (m *matcher) index(text []byte) int {
	if len(m.literal) == 0 {
		return m.sieve.index(text)
	}
	// A search goes at the speed at which it can skip to its first byte, so it starts from the rarest.
	for at := m.rare; at < len(text); {
		i := bytes.Index(text[at:], m.literal[m.rare:])
		if i < 0 {
			break
		} else if bytes.HasPrefix(text[at+i-m.rare:], m.literal) {
			return at + i
		}
		at += i + 1
	}
	return -1
}

// commonBytes is in falling order of how often source code has them.
const commonBytes = " \te0t,ranisxo.c()l1upd/f=m\"_gh:2{}bv"

func rarest(literal []byte) (at int) {
	for i, b := range literal {
		if rank := strings.IndexByte(commonBytes, literal[at]); rank >= 0 && uint(strings.IndexByte(commonBytes, b)) > uint(rank) {
			at = i
		}
	}
	return at
}

// scan appends "NUMBER:line" for each matching line of chunk, whose first line has the given number.
func (m *matcher) scan(hits []string, chunk []byte, number int) []string {
	for counted, at := 0, 0; at < len(chunk) && len(hits) <= maxMatches; {
		i := m.index(chunk[at:])
		if i < 0 {
			break
		}
		start := at + bytes.LastIndexByte(chunk[at:at+i], '\n') + 1
		line, _, _ := bytes.Cut(chunk[start:], []byte("\n"))
		at = start + len(line) + 1
		line = bytes.TrimSuffix(line, []byte("\r"))
		if m.sieve.index(line) >= 0 && m.pattern.Match(line) {
			number += bytes.Count(chunk[counted:start], []byte("\n"))
			counted = start
			hits = append(hits, strconv.Itoa(number)+":"+m.excerpt(line))
		}
	}
	return hits
}

// excerpt keeps the part of a long line that holds the match.
func (m *matcher) excerpt(line []byte) string {
	prefix := ""
	if len(line) > maxMatchBytes {
		if from := m.pattern.FindIndex(line)[0] - maxMatchBytes/3; from > 0 {
			prefix, line = "…", line[from:]
		}
	}
	return prefix + text.Clean(text.Clip(string(line), maxMatchBytes))
}
