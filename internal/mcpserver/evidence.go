package mcpserver

import (
	"github.com/paddock/paddock/internal/store"
	"github.com/paddock/paddock/internal/text"
)

// evidence is what Paddock itself has seen of a delegation's work.
type evidence struct {
	Changes *store.Changes      `json:"changes,omitempty"`
	Verify  *store.Verification `json:"verify,omitempty"`
	Tries   []store.Try         `json:"tries,omitempty"`
}

// evidenceOf cuts each field that can be long to about room bytes. A diff is whole, or left out.
func evidenceOf(row store.Delegation, changes *store.Changes, verify *store.Verification, room int) evidence {
	e := evidence{Changes: changes, Verify: verify}
	for _, t := range row.Tries {
		t.Usage = nil
		e.Tries = append(e.Tries, t)
	}
	e.Tries = lastThatFit(e.Tries, room)
	if changes != nil {
		changes.Summary = clip(changes.Summary, room)
		changes.Flags = take(&pager{room: room / 2}, changes.Flags)
	}
	if verify != nil {
		verify.Command = clip(verify.Command, room/4)
		verify.Output = text.Tail(verify.Output, len(fit(verify.Output, room)))
		verify.Reason = clip(verify.Reason, room/2)
		verify.Files = take(&pager{room: room / 2}, verify.Files)
	}
	if sizeOf(e) > 5*room {
		e.dropDiff()
	}
	return e
}

func (e evidence) dropDiff() {
	if e.Changes != nil {
		e.Changes.Diff = ""
	}
}
