package loop

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"

	"github.com/paddock/paddock/internal/delegate/report"
	"github.com/paddock/paddock/internal/text/jsonx"
)

const (
	longestCycle = 4
	warnAfter    = 3
	stopAfter    = 5
)

// repeats notices a turn, or a short cycle of turns, that keeps coming with the same calls and the same results.
type repeats struct {
	turn   [sha256.Size]byte
	recent [longestCycle][sha256.Size]byte // the latest first
	// matched holds, for each length of cycle, how many turns in a row equalled the one that far back.
	matched [longestCycle]int
	// count is how often the most repeated cycle has run.
	count int
}

func (r *repeats) add(call report.Step) {
	arguments := call.Arguments
	if fields, err := jsonx.Lenient[map[string]json.RawMessage]([]byte(arguments)); err == nil {
		arguments = string(jsonx.Raw(fields)) // in one order and spacing
	}
	r.turn = sha256.Sum256(fmt.Appendf(r.turn[:], "%q %q %s", call.Tool, arguments, call.Text))
}

// endTurn returns the count if this turn has raised it, and else 0.
func (r *repeats) endTurn() int {
	before := r.count
	r.count = 0
	for back, earlier := range r.recent {
		if earlier == r.turn {
			r.matched[back]++
		} else {
			r.matched[back] = 0
		}
		r.count = max(r.count, 1+r.matched[back]/(back+1))
	}
	copy(r.recent[1:], r.recent[:])
	r.recent[0] = r.turn
	r.turn = [sha256.Size]byte{}
	if r.count > before {
		return r.count
	}
	return 0
}
