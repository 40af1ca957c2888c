package session

import (
	"github.com/paddock/paddock/internal/delegate/report"
	"github.com/paddock/paddock/internal/store"
)

// add notes a try that is about to start.
func (r *recorder) add(t *try) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.tries = append(r.tries, t)
}

// numberOf returns what the events of a try carry: 0 for the first, while there may be no other.
func (r *recorder) numberOf(t *try) int {
	if t.number == 1 && !r.numbered {
		return 0
	}
	return t.number
}

func (r *recorder) tryStarts(t *try) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.row.Status == store.Queued {
		r.row.Status = store.Running
		r.appendWithRow(newEvent(store.StatusChanged, store.Data{Status: store.Running}))
	}
	if t.number == 2 && !r.numbered {
		r.logTry(r.tries[0], "") // its end, which was not worth an event while it was the only one
	}
	if r.numberOf(t) > 0 {
		r.logTry(t, "")
	}
}

func (r *recorder) tryEnded(t *try) {
	r.mu.Lock()
	defer r.mu.Unlock()
	t.ended = true
	t.used = t.result.Usage
	r.count()
	if r.numberOf(t) > 0 {
		r.logTry(t, "")
	}
}

// mayRepair reports whether a try has a repair left, and a turn for it.
func (r *Run) mayRepair(t *try) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	limit := r.plan.Limits.MaxIterations
	return t.repairs < r.plan.repairs() && (limit == 0 || t.turns < limit)
}

func (r *recorder) repairStarts(t *try, message string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	t.repairs++
	r.logTry(t, message)
}

// logTry needs mu held.
func (r *recorder) logTry(t *try, repair string) {
	r.count()
	data := store.Data{Status: r.row.Status, Try: r.numberOf(t), TryState: new(r.stateOf(t)), Repair: repair}
	r.appendWithRow(newEvent(store.StatusChanged, data))
}

// stateOf needs mu held.
func (r *recorder) stateOf(t *try) store.Try {
	state := store.Try{
		Number:  t.number,
		Backend: t.backend,
		Model:   t.model,
		Repairs: t.repairs,
		Turns:   t.turns,
		Usage:   tokensOf(t.used),
		CostUSD: t.used.CostUSD,
		Anew:    t.anew,
	}
	if t.ended {
		state.Ending = string(ending(t.err))
		state.Verdict = t.grade()
	}
	return state
}

// setLead gives the session to a try, for the case that the process dies.
func (r *recorder) setLead(t *try) {
	r.mu.Lock()
	defer r.mu.Unlock()
	settings := r.promote(t)
	r.count()
	event := newEvent(store.StatusChanged, store.Data{Status: r.row.Status})
	r.write(store.Entry{Event: event, Row: new(r.row), Settings: settings})
}

// promote makes a try the lead, and returns the session's settings if those change with that. It needs mu held.
func (r *recorder) promote(t *try) *store.Settings {
	r.lead = t
	r.row.Backend = t.backend
	r.row.Model = t.model
	if r.session == nil || len(r.tries) < 2 {
		return nil
	}
	settings := r.session.Settings
	t.takeOver(&settings)
	return &settings
}

// spent notes a try's totals, which are saved with the row's next change.
func (r *recorder) spent(t *try, turns int, used report.Usage) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !t.ended {
		t.turns = turns
		t.used = used
		r.count()
	}
}

// costBesides returns what the other tries are known to have cost.
func (r *recorder) costBesides(t *try) float64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.knownCost(t)
}

// knownCost needs mu held.
func (r *recorder) knownCost(besides *try) (usd float64) {
	for _, t := range r.tries {
		if t != besides && t.used.CostUSD != nil {
			usd += *t.used.CostUSD
		}
	}
	return usd
}

// count sums the tries into the row. The cost is unknown if that of any try which got a reply is. It needs mu held.
func (r *recorder) count() {
	var sum report.Usage
	var states []store.Try
	var turns int
	var priced, unpriced bool
	for _, t := range r.tries {
		turns += t.turns
		sum.Reported = sum.Reported || t.used.Reported
		sum.PromptTokens += t.used.PromptTokens
		sum.CachedTokens += t.used.CachedTokens
		sum.CompletionTokens += t.used.CompletionTokens
		priced = priced || t.used.CostUSD != nil
		unpriced = unpriced || t.used.CostUSD == nil && t.turns > 0
		state := r.stateOf(t)
		state.Kept = t == r.lead
		states = append(states, state)
	}
	if len(states) > 1 {
		r.row.Tries = states
	}
	if !r.oneShot {
		r.row.Iterations = &turns
	}
	r.row.CostUSD = nil
	if priced && !unpriced {
		r.row.CostUSD = new(r.knownCost(nil))
	}
	if priced && r.supplied != nil {
		r.supplied.Spent(r.knownCost(nil))
	}
	r.usage = tokensOf(sum)
	if r.usage != nil {
		r.row.PromptTokens = &r.usage.Prompt
		r.row.CompletionTokens = &r.usage.Completion
		r.row.TotalTokens = &r.usage.Total
		r.row.CachedTokens = r.usage.Cached
	}
}

// tokensOf returns nil if the provider counted none.
func tokensOf(used report.Usage) *store.Usage {
	if !used.Reported {
		return nil
	}
	return &store.Usage{
		Prompt:     used.PromptTokens,
		Cached:     used.CachedTokens,
		Completion: used.CompletionTokens,
		Total:      used.PromptTokens + used.CompletionTokens,
	}
}
