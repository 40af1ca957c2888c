package mine

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/eval/repotask"
)

// A trial is a candidate that is being decided. Its other fields may be read once done is closed.
type trial struct {
	*candidate
	done chan struct{}
	note note
	task repotask.Entry
	err  error
}

// Execute goes from the newest commit to the oldest, until the file has enough tasks. Each is added as soon as it is proved.
func (m *Miner) Execute(ctx context.Context) (Summary, error) {
	ctx, stop := context.WithCancel(ctx)
	var open []*trial
	defer func() {
		stop()
		for _, t := range open {
			<-t.done
		}
	}()
	// settle concludes the oldest trials, in their order, for as long as there are too many.
	settle := func(tooMany func() bool) error {
		for len(open) > 0 && tooMany() {
			oldest := open[0]
			open = open[1:]
			if err := m.conclude(oldest); err != nil {
				return err
			}
		}
		return nil
	}
	// No more are tried than the file has room for.
	isFull := func() bool { return len(open) >= m.Parallel || m.summary.Tasks+len(open) >= m.Limit }
	for c, err := range m.candidates(ctx) {
		if err == nil && m.summary.Tasks < m.Limit {
			open = append(open, m.start(ctx, c))
			err = settle(isFull)
		}
		if err != nil || m.summary.Tasks >= m.Limit {
			return m.summary, err
		}
	}
	err := settle(func() bool { return true })
	return m.summary, err
}

// candidates yields those that the file has never had. An error ends them.
func (m *Miner) candidates(ctx context.Context) iter.Seq2[*candidate, error] {
	return func(yield func(*candidate, error) bool) {
		for c, err := range m.commits(ctx) {
			var found *candidate
			if err == nil && !m.hasHad(c.id) {
				found, err = m.candidateOf(ctx, c)
			}
			if (found != nil || err != nil) && !yield(found, err) {
				return
			}
		}
	}
}

func (m *Miner) hasHad(id string) bool {
	isIt := func(written string) bool { return strings.HasPrefix(id, written) }
	return slices.ContainsFunc(m.inFile, isIt) || slices.Contains(m.notebook.read(id).WrittenTo, m.Out)
}

func (m *Miner) start(ctx context.Context, c *candidate) *trial {
	t := &trial{candidate: c, done: make(chan struct{}), task: c.entry()}
	go func() {
		defer close(t.done)
		t.note, t.err = m.decide(ctx, c)
		if t.err == nil && t.note.Reason == "" {
			t.err = m.describe(ctx, c, &t.task)
		}
	}()
	return t
}

// decide runs nothing for a candidate that an earlier run has decided under the same policy.
func (m *Miner) decide(ctx context.Context, c *candidate) (_ note, err error) {
	known := m.notebook.read(c.id)
	if reason := c.objection(); reason != "" {
		return note{rejection: rejection{Reason: reason}}, nil
	}
	if known.Conditions == m.conditions {
		return known, nil
	}
	known.Conditions = m.conditions
	known.rejection, err = m.prove(ctx, c)
	if err := cmp.Or(context.Cause(ctx), err); err != nil || known.Reason != "" && !known.Reason.lasts() {
		return known, err
	}
	return known, m.notebook.write(c.id, known)
}

// describe gives a task its statement and its marks.
func (m *Miner) describe(ctx context.Context, c *candidate, entry *repotask.Entry) error {
	tests, code, err := m.newTestsAndCode(ctx, c)
	if err != nil {
		return err
	}
	needed, err := m.neededNames(ctx, c, tests, code)
	if err == nil && m.Backend != "" {
		m.rewrite(ctx, entry, tests, needed)
	}
	entry.Notes = notesOn(entry.Prompt, needed)
	return cmp.Or(context.Cause(ctx), err)
}

// conclude waits for a trial, and adds its task to the file or counts why not.
func (m *Miner) conclude(t *trial) error {
	<-t.done
	if t.err != nil {
		return t.err
	}
	m.summary.Candidates++
	decision := Decision{Name: t.task.Name, Reason: t.note.Reason, Notes: t.task.Notes}
	if t.note.Reason != "" {
		m.summary.Dropped[t.note.Reason]++
		decision.Notes = []string{t.note.Detail}
		m.Watch(decision, m.summary)
		return nil
	}
	if err := appendTask(m.Out, t.task); err != nil {
		return err
	}
	m.summary.Tasks++
	m.summary.Added++
	if len(t.task.Notes) > 0 {
		m.summary.Marked++
	}
	m.Watch(decision, m.summary)
	t.note.WrittenTo = append(t.note.WrittenTo, m.Out)
	return m.notebook.write(t.id, t.note)
}
