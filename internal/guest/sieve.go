//go:build linux

package guest

import (
	"fmt"
	"regexp/syntax"
	"slices"
	"unicode/utf8"
)

const (
	maxSieveStates = 2000
	rowSize        = 1 << 8 // one entry for each byte
	// In a sieve's table, a state is the offset of its row. The first rows stand for these.
	unbuilt    = 0
	candidate  = 1 * rowSize
	firstState = 2 * rowSize
)

// A sieve finds the lines that may match a pattern, at one table look-up a byte:
// package regexp takes some fifty times as long.
// It is a lazy DFA that errs towards a match, so the pattern itself has the last word: it takes every assertion
// as true, and gives up on a line that is not ASCII. It is not safe for concurrent use.
type sieve struct {
	program *syntax.Prog
	table   []uint32
	// sets holds each state's instructions, and states the reverse.
	sets   [][]uint32
	states map[string]uint32
	start  uint32
}

func newSieve(program *syntax.Prog) *sieve {
	s := &sieve{
		program: program,
		table:   make([]uint32, firstState),
		sets:    make([][]uint32, firstState/rowSize),
		states:  map[string]uint32{},
	}
	s.start = s.state(nil)
	return s
}

// state returns the state in which the given instructions, and a new attempt, are about to run.
func (s *sieve) state(pending []uint32) uint32 {
	var set []uint32
	seen := map[uint32]bool{}
	pending = append(pending, uint32(s.program.Start))
	for len(pending) > 0 {
		at := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		if seen[at] {
			continue
		}
		seen[at] = true
		switch inst := s.program.Inst[at]; inst.Op {
		case syntax.InstMatch:
			return candidate
		case syntax.InstAlt, syntax.InstAltMatch:
			pending = append(pending, inst.Out, inst.Arg)
		case syntax.InstCapture, syntax.InstEmptyWidth, syntax.InstNop:
			pending = append(pending, inst.Out)
		case syntax.InstFail:
		default:
			set = append(set, at)
		}
	}
	slices.Sort(set)
	key := fmt.Sprint(set)
	if s.states[key] == unbuilt {
		if len(s.sets) > maxSieveStates {
			return candidate
		}
		s.states[key] = uint32(len(s.table))
		s.sets = append(s.sets, set)
		s.table = append(s.table, make([]uint32, rowSize)...)
	}
	return s.states[key]
}

func (s *sieve) step(from uint32, b byte) uint32 {
	switch {
	case b == '\n':
		return s.start
	case b >= utf8.RuneSelf:
		return candidate
	}
	var next []uint32
	for _, at := range s.sets[from/rowSize] {
		if inst := &s.program.Inst[at]; inst.MatchRune(rune(b)) {
			next = append(next, inst.Out)
		}
	}
	return s.state(next)
}

// index returns a position in the first line of text that may match, or -1.
func (s *sieve) index(text []byte) int {
	state := s.start
	table := s.table
	if state == candidate {
		return 0
	}
	for i, b := range text {
		next := table[state+uint32(b)]
		if next < firstState {
			if next == unbuilt {
				next = s.step(state, b)
				s.table[state+uint32(b)] = next
				table = s.table // step may have grown it
			}
			if next == candidate {
				return i
			}
		}
		state = next
	}
	return -1
}
