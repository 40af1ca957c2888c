//go:build linux

package filetools

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/paddock/paddock/internal/text"
)

// A matcher finds the lines of a text that match a pattern.
type matcher struct {
	pattern *regexp.Regexp
	// literal is in every match. Looking for it is far cheaper than running the pattern.
	literal []byte
	rare    int // the index of its rarest byte
	// anyCase is set if the literal is folded, and so the text must be.
	anyCase bool
	program *syntax.Prog
	// beyondASCII is set if the pattern names a character that other encodings write otherwise.
	beyondASCII bool
	// These are one worker's own.
	prefilter      *prefilter
	buffer, folded []byte
}

// forWorker returns a copy for one worker.
func (m matcher) forWorker() *matcher {
	m.prefilter = newPrefilter(m.program)
	m.buffer = make([]byte, grepBuffer)
	return &m
}

var namesNonASCII = text.Pattern(`[^\x00-\x7f]|\\p|\\x[{89a-fA-F]`)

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
	m := &matcher{pattern: compiled, program: program}
	m.beyondASCII = namesNonASCII().MatchString(pattern)
	m.requireLiteral(tree)
	if m.anyCase {
		m.literal = fold(nil, m.literal)
	}
	m.rare = rarest(m.literal)
	return m, err
}

// requireLiteral finds the longest literal that every match has.
func (m *matcher) requireLiteral(tree *syntax.Regexp) {
	switch tree.Op {
	case syntax.OpLiteral:
		anyCase := tree.Flags&syntax.FoldCase != 0
		// U+FFFD also matches bytes that are not UTF-8, and K and S have a third case that is not ASCII.
		unreliable := func(r rune) bool {
			return r == utf8.RuneError || anyCase && (r >= utf8.RuneSelf || strings.ContainsRune("kKsS", r))
		}
		for part := range strings.FieldsFuncSeq(string(tree.Rune), unreliable) {
			if len(part) > len(m.literal) {
				m.literal = []byte(part)
				m.anyCase = anyCase
			}
		}
	case syntax.OpCapture, syntax.OpPlus, syntax.OpConcat:
		for _, part := range tree.Sub {
			m.requireLiteral(part)
		}
	default:
	}
}

// fold copies text with the bit of ASCII's lower case set in every byte, eight at a time.
// That merges other bytes too, which only adds lines to look at.
func fold(into, text []byte) []byte {
	into = slices.Grow(into[:0], len(text)+8)[:len(text)]
	copy(into, text)
	for rest := into[:len(text)+7]; len(rest) >= 8; rest = rest[8:] {
		binary.LittleEndian.PutUint64(rest, binary.LittleEndian.Uint64(rest)|0x2020202020202020)
	}
	return into
}

// index returns a position in the first line that is worth a look, or -1.
func (m *matcher) index(text []byte) int {
	if len(m.literal) == 0 {
		return m.prefilter.index(text)
	}
	// A search goes at the speed at which it can skip to its first byte, so it starts from the rarest.
	for at := m.rare; at < len(text); {
		i := bytes.Index(text[at:], m.literal[m.rare:])
		if i < 0 {
			break
		}
		if bytes.HasPrefix(text[at+i-m.rare:], m.literal) {
			return at + i
		}
		at += i + 1
	}
	return -1
}

// commonBytes is in falling order of how often source code has them.
const commonBytes = " \te0t,ranisxo.c()l1upd/f=m\"_gh:2{}bv"

// rarest returns the index of the first of the bytes that source code has least often.
func rarest(literal []byte) (at int) {
	for i, b := range literal {
		if rarity(b) > rarity(literal[at]) {
			at = i
		}
	}
	return at
}

func rarity(b byte) int {
	if rank := strings.IndexByte(commonBytes, b); rank >= 0 {
		return rank
	}
	return len(commonBytes)
}

// scan appends "NUMBER:line" for each matching line of chunk, whose first line has the given number.
func (m *matcher) scan(hits []string, chunk []byte, number int) []string {
	searched := chunk
	if m.anyCase {
		m.folded = fold(m.folded, chunk)
		searched = m.folded
	}
	counted := 0 // where the line that has that number starts
	at := 0
	for at < len(chunk) && len(hits) <= maxMatches {
		i := m.index(searched[at:])
		if i < 0 {
			break
		}
		start := at + bytes.LastIndexByte(chunk[at:at+i], '\n') + 1
		line, _, _ := bytes.Cut(chunk[start:], []byte("\n"))
		at = start + len(line) + 1
		line = bytes.TrimSuffix(line, []byte("\r"))
		if m.prefilter.index(line) >= 0 && m.pattern.Match(line) {
			number += bytes.Count(chunk[counted:start], []byte("\n"))
			counted = start
			hits = append(hits, strconv.Itoa(number)+":"+m.excerpt(line))
		}
	}
	return hits
}

// excerpt keeps the part of a long line that holds the match.
func (m *matcher) excerpt(line []byte) string {
	whole := string(line)
	if len(whole) <= maxMatchBytes {
		return text.Clean(whole)
	}
	// Both cuts move outward to the end of a word, so that the match stays.
	from := max(m.pattern.FindIndex(line)[0]-maxMatchBytes/3, 0)
	start := len(text.HeadWords(whole, from))
	end := len(whole) - len(text.TailWords(whole, max(len(whole)-from-maxMatchBytes, 0)))
	excerpt := text.Clean(text.Clip(whole[start:], end-start))
	if start > 0 {
		return "…" + excerpt
	}
	return excerpt
}
