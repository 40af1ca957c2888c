package mcpserver

import (
	"fmt"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/text/jsonx"
)

const (
	// maxResult is the size that every host shows whole.
	maxResult = 8000
	// pageBytes leaves room for a result's fixed fields.
	pageBytes = maxResult - 400
	// filledBytes is for a result that is measured with its fixed fields, and so needs less of a margin.
	filledBytes = maxResult - 100
)

// A pager cuts one page from a sequence of lists and texts. An offset counts items and bytes alike.
type pager struct {
	// start is the page's offset, and at is that of what comes next in the sequence.
	start, at int
	// room is what is left of the page, in bytes of JSON.
	room int
	// full is set once something did not fit.
	full bool
}

func newPager(offset int) *pager { return &pager{start: offset, room: pageBytes} }

// take returns the items that fall on the page. A page always gets one, so that paging ends.
func take[T any](p *pager, items []T) []T {
	taken := []T{}
	if p.full {
		return taken
	}
	for _, item := range items {
		if p.at >= p.start {
			size := sizeOf(item) + len(",")
			isFirst := p.at == p.start
			if size > p.room && !isFirst {
				p.full = true
				break
			}
			taken = append(taken, item)
			p.room -= size
		}
		p.at++
	}
	return taken
}

// text returns the part of s that falls on the page, up to the end of a line if its second half has one.
func (p *pager) text(s string) string {
	if p.full {
		return ""
	}
	rest := skipBytes(s, max(p.start-p.at, 0))
	part := fit(rest, p.room)
	if len(part) < len(rest) {
		p.full = true
		if end := strings.LastIndexByte(part, '\n'); end >= len(part)/2 {
			part = part[:end+1]
		}
	}
	skipped := len(s) - len(rest)
	p.at += skipped + len(part)
	p.room -= sizeOf(part)
	return part
}

// next returns the offset of the next page, or nil if there is none.
func (p *pager) next() *int {
	if !p.full {
		return nil
	}
	return &p.at
}

// sizeOf returns the bytes that a value takes as JSON.
func sizeOf[T any](value T) int { return len(jsonx.Raw(value)) }

// firstOf returns at most n items.
func firstOf[T any](items []T, n int) []T { return items[:min(len(items), n)] }

// lastThatFit returns as many of the last items as take at most room bytes as JSON.
func lastThatFit[T any](items []T, room int) []T {
	for i, item := range slices.Backward(items) {
		room -= sizeOf(item) + len(",")
		if room < 0 {
			return items[i+1:]
		}
	}
	return items
}

// skipBytes returns s without its first n bytes, and without the rest of a character that those end in.
func skipBytes(s string, n int) string { return text.Tail(s, max(len(s)-n, 0)) }

// fit returns a start of s that takes at most room bytes as JSON.
func fit(s string, room int) string {
	room = max(room, 0)
	s = text.Head(s, room)
	for s != "" {
		size := sizeOf(s)
		if size <= room {
			break
		}
		// Escapes make it longer. Cut it in proportion, and by at least a byte.
		s = text.Head(s, min(len(s)*room/size, len(s)-1))
	}
	return s
}

// clip is text.Clip to a size as JSON.
func clip(s string, room int) string { return text.Clip(s, len(fit(s, room))) }

// clipAll keeps the texts that fit in about room bytes, and counts the rest.
func clipAll(texts []string, room int) []string {
	kept := []string{}
	for i, s := range texts {
		if room <= 0 {
			return append(kept, fmt.Sprintf("and %d more, which `paddock show` lists", len(texts)-i))
		}
		clipped := clip(s, room)
		kept = append(kept, clipped)
		room -= sizeOf(clipped)
	}
	return kept
}
