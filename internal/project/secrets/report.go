package secrets

import (
	"fmt"
	"strings"
	"sync"

	"github.com/paddock/paddock/internal/text"
)

const maxReported = 5

// A Report collects what was masked, for one notice. The zero value is ready, and may be used concurrently.
type Report struct {
	mu   sync.Mutex
	seen map[string]bool
	// places holds the first few places in order, and labels what was first masked in each.
	places []string
	labels map[string][]string
}

// Add notes a mark. It fits Project.Masked.
func (r *Report) Add(label, place string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.seen == nil {
		r.seen = map[string]bool{}
		r.labels = map[string][]string{}
	}
	if r.seen[label] {
		return
	}
	r.seen[label] = true
	if len(r.seen) > maxReported {
		return
	}
	if r.labels[place] == nil {
		r.places = append(r.places, place)
	}
	r.labels[place] = append(r.labels[place], label)
}

// Notice returns "" if nothing was masked.
func (r *Report) Notice() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	var parts []string
	for _, place := range r.places {
		parts = append(parts, fmt.Sprintf("%s (from %s)", strings.Join(r.labels[place], ", "), text.Line(place, 80)))
	}
	if len(parts) == 0 {
		return ""
	}
	if more := len(r.seen) - maxReported; more > 0 {
		parts = append(parts, fmt.Sprint("and ", more, " more"))
	}
	return "Secret values were masked: " + strings.Join(parts, "; ") + ". The policy's unmask exempts a key or a file."
}
