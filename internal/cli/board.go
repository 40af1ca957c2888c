package cli

import (
	"fmt"
	"os"
	"strings"
	"sync"

	"github.com/paddock/paddock/internal/eval"
	"github.com/paddock/paddock/internal/text"
)

const (
	barWidth = 24
	// shownTrials is how many of the running trials a board names.
	shownTrials = 8
)

// A board prints a line for each trial that ends. On a terminal it keeps the totals and the running trials below those.
type board struct {
	print func(line string)
	live  bool

	mu sync.Mutex
	// footer is the totals and the running trials, and drawn is how many such lines the terminal shows.
	footer []string
	drawn  int
}

func (a *app) newBoard() *board {
	live := isTerminal(os.Stderr) && a.host.Env.Get("CI") == "" && a.host.Env.Get("TERM") != "dumb"
	return &board{print: a.progress, live: live}
}

func (b *board) say(line string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.redraw(line)
}

func (b *board) watch(s eval.State) {
	b.mu.Lock()
	defer b.mu.Unlock()
	done := s.Passed + s.Failed + s.Errors
	filled := barWidth * done / s.Total
	bar := strings.Repeat("█", filled) + strings.Repeat("░", barWidth-filled)
	totals := fmt.Sprintf("%s %d/%d · %d passed · %d failed · %s · $%.4f",
		bar, done, s.Total, s.Passed, s.Failed, text.Count(s.Errors, "error"), s.SpentUSD)
	b.footer = []string{totals}
	for _, name := range s.Running[:min(len(s.Running), shownTrials)] {
		b.footer = append(b.footer, "  "+text.Line(name, 200))
	}
	ended := ""
	if t := s.Ended; t != nil {
		about := fmt.Sprintf("%s · %s · %.1f s %s", t.Task, t.Backend, t.Seconds, t.Notes())
		ended = fmt.Sprintf("[%d/%d] %-6s %s", done, s.Total, t.Outcome, text.Line(about, 600))
	}
	b.redraw(ended)
}

// redraw prints a line, unless it is empty, above the footer.
func (b *board) redraw(above string) {
	b.erase()
	if above != "" {
		b.print(above)
	}
	if b.live && len(b.footer) > 0 {
		// With wrapping off, each line takes one row, however narrow the terminal.
		const wrapOff, wrapOn = "\x1b[?7l", "\x1b[?7h"
		fmt.Fprint(os.Stderr, wrapOff+strings.Join(b.footer, "\n")+"\n"+wrapOn)
		b.drawn = len(b.footer)
	}
}

// erase takes the footer off the terminal.
func (b *board) erase() {
	if b.drawn > 0 {
		fmt.Fprintf(os.Stderr, "\x1b[%dA\x1b[J", b.drawn)
		b.drawn = 0
	}
}
