package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/land"
	"github.com/paddock/paddock/internal/session/history"
	"github.com/paddock/paddock/internal/spec"
	"github.com/paddock/paddock/internal/store"
	"github.com/paddock/paddock/internal/text"
)

// repairLimits are those of a delegate that is sent back by an apply.
var repairLimits = spec.Limits{MaxIterations: 100, Timeout: time.Hour}

// Land applies the changes of some sessions. With repair, each that is refused goes back to its delegate once, on the tree
// with all that has landed, and lands too if it fits then. They take turns, since each must see the one before it.
func (m *Manager) Land(ctx context.Context, request land.Request, repair bool) (land.Landing, error) {
	if repair && request.TakesPart() {
		return land.Landing{}, errors.New("a repair is of all that a session keeps; leave out the paths, hunks or try")
	}
	if request.Progress == nil {
		request.Progress = func(string) {}
	}
	landing, err := m.Changes.Apply(ctx, request)
	if err != nil || !repair {
		return landing, err
	}
	refused := landing.Refused
	landing.Refused = nil
	for _, refusal := range refused {
		if refusal.CanBeRepaired {
			err = m.repair(ctx, request, refusal, &landing)
		}
		if err != nil {
			refusal.Reason += "\nThe repair failed: " + err.Error()
		}
		if err != nil || !refusal.CanBeRepaired {
			landing.Refused = append(landing.Refused, refusal)
		}
		err = nil
	}
	return landing, nil
}

// repair sends one session back, and adds it to a landing if it then lands.
func (m *Manager) repair(ctx context.Context, request land.Request, refusal land.Refusal, landing *land.Landing) error {
	id := refusal.SessionID
	prompt, err := m.Changes.BeginRepair(ctx, refusal, request.Branch)
	if err != nil {
		return err
	}
	report := func(line string) { request.Progress("Repairing " + history.ShortID(id) + ": " + line) }
	report(text.Line(refusal.Reason, 200))
	followUp := Request{Progress: report}
	followUp.Spec = spec.Spec{Tool: "apply", Prompt: prompt, SessionID: id, Resume: true, Defaults: repairLimits}
	followUp.Watch = func(event store.Event) {
		if history.StartsCall(event) {
			report(history.Call(event.Data))
		}
	}
	outcome, errRun := m.Run(ctx, followUp)
	revision, errEnd := m.Changes.EndRepair(context.WithoutCancel(ctx), id)
	if err := cmp.Or(errRun, outcome.Cause, errEnd); err != nil {
		return err
	}
	request.Sessions = []land.Selection{{SessionID: id, Choice: changes.Choice{Revision: revision}}}
	request.Repaired = true
	again, err := m.Changes.Apply(ctx, request)
	if err != nil {
		return err
	}
	if len(again.Refused) > 0 {
		return errors.New(again.Refused[0].Reason)
	}
	repaired := again.Landed[0]
	repaired.Repaired = true
	if len(repaired.Applied) == 0 {
		landing.Notices = append(landing.Notices, "After its repair, session "+history.ShortID(id)+" has no changes left.")
	}
	landing.Landed = append(landing.Landed, repaired)
	landing.Checked = cmp.Or(again.Checked, landing.Checked)
	if again.Checked == "" && outcome.Verify != nil {
		landing.Checked = fmt.Sprintf("`%s`: %s", text.Line(outcome.Verify.Command, 100), outcome.Verify.Summary)
	}
	return nil
}
