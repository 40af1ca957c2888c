package mcpserver

import (
	"testing"
	"time"

	"github.com/paddock/paddock/internal/session"
	. "github.com/paddock/paddock/internal/testenv"
)

func TestACutOffCallIsTakenUpOnlyWithTheSameAttachments(t *testing.T) {
	s := newServer(t)
	var request session.Request
	request.Dir = Dir(t, Files{"ci.log": "old failure"})
	request.Attachments = []string{"ci.log"}
	earlier := new(session.Run)
	repeat := func(between func()) (*session.Run, string) {
		first, second := &call{started: time.Now()}, &call{}
		first.key = first.identify(request)
		s.leave(first, earlier)
		between()
		run, _ := s.startOrRejoin(t.Context(), second, request) // with no prompt, a new one is refused
		return run, second.footer
	}
	run, footer := repeat(func() {})
	Equal(t, run, earlier)
	Contains(t, footer, "your host cut off")
	run, _ = repeat(func() { Put(t, request.Dir, Files{"ci.log": "another failure"}) })
	Equal(t, run, nil)
}
