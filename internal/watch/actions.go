package watch

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"unicode/utf8"

	tea "charm.land/bubbletea/v2"

	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/land"
	"github.com/paddock/paddock/internal/session/history"
	"github.com/paddock/paddock/internal/text"
)

// A prompt asks for a line of text, or with yesOrNo for one key.
type prompt struct {
	question string
	yesOrNo  bool
	typed    string
	// then gets the answer. It has the session from when the prompt was opened, wherever the cursor is by now.
	then func(answer string)
}

// An action does something to sessions, and returns what to tell the user. It runs beside the view.
type action func(ctx context.Context) (string, error)

// progressed is a line of an action's progress.
type progressed string

// finished is how an action has ended.
type finished struct {
	said string
	err  error
}

func (v *view) pressInList(key string) {
	if !v.isBusy {
		v.status = ""
	}
	v.move(distance(key, v.listHeight()))
	entry := v.selected()
	id := entry.Row.SessionID
	if id == "" {
		return
	}
	switch key {
	case "enter", "l":
		v.openLog(id)
	case "d":
		v.openDiff(id)
	case "space":
		v.toggleMark(entry)
	case "a":
		v.answer(entry)
	case "s":
		v.steer(entry)
	case "x":
		v.abort(entry)
	case "p":
		v.apply(entry)
	case "u":
		v.confirm("Undo the last apply of "+nameOf(entry)+"?", func(ctx context.Context) (string, error) {
			_, err := v.manager.Changes.Undo(ctx, id)
			return "Undone. Its changes are staged again.", err
		})
	}
}

func (v *view) toggleMark(entry history.Entry) {
	switch at := slices.Index(v.marked, entry.Row.SessionID); {
	case at >= 0:
		v.marked = slices.Delete(v.marked, at, at+1)
	case entry.Staged:
		v.marked = append(v.marked, entry.Row.SessionID)
	default:
		v.status = "It has no changes to apply."
	}
}

func nameOf(entry history.Entry) string { return history.ShortID(entry.Row.SessionID) }

func (v *view) answer(entry history.Entry) {
	question := entry.Row.Question
	if question == nil {
		v.status = "It has asked nothing. s gives it a message."
		return
	}
	v.prompt = &prompt{question: "Answer " + nameOf(entry) + ":", then: func(answer string) {
		v.onSession(entry, func(ctx context.Context, session history.View) (string, error) {
			return "Answered.", v.manager.Answer(ctx, session, question.ID, answer)
		})
	}}
}

func (v *view) steer(entry history.Entry) {
	if entry.Row.Owner == "" {
		v.status = "It is not running."
		return
	}
	v.prompt = &prompt{question: "Tell " + nameOf(entry) + ":", then: func(message string) {
		v.onSession(entry, func(ctx context.Context, session history.View) (string, error) {
			_, err := v.manager.Steer(ctx, session, message)
			return "Sent. It reads that before its next turn.", err
		})
	}}
}

func (v *view) abort(entry history.Entry) {
	if entry.Row.Owner == "" {
		v.status = "It is not running."
		return
	}
	v.prompt = &prompt{question: "Abort " + nameOf(entry) + "?", yesOrNo: true, then: func(string) {
		v.onSession(entry, func(ctx context.Context, session history.View) (string, error) {
			row, _, err := v.manager.Abort(ctx, session, entry.Row.ID)
			if row.Owner != "" {
				return "Its process has not answered. It will abort when it next looks.", err
			}
			return "Stopped. Its changes are kept.", err
		})
	}}
}

// onSession starts an action on a running session. Those are quick, and need not wait for an apply.
func (v *view) onSession(entry history.Entry, do func(context.Context, history.View) (string, error)) {
	v.manager.Go(func(context.Context) {
		session, err := v.manager.History.View(v.ctx, entry.Row.SessionID)
		said := ""
		if err == nil {
			said, err = do(v.ctx, session)
		}
		if err != nil {
			said = err.Error()
		}
		v.send(progressed(said))
	})
}

// apply lands the marked sessions together, or else the selected one.
func (v *view) apply(entry history.Entry) {
	ids := slices.Clone(v.marked)
	question := "Apply the " + text.Count(len(ids), "marked session") + "?"
	if len(ids) == 0 {
		if !entry.Staged {
			v.status = "It has no changes to apply."
			return
		}
		ids = []string{entry.Row.SessionID}
		question = "Apply " + nameOf(entry) + " (" + cmp.Or(entry.VerdictNow(), "no verdict") + ")?"
	}
	request := land.Request{Progress: func(line string) { v.send(progressed(line)) }}
	for _, id := range ids {
		request.Sessions = append(request.Sessions, land.Selection{SessionID: id})
	}
	v.confirm(question, func(ctx context.Context) (string, error) {
		landing, err := v.manager.Changes.Apply(ctx, request)
		if err != nil {
			return "", err
		}
		return describeLanding(landing), nil
	})
}

func describeLanding(landing land.Landing) string {
	files := 0
	var details []string
	for _, landed := range landing.Landed {
		files += len(landed.Applied)
		for _, withheld := range landed.Withheld {
			details = append(details, "withheld "+patch.Quote(string(withheld.Path))+": "+withheld.Reason)
		}
		for _, path := range landed.Discarded {
			details = append(details, patch.Quote(string(path))+" lost content that no commit holds; u brings it back.")
		}
	}
	lines := slices.Concat(details, landing.Notices)
	if err := landing.Err(); err != nil {
		lines = append(lines, err.Error(), landing.Refused[0].Output)
		lines = append(lines, landing.Remedy(false, "`paddock apply --repair`", "`paddock apply --no-verify`"))
	}
	said := "Applied " + text.Count(files, "file") + "."
	if landing.Checked != "" {
		said += " Checked with " + landing.Checked
	}
	if files > 0 || len(lines) == 0 {
		lines = slices.Insert(lines, 0, said)
	}
	return strings.Join(lines, "\n")
}

// confirm asks before it starts an action that changes a project. Only one of those runs at a time.
func (v *view) confirm(question string, do action) {
	if v.isBusy {
		return
	}
	v.prompt = &prompt{question: question, yesOrNo: true, then: func(string) {
		v.isBusy = true
		v.marked = nil
		v.status = "Working"
		v.manager.Go(func(context.Context) {
			said, err := do(v.ctx)
			v.send(finished{said: said, err: err})
		})
	}}
}

// finish shows how an action has ended: on the status line, or if that is too short on a page.
func (v *view) finish(result finished) {
	v.isBusy = false
	v.status = result.said
	if result.err != nil {
		v.status = "Error: " + result.err.Error()
	}
	if strings.Contains(v.status, "\n") || len(v.status) > v.width {
		v.page = &page{title: "Result", lines: linesOf(v.status)}
		v.status = ""
	}
	v.read()
}

func (v *view) pressInPrompt(key tea.KeyPressMsg) {
	p := v.prompt
	switch {
	case p.yesOrNo:
		v.prompt = nil
		if strings.EqualFold(key.Text, "y") {
			p.then("")
		}
	case key.String() == "esc":
		v.prompt = nil
	case key.String() == "enter" && strings.TrimSpace(p.typed) != "":
		v.prompt = nil
		p.then(p.typed)
	case key.String() == "backspace":
		_, size := utf8.DecodeLastRuneInString(p.typed)
		p.typed = p.typed[:len(p.typed)-size]
	case key.String() == "ctrl+u":
		p.typed = ""
	default:
		p.typed += key.Text
	}
}
