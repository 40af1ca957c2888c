package watch

import (
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/paddock/paddock/internal/delegate/report"
	"github.com/paddock/paddock/internal/host"
	"github.com/paddock/paddock/internal/host/env"
	"github.com/paddock/paddock/internal/session"
	"github.com/paddock/paddock/internal/session/history"
	"github.com/paddock/paddock/internal/session/tries"
	"github.com/paddock/paddock/internal/store"
	. "github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/internal/text"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"
)

func TestMain(m *testing.M) { Main(m) }

// A screen is a view on a log of its own, with keys that a test presses.
type screen struct {
	*view
	t testing.TB
}

func newScreen(t testing.TB) screen {
	manager := session.NewManager(host.New(env.Process().With("PADDOCK_STATE_DIR", t.TempDir()), io.Discard))
	t.Cleanup(func() { Check(t, manager.Close()) })
	s := screen{view: newView(t.Context(), manager), t: t}
	s.send = func(tea.Msg) {}
	return s
}

func (s screen) begin(id, task string) *history.Recorder {
	r := &history.Recorder{Session: &store.Session{ID: id}, Row: store.Delegation{Task: task, Project: "/code/" + task}}
	Check(s.t, s.manager.History.Begin(s.t.Context(), []*history.Recorder{r}))
	return r
}

func (s screen) keys(typed string) string {
	for _, key := range typed {
		s.Update(tea.KeyPressMsg{Code: key, Text: strings.TrimSpace(string(key))})
	}
	return s.draw()
}

var ownStyles = regexp.MustCompile("\x1b\\[\\d*m")

func TestNoTextSteersTheTerminalOrLeavesTheScreen(t *testing.T) {
	const evil = "a\x1b]52;c;x\a\x1b[2J\u009b\u202e\r\n\xff\t界界界界界界界界界界界界界界界界界界界界界界界界界界界界界界界界界界界界界界界界界界界界界界"
	s := newScreen(t)
	r := s.begin("s", evil)
	r.Step(1, report.Step{Kind: report.ToolStarted, Tool: evil, Arguments: evil})
	r.SetQuestion(&store.Question{ID: "q", Title: evil, Options: []string{evil}})
	for _, width := range []int{20, 80, 200} {
		s.Update(tea.WindowSizeMsg{Width: width, Height: 24})
		for _, keys := range []string{"", "l", "q", "d", "q", "x", "n"} {
			lines := strings.Split(ownStyles.ReplaceAllString(s.keys(keys), ""), "\n")
			Equal(t, len(lines), 24)
			for _, line := range lines {
				Equal(t, strings.ContainsFunc(line, text.Steers) || !utf8.ValidString(line) || ansi.StringWidth(line) > width, false)
			}
		}
	}
}

func TestRunningSessionsComeFirstAndOnlyAPageIsRead(t *testing.T) {
	s := newScreen(t)
	s.begin("running", "old")
	for i := range 100 {
		s.begin(fmt.Sprint("s", i), "task").Finish(tries.Result{}, false)
	}
	s.Update(tea.WindowSizeMsg{Width: 80, Height: 24})
	Equal(t, [2]int{len(s.entries), s.total}, [2]int{16, 101})
	Equal(t, s.selected().Row.SessionID, "running")
	Contains(t, s.keys("G"), "86-101 of 101 sessions")
	Equal(t, s.selected().Row.SessionID, "s0")
	Contains(t, s.keys("gj"), "1-16 of")
	Equal(t, s.selected().Row.SessionID, "s99")
}

func TestAPromptKeepsItsSessionWhenTheListMoves(t *testing.T) {
	s := newScreen(t)
	meant := s.begin("meant", "task")
	s.Update(tea.WindowSizeMsg{Width: 80, Height: 24})
	s.keys("squit")
	mark := s.manager.History.Mark()
	s.begin("newer", "task")
	Equal(t, s.manager.History.Mark() != mark, true)
	s.Update(changed{})
	Equal(t, s.selected().Row.SessionID, "meant")
	s.Update(tea.KeyPressMsg{Code: tea.KeyEnter})
	Eventually(t, time.Minute, "the message", func() bool { return slices.Equal(meant.Steers(1, false), []string{"quit"}) })
}

// BenchmarkFirstScreen compares a start with 2,000 sessions to one with a screenful.
func BenchmarkFirstScreen(b *testing.B) {
	start := func(sessions int) func() {
		s := newScreen(b)
		for i := range sessions {
			s.begin(fmt.Sprint("s", i), "task").Finish(tries.Result{}, false)
		}
		return func() {
			s.Update(tea.WindowSizeMsg{Width: 80, Height: 24})
			s.draw()
		}
	}
	Medians(b, 1, "16 2000", start(16), start(2000))
}
