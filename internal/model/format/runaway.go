package format

import (
	"bytes"

	"github.com/paddock/paddock/internal/text"
)

const (
	// A stream has run away if its last shortWindow or longWindow bytes are one passage, at least fewestRepeats times.
	shortWindow   = 4 << 10
	longWindow    = 32 << 10
	fewestRepeats = 8
	// fewestPieces keeps a reply that came in a few large pieces from being judged. It has ended anyway.
	fewestPieces = 16
)

// A RunawayWatch notices a stream that repeats one passage without end. The zero value is ready.
type RunawayWatch struct {
	recent       []byte
	pieces, size int
}

var digits = text.Pattern(`\d+`)

// AddWords takes the next piece of an answer or of reasoning.
func (w *RunawayWatch) AddWords(piece string) *Fault {
	short, long := w.add(piece)
	switch {
	case short && repeatedPassage(w.last(shortWindow)) != nil, long && repeatedPassage(w.last(longWindow)) != nil:
		return runaway()
	case long:
		// A sentence with a rising number says nothing new either, unlike the rows of a table.
		const fewestWords = 5
		passage := repeatedPassage(digits().ReplaceAll(w.last(longWindow)[16:longWindow-16], nil))
		if len(bytes.Fields(passage)) >= fewestWords && !bytes.ContainsAny(passage, "|{\t") {
			return runaway()
		}
	}
	return nil
}

// AddArguments takes the next piece of a tool call. It is more patient, since a file may well repeat itself.
func (w *RunawayWatch) AddArguments(piece string) *Fault {
	if _, long := w.add(piece); long && repeatedPassage(w.last(longWindow)) != nil {
		return runaway()
	}
	return nil
}

// add reports for each window whether it is time to look at it, which is after each quarter of it.
func (w *RunawayWatch) add(piece string) (short, long bool) {
	before := w.size
	w.size += len(piece)
	w.pieces++
	if len(w.recent) > 2*longWindow {
		w.recent = w.recent[:copy(w.recent, w.last(longWindow))]
	}
	w.recent = append(w.recent, piece...)
	isDue := func(window int) bool {
		return w.pieces >= fewestPieces && w.size >= window && w.size/(window/4) > before/(window/4)
	}
	return isDue(shortWindow), isDue(longWindow)
}

func (w *RunawayWatch) last(n int) []byte { return w.recent[len(w.recent)-n:] }

// repeatedPassage returns the shortest passage of which a text is only repeats, or nil if there are too few.
func repeatedPassage(s []byte) []byte {
	if len(s) == 0 {
		return nil
	}
	// border[i] is the length of the longest start of s[:i+1] that is also its end, as in Knuth, Morris and Pratt.
	border := make([]int, len(s))
	for i := 1; i < len(s); i++ {
		length := border[i-1]
		for length > 0 && s[i] != s[length] {
			length = border[length-1]
		}
		if s[i] == s[length] {
			length++
		}
		border[i] = length
	}
	period := len(s) - border[len(s)-1]
	if period*fewestRepeats > len(s) {
		return nil
	}
	return s[:period]
}

func runaway() *Fault {
	return &Fault{Kind: Runaway, What: "kept sending one passage, so its reply was cut off; " +
		"use a stronger model, or set the temperature or the penalty for repeats that its makers advise in extra_body"}
}
