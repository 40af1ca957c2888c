package loop

import (
	"github.com/paddock/paddock/internal/model"
	"github.com/paddock/paddock/internal/text"
)

const (
	// maxReserve is the most tokens to keep free for a reply.
	maxReserve = 32_000
	// sparsest bounds the bytes to a token, so that a count that is too low is not believed.
	sparsest     = 6
	shortestClip = 400
	unlimited    = 1 << 30
)

// A window estimates how full the model's context is, from sizes in bytes and the provider's last count.
type window struct {
	// tokens is its size, or 0 while that is unknown.
	tokens                      int
	countedBytes, countedTokens int
	// suspected is set once a compaction has cured a refusal that named no cause.
	suspected bool
}

func (w *window) measured(size int, used *model.Usage) {
	if used != nil {
		w.countedBytes = size
		w.countedTokens = max(used.Prompt, size/sparsest)
	}
}

func (w *window) estimate(size int) int {
	if size < w.countedBytes {
		return size * w.countedTokens / w.countedBytes
	}
	return w.countedTokens + (size-w.countedBytes)/model.BytesPerToken
}

func (w *window) full(size int) bool {
	return w.tokens > 0 && w.estimate(size) > w.tokens-min(w.tokens/4, maxReserve)
}

// overflowed learns from a request that did not fit. The endpoint may have named its window.
func (w *window) overflowed(size, named int) {
	most := w.estimate(size) * 9 / 10
	switch {
	case named > 0 && (w.tokens == 0 || named < w.tokens):
		w.tokens = named
	case w.tokens == 0:
		w.tokens = most
	default:
		w.tokens = min(w.tokens*3/4, most)
	}
}

// bytes returns about how much text fills one nth of the window.
func (w *window) bytes(n int) int { return w.tokens * model.BytesPerToken / n }

// room returns the bytes for each of several texts of one turn, so that they take a quarter of the window.
func (w *window) room(among int) int {
	if w.tokens == 0 {
		return unlimited
	}
	return max(w.bytes(4*among), shortestClip)
}

func (w *window) clip(s string, among int) string { return text.Ends(s, w.room(among)) }
