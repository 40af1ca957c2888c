package e2e

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	. "github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/internal/testenv/scripted"
	"github.com/paddock/paddock/internal/text/jsonx"
)

// urlKey is the password in the endpoint's URL.
const urlKey = "pw-invented-7be205"

// userOfALeakyEndpoint has a model that fails once, with both keys in its error, and then writes a file.
func userOfALeakyEndpoint(t *testing.T) *user {
	var failed atomic.Bool
	work := scripted.Steps(scripted.Bash("echo written > file"), scripted.Say("all done"))
	u := newUser(t, func(ctx context.Context, r scripted.Request) scripted.Reply {
		if failed.Swap(true) {
			return work(ctx, r)
		}
		Contains(t, r.Header.Get("Authorization"), apiKey)
		body := fmt.Sprintf(`{"error":{"message":"no capacity for %s or %s"}}`, apiKey, urlKey)
		return scripted.Reply{Status: http.StatusServiceUnavailable, Body: body}
	})
	// The variable also puts the key in the process's own environment.
	address := strings.Replace(u.model.URL, "://", "://me:"+urlKey+"@", 1)
	return u.with("DELEGATE_BASE_URL="+address, "DELEGATE_API_KEY="+apiKey)
}

// delegateByRun returns the standard error of a staged `paddock run`.
func delegateByRun(u *user) string {
	r := u.run("run", "--mode", "staged", "--cd", Dir(u.t, nil), "write a file")
	Equal(u.t, r.code, 0)
	Contains(u.t, r.stdout, "all done")
	Lacks(u.t, r.stdout, "level=")
	return r.stderr
}

// rpcLine is what the test reads of a JSON-RPC message.
type rpcLine struct {
	JSONRPC, Method string
	ID              int
	Result          json.RawMessage
}

// delegateByServe returns the standard error of a server that has run one staged delegation.
// It reads the standard output itself, since a client would pass over a line that is not JSON-RPC.
func delegateByServe(u *user) string {
	t := u.t
	var stderr bytes.Buffer
	server := u.command("serve")
	server.Stderr = &stderr
	stdin := Must(server.StdinPipe())(t)
	defer stdin.Close()
	stdout := bufio.NewScanner(Must(server.StdoutPipe())(t))
	Check(t, server.Start())

	task := jsonx.Raw(args{"task": "write a file", "mode": "staged", "working_dir": Dir(t, nil)})
	fmt.Fprintln(stdin, `{"jsonrpc":"2.0","id":1,"method":"initialize","params":`+
		`{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"test","version":"1"}}}`)
	fmt.Fprintln(stdin, `{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	fmt.Fprintf(stdin, `{"jsonrpc":"2.0","id":2,"method":"tools/call","params":`+
		`{"name":"delegate_agentic_task","_meta":{"progressToken":"p"},"arguments":%s}}`+"\n", task)
	answer := ""
	for stdout.Scan() {
		line, err := jsonx.Lenient[rpcLine](stdout.Bytes())
		if err != nil || line.JSONRPC != "2.0" || line.ID == 0 && line.Method == "" {
			t.Errorf("a line of the standard output is not JSON-RPC: %s", stdout.Text())
		}
		if line.ID == 2 {
			answer = string(line.Result)
			Check(t, stdin.Close()) // the server ends, and what it prints until then is still read
		}
	}
	Check(t, stdout.Err())
	Check(t, server.Wait())
	Contains(t, answer, "all done", "Staged, not applied")
	Lacks(t, answer, apiKey, urlKey)
	return stderr.String()
}

func TestDebugLog(t *testing.T) {
	t.Parallel()
	for name, delegate := range map[string]func(*user) string{"run": delegateByRun, "serve": delegateByServe} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			log := delegate(userOfALeakyEndpoint(t).with("PADDOCK_LOG=debug"))
			Contains(t, log, "level=DEBUG msg=engine call=start")
			Contains(t, lineWith(log, `msg="retrying a model request"`), "attempt=1", "503")
			choice := lineWith(log, `msg="chose a workspace"`)
			Contains(t, choice, "mode=staged", "chosen=", "reason=")
			Lacks(t, choice, `reason=""`)
			Lacks(t, log, apiKey, urlKey)
		})
	}
}

func TestNothingIsLoggedUnlessAskedFor(t *testing.T) {
	t.Parallel()
	Equal(t, delegateByServe(userOfALeakyEndpoint(t)), "")
	// A run tells its user what the delegate does on the standard error.
	Lacks(t, delegateByRun(userOfALeakyEndpoint(t)), "level=", "msg=", apiKey, urlKey)
}

// lineWith returns the first line that has a part, or "".
func lineWith(log, part string) string {
	for line := range strings.Lines(log) {
		if strings.Contains(line, part) {
			return line
		}
	}
	return ""
}
