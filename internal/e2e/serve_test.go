package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	. "github.com/paddock/paddock/internal/testenv"
)

const httpToken = "invented-token-0123456789"

// serveHTTP returns the address of a server whose one root is dir.
func (u *user) serveHTTP(dir string, args ...string) string {
	Put(u.t, u.config, Files{"config.toml": "roots = ['" + dir + "']"})
	server := u.with("PADDOCK_HTTP_TOKEN=" + httpToken).command(append([]string{"serve", "--http", ":0"}, args...)...)
	said := bufio.NewReader(Must(server.StderrPipe())(u.t))
	Check(u.t, server.Start())
	u.t.Cleanup(func() { _, _ = server.Process.Signal(syscall.SIGTERM), server.Wait() })
	return strings.TrimSpace(strings.TrimPrefix(Must(said.ReadString('\n'))(u.t), "Serving MCP at "))
}

func TestHTTP(t *testing.T) {
	t.Parallel()
	u, dir := newUser(t, puppet), Dir(t, nil)
	Contains(t, u.run("serve", "--http", "0").stderr, "PADDOCK_HTTP_TOKEN")
	Contains(t, u.with("PADDOCK_HTTP_TOKEN="+httpToken).run("serve", "--http", "0").stderr, "needs roots")
	address := u.serveHTTP(dir, "--allow-host", "paddock.example.com")
	Contains(t, address, "http://127.0.0.1:")
	post := func(cwd, header, value string) string {
		request := Must(http.NewRequestWithContext(t.Context(), http.MethodPost, address, strings.NewReader(
			`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"run","arguments":{"prompt":"say hello","cwd":"`+cwd+`"}}}`)))(t)
		request.Header = http.Header{"Content-Type": {"application/json"}, "Authorization": {"Bearer " + httpToken}}
		request.Header.Set(header, value)
		request.Host = request.Header.Get("Host")
		response, err := http.DefaultClient.Do(request)
		Check(t, err)
		defer response.Body.Close()
		return fmt.Sprint(response.StatusCode, " ", string(Must(io.ReadAll(response.Body))(t)))
	}
	Contains(t, post(dir, "Origin", "http://localhost:3000"), "200 ", "hello")
	Contains(t, post(Dir(t, nil), "Host", "paddock.example.com"), "200 ", "outside the roots")
	for want, headers := range map[string][][2]string{
		"401 ": {{"Authorization", ""}, {"Authorization", "Bearer wrong"}},
		"403 ": {{"Origin", "https://example.com"}, {"Origin", "null"}, {"Host", "localhost.example.com"}},
	} {
		for _, header := range headers {
			Contains(t, post(dir, header[0], header[1]), want)
		}
	}
	Check(t, os.Remove(u.config+"/config.toml"))
	Contains(t, post(dir, "X", ""), "503 ")
}

func TestServerFollowsItsHost(t *testing.T) {
	t.Parallel()
	u := newUser(t, puppet)
	// The host is a program that is no shell, and the test keeps the server's input open after it.
	host := exec.CommandContext(t.Context(), "find", ".", "-maxdepth", "0", "-exec", Must(binary())(t), "serve", ";")
	input, feed, _ := os.Pipe()
	output, said, _ := os.Pipe()
	defer feed.Close()
	defer output.Close()
	host.Env, host.Stdin, host.Stdout = u.env, input, said
	Check(t, host.Start())
	_, _ = input.Close(), said.Close()
	fmt.Fprintf(feed, `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"spawn","arguments":{"id":"s","prompt":"sleep 600","cwd":%q}}}`+"\n", Dir(t, nil))
	u.untilSleeping()
	Equal(t, u.ok("statusline"), "")

	Check(t, host.Process.Kill())
	Fails(t, host.Wait(), "killed")
	Contains(t, string(Must(io.ReadAll(output))(t)), "starting")
	Contains(t, u.ok("show", "s"), "interrupted")
	Equal(t, len(u.leftovers()), 0)
}
