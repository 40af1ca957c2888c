package mcpserver

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/paddock/paddock/internal/session/ending"
	"github.com/paddock/paddock/internal/session/history"
	"github.com/paddock/paddock/internal/store"
	. "github.com/paddock/paddock/internal/testenv"
)

func TestPagesFitAndAddUpToTheWhole(t *testing.T) {
	var names []string
	for i := range 1000 {
		names = append(names, fmt.Sprintf("src/file-%d.go", i))
	}
	for _, unit := range []string{"a line\n", "x", "日本語", "\x01\"\\"} {
		whole := strings.Repeat(unit, 10_000)
		var gotNames []string
		gotText := ""
		for next := new(0); next != nil; {
			p := newPager(*next)
			items := take(p, names)
			part := p.text(whole)
			if sizeOf(items)+sizeOf(part) > maxResult || len(items)+len(part) == 0 || !utf8.ValidString(part) {
				t.Fatalf("%q: a bad page at %d: %d items and %d bytes", unit, *next, len(items), sizeOf(part))
			}
			gotNames = append(gotNames, items...)
			gotText += part
			next = p.next()
		}
		Equal(t, gotNames, names)
		Equal(t, gotText == whole, true)
	}
}

func TestPageEndsWithALine(t *testing.T) {
	p := &pager{room: 20}
	Equal(t, p.text("first line\nsecond line\n"), "first line\n")
	Equal(t, *p.next(), len("first line\n"))
}

func TestOversizedItemGetsAPageOfItsOwn(t *testing.T) {
	items := []string{"a", strings.Repeat("x", 2*maxResult), "b"}
	for offset := range items {
		Equal(t, take(newPager(offset), items), items[offset:offset+1])
	}
	past := newPager(len(items) + 1)
	Equal(t, take(past, items), []string{})
	Equal(t, past.next(), nil)
}

func TestLastThatFit(t *testing.T) {
	Equal(t, lastThatFit([]int{1, 2, 3}, 6), []int{1, 2, 3})
	Equal(t, lastThatFit([]int{1, 2, 3}, 5), []int{2, 3})
	Equal(t, lastThatFit([]int{1, 2, 3}, -1), []int{})
}

func TestShortAnswersLeaveTheirShareToLongOnes(t *testing.T) {
	briefs := dropUntilTheyFit([]brief{{wholeText: strings.Repeat("x", 2*maxResult)}, {wholeText: "short"}})
	shareRoom(briefs)
	Equal(t, briefs[1], brief{LastText: "short", wholeText: "short"})
	Equal(t, *briefs[0].Next, len(briefs[0].LastText))
	if size := sizeOf(briefs); size > maxResult || size < pageBytes {
		t.Errorf("the briefs take %d bytes, and should fill a result", size)
	}
}

func TestBusySessionsAreLeftOutFirst(t *testing.T) {
	label := strings.Repeat("x", maxResult*2/5)
	asking := brief{Label: label, State: stateRunning, Questions: []store.Question{{ID: "q"}}}
	busy := brief{Label: label, State: stateRunning}
	done := brief{Label: label, State: stateDone}
	Equal(t, dropUntilTheyFit([]brief{asking, busy, done}), []brief{asking, done})
}

func TestLongAnswerIsCutAndItsFootnotesStay(t *testing.T) {
	outcome := history.Outcome{
		Delegation: store.Delegation{ID: 7, SessionID: "s"},
		Ending:     ending.Success,
		Answer:     strings.Repeat("#", 2*maxResult),
	}
	said := describeOutcome(outcome, true)
	Equal(t, len(said) <= maxResult, true)
	Contains(t, said, moreOfAnswer(7, strings.Count(said, "#")), "[session: s]", "[delegation_id: 7]")
}

func TestLongFieldOfAnEventIsPreviewed(t *testing.T) {
	fields := previewed(store.Data{Name: "run_bash", Output: strings.Repeat("x", 50_000)})
	Equal(t, sizeOf(fields) <= maxEventData, true)
	Equal(t, string(fields["name"]), `"run_bash"`)
	Equal(t, string(fields["artifact_refs"]), `{"/output":{"field_path":"/output","total_bytes":50000}}`)
}
