package cli

import (
	"cmp"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/session/history"
	"github.com/paddock/paddock/internal/store"
	"github.com/paddock/paddock/internal/text"
)

// summaryLine gives a delegation's status, time, turns and cost.
func summaryLine(row store.Delegation) string {
	parts := []string{string(row.Status), elapsed(row)}
	if row.Iterations != nil {
		parts = append(parts, text.Count(*row.Iterations, "turn"))
	}
	if tokens := history.Tokens(row); tokens != "" {
		parts = append(parts, "tokens: "+tokens)
	}
	if row.SessionID != "" {
		parts = append(parts, "session "+row.SessionID)
	}
	return strings.Join(parts, " · ")
}

// elapsed is how long a delegation took, or has taken so far.
func elapsed(row store.Delegation) string {
	const precision = 100 * time.Millisecond
	if row.DurationSeconds != nil {
		return time.Duration(*row.DurationSeconds * float64(time.Second)).Round(precision).String()
	}
	started, err := time.Parse(time.RFC3339, row.StartedAt)
	if err != nil || row.Owner == "" {
		return "-"
	}
	return time.Since(started).Round(precision).String()
}

// localTime formats a stored time, or leaves one that is in no known format.
func localTime(timestamp, layout string) string {
	if t, err := time.Parse(time.RFC3339, timestamp); err == nil {
		return t.Local().Format(layout)
	}
	return cmp.Or(timestamp, "-")
}
