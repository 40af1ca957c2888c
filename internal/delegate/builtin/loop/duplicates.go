package loop

import (
	"slices"

	"github.com/paddock/paddock/internal/model"
)

const duplicateNote = "This is the same call as an earlier one in this reply, so it ran only once. " +
	"To run it again, call it in your next turn."

// isDuplicate reports whether a call only repeats one of those before it in the same reply. Some models and servers
// send each call several times. A call counts as meant again if something else may have changed the files in between.
func (l *loop) isDuplicate(call model.ToolCall, earlier []model.ToolCall) bool {
	if l.onlyReads(call.Function.Name) || call.Malformed != "" {
		return false
	}
	for _, other := range slices.Backward(earlier) {
		sameTool := other.Function.Name == call.Function.Name
		if sameTool && other.Function.Arguments.Sorted() == call.Function.Arguments.Sorted() {
			return true
		}
		// A whole list of edits may come twice.
		bothEdit := sameTool && call.Function.Name == editFileTool
		if !bothEdit && !l.onlyReads(other.Function.Name) {
			return false
		}
	}
	return false
}
