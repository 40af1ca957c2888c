package session

import (
	"cmp"
	"fmt"

	"github.com/paddock/paddock/internal/store"
	"github.com/paddock/paddock/internal/text"
)

// Call describes the tool call of an event on one printable line.
func Call(data store.Data) string {
	return text.Line(data.Name+" "+cmp.Or(data.Command, data.Arguments), 200)
}

// Tokens describes what a delegation used, or returns "" if the provider did not say.
func Tokens(row store.Delegation) string {
	if row.PromptTokens == nil || row.CompletionTokens == nil || row.TotalTokens == nil {
		return ""
	}
	line := fmt.Sprintf("%d prompt / %d completion / %d total", *row.PromptTokens, *row.CompletionTokens, *row.TotalTokens)
	if row.CostUSD != nil {
		line += fmt.Sprintf(" ($%.6f)", *row.CostUSD)
	}
	return line
}
