package extension

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/mark3labs/mcp-go/client"
	"github.com/mark3labs/mcp-go/client/transport"

	"github.com/paddock/paddock/internal/box"
	"github.com/paddock/paddock/internal/delegate/builtin/loop"
	"github.com/paddock/paddock/internal/delegate/report"
	"github.com/paddock/paddock/internal/spec"
	"github.com/paddock/paddock/internal/text"
)

const (
	// maxHeard bounds what is read from one connection to a server, which may be the task's or its agent's.
	maxHeard = 64 << 20
	// listenTimeout is how long a server that has no health check may take to listen.
	listenTimeout = 20 * time.Second
	maxToolName   = 64
)

var oddInAName = text.Pattern(`[^A-Za-z0-9_-]`)

// ConnectInside returns all tools of the servers. The caller must call stop, after an error too.
func ConnectInside(
	ctx context.Context, sandbox *box.Sandbox, servers []spec.Server,
) (tools []loop.Tool, stop func(), _ error) {
	ctx, cancel := context.WithCancel(ctx)
	r := &reach{sandbox: sandbox}
	stop = func() {
		cancel()
		r.close()
	}
	for _, server := range servers {
		patience := backoff.WithMaxElapsedTime(listenTimeout)
		offered, err := backoff.Retry(ctx, func() ([]loop.Tool, error) { return r.tools(ctx, server) }, patience)
		if err != nil {
			return nil, stop, fmt.Errorf("the task's MCP server %q is %w: %w", server.Name, report.ErrUnavailable, err)
		}
		tools = append(tools, offered...)
	}
	return tools, stop, nil
}

// reach holds the connections into one sandbox.
type reach struct {
	sandbox  *box.Sandbox
	clients  []*client.Client
	programs sync.WaitGroup
}

func (r *reach) close() {
	for _, c := range r.clients {
		_ = c.Close() // its server may be gone
	}
	r.programs.Wait()
}

func (r *reach) tools(ctx context.Context, server spec.Server) (tools []loop.Tool, _ error) {
	ctx, ended := context.WithCancelCause(ctx)
	c, err := r.newClient(ctx, server, ended)
	if err != nil {
		return nil, backoff.Permanent(err)
	}
	r.clients = append(r.clients, c)
	all, err := allTools(ctx, c)
	if err != nil && server.URL == "" {
		return nil, backoff.Permanent(errors.Join(context.Cause(ctx), err))
	}
	for _, tool := range all {
		name := oddInAName().ReplaceAllString(server.Name+"__"+tool.Name, "_")
		tools = append(tools, offer(c, text.Tail(name, maxToolName), tool))
	}
	return tools, err
}

// newClient calls ended once a server's program has.
func (r *reach) newClient(ctx context.Context, server spec.Server, ended func(error)) (*client.Client, error) {
	switch {
	case server.URL == "":
		return client.NewClient(r.start(ctx, server.Command, ended)), nil
	case server.SSE:
		return client.NewSSEMCPClient(server.URL, transport.WithHeaders(server.Headers), transport.WithHTTPClient(r.http()))
	}
	return client.NewStreamableHttpClient(server.URL,
		transport.WithHTTPHeaders(server.Headers), transport.WithHTTPBasicClient(r.http()))
}

func (r *reach) start(ctx context.Context, args []string, ended func(error)) transport.Interface {
	stdin, toServer := io.Pipe()
	fromServer, stdout := io.Pipe()
	// A reader that has had its limit must not hold the program's end up.
	context.AfterFunc(ctx, func() { _ = fromServer.Close() })
	r.programs.Go(func() {
		var complaint text.TailWriter
		exit, err := r.sandbox.Exec(ctx, box.Command{Args: args, Stdin: stdin, Stdout: stdout, Stderr: &complaint})
		said := text.Line(text.Tail(complaint.String(), 300), 300)
		ended(errors.Join(err, fmt.Errorf("it exited with code %d: %s", exit.Code, said)))
		_ = stdin.Close()
	})
	return transport.NewIO(io.LimitReader(fromServer, maxHeard), toServer, io.NopCloser(strings.NewReader("")))
}

func (r *reach) http() *http.Client {
	inside := r.sandbox.Transport()
	inside.DisableKeepAlives = true
	inside.DisableCompression = true
	dial := inside.DialContext
	inside.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		return boundedConn{Conn: conn, limited: io.LimitReader(conn, maxHeard)}, err
	}
	return &http.Client{Transport: inside}
}

// A boundedConn ends once it has read maxHeard.
type boundedConn struct {
	net.Conn
	limited io.Reader
}

func (c boundedConn) Read(p []byte) (int, error) { return c.limited.Read(p) }
