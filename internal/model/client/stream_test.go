package client

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/paddock/paddock/internal/model"
	"github.com/paddock/paddock/internal/model/format"
	. "github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/internal/text/jsonx"
)

// The files in ../testdata are replies of real servers, each under its status; `make test-model ARGS=-update` records them.
func TestRecordedReplies(t *testing.T) {
	names := Must(filepath.Glob("../testdata/*.txt"))(t)
	Equal(t, len(names), 14)
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			p := newPeer(t, string(Must(os.ReadFile(name))(t)))
			p.API = strings.Split(name, "-")[1]
			if strings.Contains(name, "overflow") {
				p.messages[1].Content = model.Text(strings.Repeat("word ", 5000))
				_, err := p.ask()
				Equal(t, errors.As(err, new(*OverflowError)), true)
				return
			}
			reply := Must(p.ask())(t)
			Equal(t, reply.Usage.Prompt > 0 && reply.Usage.Completion > 0, true)
			if strings.Contains(name, "call") {
				Contains(t, string(jsonx.Raw(reply.Message.ToolCalls)), `"name":"read_file"`, "port.txt")
			} else {
				Contains(t, string(reply.Message.Content), "8417")
			}
		})
	}
}

func TestEndlessReplyIsRefused(t *testing.T) {
	// It does not repeat itself soon enough to be cut off for that.
	var long string
	for len(long) < 1<<16 {
		long += rand.Text()
	}
	for name, c := range map[string]struct{ start, repeated string }{
		"body":      {`{"choices":"`, long},
		"line":      {"data: ", long},
		"event":     {"", "data: [" + long + "\n"},
		"content":   {"", stream(`{"choices":[{"delta":{"content":"` + long + `"}}]}`)},
		"arguments": {"", stream(`{"choices":[{"delta":{"tool_calls":[{"function":{"arguments":"` + long + `"}}]}}]}`)},
		"calls":     {"", stream(`{"choices":[{"delta":{"tool_calls":[{"function":{"name":"ls","arguments":"{}"}}]}}]}`)},
		"details":   {"", stream(`{"choices":[{"delta":{"reasoning_details":[{},{},{}]}}]}`)},
	} {
		read := 0
		f := readReply(io.MultiReader(strings.NewReader(c.start), readerFunc(func(p []byte) (int, error) {
			n := copy(p, c.repeated[read%len(c.repeated):])
			read += n
			return n, nil
		})), apis["chat"].NewAssembler())
		Equal(t, f, format.TooLarge())
		if read > format.MaxReply*9/8 {
			t.Errorf("%s: read %d bytes", name, read)
		}
	}
}

// FuzzReply checks that a reply does not depend on how its bytes arrive, and that one which is accepted can be sent back.
func FuzzReply(f *testing.F) {
	for _, name := range Must(filepath.Glob("../testdata/*.txt"))(f) {
		_, body, _ := strings.Cut(string(Must(os.ReadFile(name))(f)), "\n")
		f.Add(body, strings.Split(name, "-")[1])
	}
	f.Add(deltas(`{"reasoning_details":[{"type":"reasoning.text","text":"a"}],`+lsCall+`}`), "chat")
	f.Add("error: "+`{"error":{"message":"m","metadata":{"raw":"r"}}}`, "chat")
	f.Fuzz(func(t *testing.T, body, api string) {
		parse := func(content io.Reader) (model.Reply, *format.Fault) {
			parser := (&Client{Backend: model.Backend{API: api}}).api().NewAssembler()
			failure := readReply(content, parser)
			return parser.Reply(), failure
		}
		reply, failure := parse(strings.NewReader(body))
		again, failureAgain := parse(iotest.OneByteReader(strings.NewReader(body)))
		Equal(t, again, reply)
		Equal(t, failureAgain, failure)
		c := &Client{}
		if failure != nil || c.tidy(&reply, nil, testTools) != nil {
			return
		}
		ids := map[string]bool{"": true}
		for _, call := range reply.Message.ToolCalls {
			Equal(t, !ids[call.ID] && json.Valid([]byte(call.Function.Arguments)), true)
			ids[call.ID] = true
		}
		sent := c.outgoing([]model.Message{reply.Message})
		for _, api := range apis {
			Equal(t, json.Valid(api.Encode(format.Request{Messages: sent})), true)
		}
	})
}
