// Package watch is the live view of all sessions in a terminal.
//
// It reads only the sessions that fit the screen, and reads them again only when a process has logged something.
// All that it shows of a task, a model or a file goes through package text first, so that none of it can steer the terminal.
package watch

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/paddock/paddock/internal/session"
	"github.com/paddock/paddock/internal/session/history"
)

const (
	// lookInterval is how soon a new event is seen.
	lookInterval = 250 * time.Millisecond
	// busyInterval is how often a running session is looked at all the same: a process that dies logs nothing.
	busyInterval = 3 * time.Second
	// framesPerSecond is low, since the library wakes for each frame even if nothing has changed.
	framesPerSecond = 15
)

// Run shows the view until the user quits it, or ctx ends.
func Run(ctx context.Context, manager *session.Manager) error {
	// A log that cannot be opened is an error like any other command's.
	if _, err := manager.History.Store(ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	v := newView(ctx, manager)
	program := tea.NewProgram(v, tea.WithContext(ctx), tea.WithFPS(framesPerSecond), tea.WithoutSignalHandler())
	v.send = program.Send
	go v.notice(manager.History.Mark())
	_, err := program.Run()
	return err
}

// notice tells the view whenever it should read again.
func (v *view) notice(mark string) {
	told := time.Now()
	for range time.Tick(lookInterval) {
		if v.ctx.Err() != nil {
			return
		}
		now := v.manager.History.Mark()
		if now != mark || v.anyRuns.Load() && time.Since(told) > busyInterval {
			mark = now
			told = time.Now()
			v.send(changed{})
		}
	}
}

// A view is all that the screen shows. Only the library's goroutine uses it, apart from its first fields.
type view struct {
	ctx     context.Context
	manager *session.Manager
	send    func(tea.Msg)
	anyRuns atomic.Bool

	width, height int
	coloured      bool

	// entries is the page of sessions that starts at number top, of total in all. Cursor is a place in that page.
	entries            []history.Entry
	top, total, cursor int
	// marked holds the sessions that are to be applied together, in the order in which they were marked.
	marked []string

	// page and prompt are nil unless one is open. Status is a line on the last action, and isBusy is set while that runs.
	page   *page
	prompt *prompt
	status string
	isBusy bool
}

func newView(ctx context.Context, manager *session.Manager) *view {
	return &view{ctx: ctx, manager: manager, coloured: manager.Host().Env.Get("NO_COLOR") == ""}
}

// changed says that the log has.
type changed struct{}

// Init implements tea.Model. The first read follows the terminal's size.
func (*view) Init() tea.Cmd { return nil }

// Update implements tea.Model.
func (v *view) Update(message tea.Msg) (tea.Model, tea.Cmd) {
	switch message := message.(type) {
	case tea.WindowSizeMsg:
		v.width = message.Width
		v.height = message.Height
		v.read()
	case changed, tea.FocusMsg:
		v.read()
	case progressed:
		v.status = string(message)
	case finished:
		v.finish(message)
	case tea.PasteMsg:
		if v.prompt != nil {
			v.prompt.typed += message.Content
		}
	case tea.KeyPressMsg:
		return v, v.press(message)
	}
	return v, nil
}

func (v *view) press(key tea.KeyPressMsg) tea.Cmd {
	switch {
	case key.String() == "ctrl+c":
		return tea.Quit
	case v.prompt != nil:
		v.pressInPrompt(key)
	case v.page != nil:
		v.pressInPage(key.String())
	case key.String() == "q" && v.isBusy:
		v.status = "Still at it. Ctrl-C stops that, and quits."
	case key.String() == "q":
		return tea.Quit
	default:
		v.pressInList(key.String())
	}
	return nil
}

// read gets the page of sessions anew. The cursor stays on its session, for as long as that is on the page.
func (v *view) read() {
	id := v.selected().Row.SessionID
	v.load()
	if at := slices.IndexFunc(v.entries, func(e history.Entry) bool { return e.Row.SessionID == id }); at >= 0 {
		v.cursor = at
	}
	if v.page != nil && v.page.log != nil {
		v.readLog()
	}
}

func (v *view) load() {
	entries, total, err := v.manager.History.Board(v.ctx, v.top, v.listHeight())
	if err != nil {
		v.status = err.Error()
		return
	}
	if len(entries) == 0 && v.top > 0 {
		v.top = 0 // the sessions of this page have been removed
		v.load()
		return
	}
	v.entries = entries
	v.total = total
	v.cursor = max(min(v.cursor, len(entries)-1), 0)
	v.anyRuns.Store(slices.ContainsFunc(entries, func(e history.Entry) bool { return e.Row.Owner != "" }))
}

// selected returns the zero value if there are no sessions.
func (v *view) selected() history.Entry {
	if len(v.entries) == 0 {
		return history.Entry{}
	}
	return v.entries[v.cursor]
}

// move takes the cursor up or down by some sessions, and turns the page if it must.
func (v *view) move(by int) {
	at := max(min(v.top+v.cursor+by, v.total-1), 0)
	top := max(min(v.top, at), at-v.listHeight()+1)
	v.cursor = at - top
	if top != v.top {
		v.top = top
		v.load()
	}
	v.cursor = max(min(v.cursor, len(v.entries)-1), 0)
}

// distance returns by how many lines a key moves in a list or a text, or 0.
func distance(key string, screen int) int {
	const all = 1 << 30
	switch key {
	case "up", "k":
		return -1
	case "down", "j":
		return 1
	case "pgup":
		return -screen
	case "pgdown":
		return screen
	case "home", "g":
		return -all
	case "end", "G":
		return all
	}
	return 0
}
