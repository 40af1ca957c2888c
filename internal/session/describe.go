package session

import (
	"cmp"
	"fmt"
	"strings"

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

// Evidence describes a delegation's changes and their verification, or returns "" if it has neither.
func Evidence(changes *store.Changes, verify *store.Verification) string {
	if changes == nil {
		return ""
	}
	evidence := "Staged, not applied: " + changes.Summary
	if changes.Direct {
		evidence = "Written to the project: " + changes.Summary
	}
	if verify != nil {
		verdict := "could not run"
		if verify.ExitCode != nil {
			verdict = fmt.Sprintf("exit code %d", *verify.ExitCode)
		}
		evidence += fmt.Sprintf("\nverify `%s`, run by Paddock: %s\n%s", text.Line(verify.Command, 200), verdict, verify.Output)
	}
	return strings.TrimSpace(evidence)
}
