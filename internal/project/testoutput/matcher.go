package testoutput

import (
	"encoding/binary"
	"regexp/syntax"
	"slices"
	"sync"
	"unicode/utf8"
)

const (
	// rowSize is the length of a state's row in the table, which has an entry for each ASCII character.
	rowSize = utf8.RuneSelf
	// unknown marks a step that has not been worked out. No step leads to the first state, so it can be 0.
	unknown = 0
	// These bound a matcher's memory, to some 10 MB. Past either, it forgets all and starts again.
	maxStates     = 4000
	maxOtherSteps = 200_000
)

// programs holds the compiled expressions, in the order of their traits' bits.
var programs = sync.OnceValue(func() (compiled []*syntax.Prog) {
	for _, expression := range expressions {
		tree, _ := syntax.Parse(expression, syntax.Perl) // a test compiles them with package regexp too
		program, _ := syntax.Compile(tree.Simplify())
		compiled = append(compiled, program)
	}
	return compiled
})

// A matcher tells which of the expressions match a line, at one table look-up a character. Package regexp gives
// the same answers, and takes a hundred times as long.
//
// It is a deterministic automaton, built as the text needs it. A state stands for all the places that the expressions'
// programs can have reached. The zero value is ready, and is not safe for concurrent use.
type matcher struct {
	states []state
	// rows finds a state's row, which is its number times rowSize, by its key.
	rows map[string]uint32
	// table holds the row that follows each row and ASCII character, and otherSteps that for any other character.
	table      []uint32
	otherSteps map[uint64]uint32
}

// A state is what is known after some characters of a line.
type state struct {
	// places holds, for each program, the instructions at which its attempts go on.
	places [len(expressions)][]uint32
	// previous stands for the last character, as far as ^ and \b can tell: 'a', ' ', or -1 for none.
	previous rune
	// found holds the expressions that have matched, and foundAtEnd those that have if the line ends here.
	found, foundAtEnd traits
}

// match takes a line without a line feed.
func (m *matcher) match(line string) traits {
	if m.states == nil || len(m.states) > maxStates || len(m.otherSteps) > maxOtherSteps {
		*m = matcher{rows: map[string]uint32{}, otherSteps: map[uint64]uint32{}}
		m.rowOf(state{previous: -1})
	}
	var row uint32
	table := m.table
	for _, char := range line {
		var next uint32
		if char < rowSize {
			next = table[row+uint32(char)]
		} else {
			next = m.otherSteps[otherStep(row, char)]
		}
		if next == unknown {
			next = m.addStep(row, char)
			table = m.table // it may have grown
		}
		row = next
	}
	return m.states[row/rowSize].foundAtEnd
}

func otherStep(row uint32, char rune) uint64 { return uint64(row)<<32 | uint64(char) }

func (m *matcher) addStep(row uint32, char rune) uint32 {
	next := m.rowOf(m.states[row/rowSize].after(char))
	if char < rowSize {
		m.table[row+uint32(char)] = next
	} else {
		m.otherSteps[otherStep(row, char)] = next
	}
	return next
}

// rowOf adds a state unless it is known.
func (m *matcher) rowOf(s state) uint32 {
	key := []byte{byte(s.previous), byte(s.found)}
	for _, places := range s.places {
		key = binary.AppendUvarint(key, uint64(len(places)))
		for _, place := range places {
			key = binary.AppendUvarint(key, uint64(place))
		}
	}
	row, isKnown := m.rows[string(key)]
	if !isKnown {
		row = uint32(len(m.table))
		s.foundAtEnd = s.after(-1).found
		m.rows[string(key)] = row
		m.states = append(m.states, s)
		m.table = append(m.table, make([]uint32, rowSize)...)
	}
	return row
}

// after returns the state that follows a character, or for -1 the end of the line.
func (s state) after(char rune) state {
	next := state{previous: ' ', found: s.found}
	if syntax.IsWordChar(char) {
		next.previous = 'a'
	}
	for i, program := range programs() {
		if s.found.has(1 << i) {
			continue
		}
		places, matched := advance(program, s.places[i], syntax.EmptyOpContext(s.previous, char), char)
		next.places[i] = places
		if matched {
			next.found |= 1 << i
		}
	}
	return next
}

// advance runs a program over one character, from some places and from its start. Holds is the assertions that are true
// in front of the character. It returns the places that are reached, unless the program matches first.
func advance(program *syntax.Prog, from []uint32, holds syntax.EmptyOp, char rune) (reached []uint32, matched bool) {
	pending := append(slices.Clone(from), uint32(program.Start))
	seen := make([]bool, len(program.Inst))
	for len(pending) > 0 {
		at := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		if seen[at] {
			continue
		}
		seen[at] = true
		switch inst := &program.Inst[at]; inst.Op {
		case syntax.InstMatch:
			return nil, true
		case syntax.InstAlt, syntax.InstAltMatch:
			pending = append(pending, inst.Out, inst.Arg)
		case syntax.InstCapture, syntax.InstNop:
			pending = append(pending, inst.Out)
		case syntax.InstEmptyWidth:
			if syntax.EmptyOp(inst.Arg)&^holds == 0 {
				pending = append(pending, inst.Out)
			}
		default:
			if inst.MatchRune(char) {
				reached = append(reached, inst.Out)
			}
		}
	}
	slices.Sort(reached)
	return slices.Compact(reached), false
}
