//go:build linux

package guest

import (
	"bytes"
	"encoding/json"
	"testing"

	. "github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/internal/wire"
)

func TestMain(m *testing.M) { Main(m) }

func TestToolOfAnotherUserHandsBackItsTextOrError(t *testing.T) {
	dir := Dir(t, Files{"notes": "hello\n"})
	read := func(name string) wire.Reply {
		request := Must(json.Marshal(wire.Request{Read: &wire.Read{Path: dir + "/" + name}}))(t)
		var output bytes.Buffer
		Check(t, runTool(bytes.NewReader(request), &output))
		return Must(decodeToolReply(output.Bytes()))(t)
	}
	Equal(t, read("notes"), wire.Reply{Text: "1\thello\n"})
	Equal(t, read("missing"), wire.Reply{Error: dir + "/missing: no such file or directory"})
}
