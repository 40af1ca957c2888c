package box

import (
	"testing"

	. "github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/internal/wire"
)

// This depends on the engine's kernel and on its file systems, and so is in the suite that runs on each engine.
func TestVerifySaysWhichFilesItOpens(t *testing.T) {
	everyStaging(t, func(t *testing.T, stage func(string, ...option) *staged) {
		s := stage(Dir(t, Files{"edited": "old\n", "kept": "old\n", "listed": "old\n"}))
		s.ok("echo new | tee edited added rewritten unread")
		tests := &wire.Tests{Watch: []wire.Path{"added", "edited", "kept", "listed", "rewritten", "unread"}}
		run := TestRun{Script: "ls -l; cat added edited kept; echo more >>rewritten", Tests: tests}
		result := Must(Verify(t.Context(), testHost, s.config, run))(t)
		Equal(t, result.Opened, []wire.Path{"added", "edited", "kept", "rewritten"})
		Equal(t, result.Written, []wire.Path{"rewritten"})
	})
}
