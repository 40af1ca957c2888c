package box

import (
	"slices"
	"strings"
	"sync"
)

// maxListed bounds the refusals, and the notes on rejected changes, that one result or one sandbox's notices name.
const maxListed = 5

// notices holds what the caller and the delegate must be told besides their results.
type notices struct {
	// toCaller may be nil.
	toCaller func(notice string)

	mu       sync.Mutex
	notified map[string]bool
	// untold and untoldRefusals wait for the delegate's next result. Most clients do not show a proxy's reason.
	untold, untoldRefusals []string
	// notifiedRefusals holds the few refusals of which the caller is told.
	notifiedRefusals []string
}

// notify tells the caller something, once.
func (n *notices) notify(notice string) {
	n.mu.Lock()
	isNew := !n.notified[notice]
	if n.notified == nil {
		n.notified = map[string]bool{}
	}
	n.notified[notice] = true
	n.mu.Unlock()
	if isNew && n.toCaller != nil {
		n.toCaller(notice)
	}
}

// tell gives a note to the caller, and to the delegate with its next result.
func (n *notices) tell(note string) {
	n.mu.Lock()
	if !slices.Contains(n.untold, note) {
		n.untold = append(n.untold, note)
	}
	n.mu.Unlock()
	n.notify(note)
}

// tellOnly is tell, and drops the earlier notes that the delegate has not had yet.
func (n *notices) tellOnly(note string) {
	n.mu.Lock()
	n.untold = nil
	n.mu.Unlock()
	n.tell(note)
}

// putBack keeps a note for the delegate's next result, since the call that took it shows the delegate nothing.
func (n *notices) putBack(note string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if note != "" {
		n.untold = append(n.untold, note)
	}
}

// refused notes why the proxy refused a request.
func (n *notices) refused(refusal string) {
	n.mu.Lock()
	n.untoldRefusals = addIfRoom(n.untoldRefusals, refusal)
	n.notifiedRefusals = addIfRoom(n.notifiedRefusals, refusal)
	worthANotice := slices.Contains(n.notifiedRefusals, refusal)
	n.mu.Unlock()
	if worthANotice {
		n.notify("Network access was refused: " + refusal + ".")
	}
}

func addIfRoom(list []string, item string) []string {
	if len(list) >= maxListed || slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}

// take returns the notes for the delegate's next result, and forgets them.
func (n *notices) take() (notes []string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if len(n.untoldRefusals) > 0 {
		refusals := strings.Join(n.untoldRefusals, "; ")
		notes = append(notes, "Network access was refused: "+refusals+". Only the user can change that.")
	}
	notes = append(notes, n.untold...)
	n.untold = nil
	n.untoldRefusals = nil
	return notes
}
