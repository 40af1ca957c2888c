//go:build linux

package filetools

import (
	"fmt"
	"regexp/syntax"
	"slices"
	"unicode/utf8"
)

const (
	maxPrefilterStates = 2000
	rowSize            = 1 << 8 // one entry for each byte
	// In a prefilter's table, a state is the offset of its row. The first two rows are no states:
	// unbuilt marks a step that has not been worked out, and candidate one after which the line may match.
	unbuilt    = 0
	candidate  = 1 * rowSize
	firstState = 2 * rowSize
)

// A prefilter finds the lines that may match a pattern, at one table look-up a byte:
// package regexp takes some fifty times as long.
// It is a lazy DFA that never misses a match, but may report a false one: it takes every assertion as true,
// and reports every line that is not ASCII. So the pattern must confirm each line. It is not safe for concurrent use.
type prefilter struct {
	program *syntax.Prog
	table   []uint32
	// sets holds each state's instructions, and states the reverse.
	sets   [][]uint32
	states map[string]uint32
	start  uint32
}

func newPrefilter(program *syntax.Prog) *prefilter {
	p := &prefilter{
		program: program,
		table:   make([]uint32, firstState),
		sets:    make([][]uint32, firstState/rowSize),
		states:  map[string]uint32{},
	}
	p.start = p.state(nil)
	return p
}

// state returns the state in which the given instructions, and a new attempt, are about to run.
func (p *prefilter) state(pending []uint32) uint32 {
	var set []uint32
	seen := map[uint32]bool{}
	pending = append(pending, uint32(p.program.Start))
	for len(pending) > 0 {
		at := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		if seen[at] {
			continue
		}
		seen[at] = true
		switch inst := p.program.Inst[at]; inst.Op {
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
	if p.states[key] == unbuilt {
		if len(p.sets) > maxPrefilterStates {
			return candidate
		}
		p.states[key] = uint32(len(p.table))
		p.sets = append(p.sets, set)
		p.table = append(p.table, make([]uint32, rowSize)...)
	}
	return p.states[key]
}

func (p *prefilter) step(from uint32, b byte) uint32 {
	switch {
	case b == '\n':
		return p.start
	case b >= utf8.RuneSelf:
		return candidate
	}
	var next []uint32
	for _, at := range p.sets[from/rowSize] {
		if inst := &p.program.Inst[at]; inst.MatchRune(rune(b)) {
			next = append(next, inst.Out)
		}
	}
	return p.state(next)
}

// index returns a position in the first line of text that may match, or -1.
func (p *prefilter) index(text []byte) int {
	state := p.start
	table := p.table
	if state == candidate {
		return 0
	}
	for i, b := range text {
		next := table[state+uint32(b)]
		if next < firstState {
			if next == unbuilt {
				next = p.step(state, b)
				p.table[state+uint32(b)] = next
				table = p.table // step may have grown it
			}
			if next == candidate {
				return i
			}
		}
		state = next
	}
	return -1
}
