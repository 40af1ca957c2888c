package mcpserver

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"testing"

	"github.com/paddock/paddock/internal/host"
	"github.com/paddock/paddock/internal/host/env"
	"github.com/paddock/paddock/internal/session"
	. "github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/internal/text/jsonx"
)

func TestMain(m *testing.M) { Main(m) }

// A testServer has all toolsets, directories of its own, and a debug log that the test can read.
type testServer struct {
	*Server
	t         *testing.T
	configDir string
	log       *bytes.Buffer
}

func newServer(t *testing.T) *testServer {
	s := &testServer{t: t, configDir: Dir(t, nil), log: &bytes.Buffer{}}
	environment := env.Process().
		With("PADDOCK_CONFIG_DIR", s.configDir).
		With("PADDOCK_STATE_DIR", Dir(t, nil)).
		With("PADDOCK_LOG", "debug")
	h := host.New(environment, s.log)
	t.Cleanup(h.Close)
	manager := session.NewManager(h)
	t.Cleanup(func() { Check(t, manager.Close()) })
	s.Server = Must(New(manager, "test", append(DefaultToolsets(), "runs")))(t)
	return s
}

// A reply is the JSON-RPC answer to a tool call.
type reply struct {
	Result struct {
		Content []struct{ Text string }
		IsError bool
	}
	Error struct{ Message string }
}

// send sends the parameters of a tool call.
func (s *testServer) send(ctx context.Context, params string) reply {
	request := `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":` + params + `}`
	answer := s.mcp.HandleMessage(ctx, json.RawMessage(request))
	return Must(jsonx.Lenient[reply](jsonx.Raw(answer)))(s.t)
}

func (s *testServer) call(tool, arguments string) reply {
	return s.send(s.t.Context(), fmt.Sprintf(`{"name":%q,"arguments":%s}`, tool, arguments))
}

// text returns the first block of a result.
func (r reply) text() string {
	if len(r.Result.Content) == 0 {
		return "no result: " + r.Error.Message
	}
	return r.Result.Content[0].Text
}
