package mcpserver

import (
	"fmt"
	"strings"

	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/text/jsonx"
)

const (
	// maxResult is the size that every host shows whole.
	maxResult = 8000
	// frameBytes is left for a result's fixed fields.
	frameBytes = 400
)

// A pager cuts one page from a sequence of lists and texts. An offset counts items and bytes alike.
type pager struct {
	start, at int
	room      int // in bytes of JSON
	full      bool
}

func newPager(offset int) *pager { return &pager{start: offset, room: maxResult - frameBytes} }

// take returns the items that fall on the page. A page always gets one, so that paging ends.
func take[T any](p *pager, items []T) []T {
	taken := []T{}
	for _, item := range items {
		if p.at >= p.start {
			size := len(jsonx.Raw(item)) + 1
			if p.full = p.full || size > p.room && p.at > p.start; p.full {
				break
			}
			taken, p.room = append(taken, item), p.room-size
		}
		p.at++
	}
	return taken
}

// text returns the part of s that falls on the page, up to the end of a line if it has one.
func (p *pager) text(s string) string {
	if p.full {
		return ""
	}
	skipped := min(max(p.start-p.at, 0), len(s))
	rest := text.Tail(s, len(s)-skipped)
	part := fit(rest, p.room)
	if p.full = len(part) < len(rest); p.full {
		if end := strings.LastIndexByte(part, '\n'); end >= len(part)/2 {
			part = part[:end+1]
		}
	}
	p.at, p.room = p.at+len(s)-len(rest)+len(part), p.room-len(jsonx.Raw(part))
	return part
}

// next returns the offset of the next page, or nil if there is none.
func (p *pager) next() *int {
	if !p.full {
		return nil
	}
	return &p.at
}

// fit returns a start of s that takes at most room bytes as JSON.
func fit(s string, room int) string {
	s = text.Head(s, max(room, 0))
	for size := len(jsonx.Raw(s)); size > room && s != ""; size = len(jsonx.Raw(s)) {
		s = text.Head(s, min(len(s)*max(room, 0)/size, len(s)-1))
	}
	return s
}

// clip is text.Clip to a size as JSON.
func clip(s string, room int) string { return text.Clip(s, len(fit(s, room))) }

// clipAll keeps the texts that fit in about room bytes, and counts the rest.
func clipAll(texts []string, room int) (kept []string) {
	for i, s := range texts {
		if room <= 0 {
			return append(kept, fmt.Sprintf("and %d more, which `paddock show` lists", len(texts)-i))
		}
		kept = append(kept, clip(s, room))
		room -= len(jsonx.Raw(kept[i]))
	}
	return kept
}
