package tries

import (
	"context"
	"log/slog"

	"github.com/paddock/paddock/internal/delegate"
	"github.com/paddock/paddock/internal/delegate/report"
	"github.com/paddock/paddock/internal/spec"
	"github.com/paddock/paddock/internal/store"
	"github.com/paddock/paddock/internal/workcopy"
)

// A Plan is all that the tries of one delegation go by.
type Plan struct {
	Project workcopy.Project
	// Verify is the command that checks the work, or "". VerifyAsked is set if the caller named it, and not the policy.
	Verify      string
	VerifyAsked bool
	// Checker runs that. If it is nil, NoChecker says why.
	Checker   workcopy.Checker
	NoChecker string
	// AwaitBaseline has even a single try without repairs learn whether verify fails already, which NeedsAnother depends on.
	AwaitBaseline bool

	// First makes the first try. Escalate names the backends that may take over, in order.
	First    Worker
	Escalate []string
	// Another plans a further try. Backend 0 is the first's, and 1 the first of Escalate. The account follows its prompt.
	Another func(ctx context.Context, backend int, account string) (Worker, error)

	Attempts, Repairs int
	Limits            spec.Limits

	Log Log
	// Caller is nil if the delegation has no session.
	Caller Caller
	// Progress is told what the delegation waits for, and Debug of faults of Paddock's own.
	Progress func(line string)
	Debug    *slog.Logger
}

func (p *Plan) makesOneTry() bool { return p.Attempts <= 1 && len(p.Escalate) == 0 }

// checksOnce reports whether the verdict decides nothing, so that verify only follows the work.
func (p *Plan) checksOnce() bool { return p.Repairs == 0 && p.makesOneTry() }

// A Worker is the delegate for one try, with what its kind has decided.
type Worker struct {
	delegate.Plan
	Delegate delegate.Delegate
	Agent    string
	// NewConversation is set if it starts with an empty conversation, in a session that has one.
	NewConversation bool
	// TakeSlot waits for a place among the delegates that may work at once.
	TakeSlot func(context.Context) (release func(), err error)
}

// Log is told all that the tries do. Its methods may be called from any goroutine.
type Log interface {
	Step(try int, step report.Step)
	Notice(text string)
	// Tally gives the state of every try so far. It is saved with the next event that changes the delegation's row.
	Tally([]store.Try)
	// TryChanged says that a try has started or ended, or with a message that it was sent back for a repair.
	TryChanged(try int, repair string)
	// Keeps says that the session now keeps another try's changes, so that a follow-up must go to that worker.
	Keeps(Worker)
}

// Caller is a delegate.Session that serves all tries.
type Caller interface {
	// Steers returns the messages that a try has not heard. With last, if there are none, no more are accepted.
	Steers(try int, last bool) []string
	Ask(ctx context.Context, question delegate.Question) (answer string, _ error)
	History(ctx context.Context) (delegate.History, error)
	Bookmark(ctx context.Context) (report.Bookmark, error)
}

// Result is what the tries came to. All but the last two fields are of the try that the session keeps.
type Result struct {
	Worker Worker
	// Err is how the delegation ended.
	Err     error
	Answer  report.Result
	Changes workcopy.Changes
	// Verify is nil if there is no verdict.
	Verify *store.Verification
	// NeedsAnother is set if a further backend would have taken over.
	NeedsAnother bool

	MalformedCalls int
	// Others holds the workers of the tries that were not kept.
	Others []Worker
}
