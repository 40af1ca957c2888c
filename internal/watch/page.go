package watch

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/paddock/paddock/internal/land"
	"github.com/paddock/paddock/internal/session/history"
	"github.com/paddock/paddock/internal/store"
	"github.com/paddock/paddock/internal/text"
)

// A page is a text that fills the screen: a log, a diff or a result.
type page struct {
	title string
	// lines may have colours, and nothing else that steers a terminal.
	lines []string
	// rows is the lines as they are wrapped for a width. Wrapped counts the lines that it has.
	rows           []string
	width, wrapped int
	// top is the first row on the screen. With follows, the screen keeps to the end.
	top     int
	follows bool
	// log is set if the page grows with a session's events.
	log *logPosition
}

// A logPosition has the number of the last event that a page has of each of a session's delegations.
type logPosition struct {
	id   string
	last map[int64]int
}

// maxEntry bounds what the log shows of one event. `paddock logs` has all of it.
const maxEntry = 4000

// linesOf makes any text fit for a page.
func linesOf(content string) []string {
	return strings.Split(text.Printable(text.Escaped(strings.TrimRight(content, "\n"))), "\n")
}

func (v *view) openLog(id string) {
	v.page = &page{title: "Log of " + history.ShortID(id), follows: true, log: &logPosition{id: id, last: map[int64]int{}}}
	v.readLog()
}

// readLog adds the events that are new.
func (v *view) readLog() {
	p := v.page
	session, err := v.manager.History.View(v.ctx, p.log.id)
	for _, row := range session.Rows {
		events, errEvents := session.Events(v.ctx, row, p.log.last[row.ID], -1)
		err = cmp.Or(err, errEvents)
		for _, event := range events {
			p.log.last[row.ID] = event.Seq
			p.lines = append(p.lines, v.logLines(event)...)
		}
	}
	if err != nil {
		v.status = err.Error()
	}
}

func (v *view) logLines(event store.Event) []string {
	entry := history.LogEntry(event)
	if entry == "" {
		return nil
	}
	if event.Data.Verify != nil {
		entry += "\n" + history.Verdict(*event.Data.Verify)
	}
	lines := linesOf(text.Ends(entry, maxEntry))
	at, _ := time.Parse(time.RFC3339, event.Time) // Paddock has written it
	// The other lines get no margin, since tools lay their output out for 80 columns.
	lines[0] = v.styled(faint, at.Local().Format(time.TimeOnly)) + " " + lines[0]
	return lines
}

// openDiff counts as a review, as `paddock diff` does.
func (v *view) openDiff(id string) {
	review, err := v.manager.Changes.Review(v.ctx, land.Selection{SessionID: id}, land.FromStart)
	if err != nil {
		v.page = &page{title: "Error", lines: linesOf(err.Error())}
		return
	}
	summary := linesOf(strings.Join(append([]string{review.Summary(review.Length())}, review.Notices...), "\n"))
	diff := strings.Split(strings.TrimSuffix(review.ForTerminal(v.coloured), "\n"), "\n")
	v.page = &page{title: "Changes of " + history.ShortID(id), lines: slices.Concat(summary, []string{""}, diff)}
}

// visible returns the rows on a screen of a size. Long lines are wrapped, so that nothing of a diff is out of sight.
func (p *page) visible(width, height int) []string {
	if width != p.width {
		p.rows = nil
		p.width = width
		p.wrapped = 0
	}
	for _, line := range p.lines[p.wrapped:] {
		p.rows = append(p.rows, strings.Split(ansi.Hardwrap(strings.ReplaceAll(line, "\t", "    "), width, true), "\n")...)
	}
	p.wrapped = len(p.lines)
	last := max(len(p.rows)-height, 0)
	if p.follows || p.top >= last {
		p.top = last
		p.follows = p.log != nil
	}
	return p.rows[p.top:min(p.top+height, len(p.rows))]
}

func (v *view) pressInPage(key string) {
	switch key {
	case "q", "esc":
		v.page = nil
		return
	case "space":
		key = "pgdown"
	}
	if by := distance(key, v.pageHeight()); by != 0 {
		v.page.top = max(v.page.top+by, 0)
		v.page.follows = false
	}
}
