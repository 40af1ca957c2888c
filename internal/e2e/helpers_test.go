package e2e

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/mark3labs/mcp-go/client"
	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"

	. "github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/internal/testenv/scripted"
	"github.com/paddock/paddock/internal/text/jsonx"
)

const (
	patience = 60 * time.Second
	apiKey   = "sk-invented-4c1d9e"
)

func TestMain(m *testing.M) { Main(m) }

// binary builds Paddock where any user can run it.
var binary = sync.OnceValues(func() (string, error) {
	if built := os.Getenv("PADDOCK_TEST_BINARY"); built != "" {
		return built, nil
	}
	path := filepath.Join(os.Getenv("HOME"), "paddock")
	build := exec.CommandContext(context.Background(), "go", "build", "-o", path, "../../cmd/paddock")
	build.Stderr = os.Stderr
	if err := build.Run(); err != nil {
		return "", err
	}
	return path, os.Chmod(os.Getenv("HOME"), 0o755)
})

// A user has a configuration, a state directory and a model of their own.
type user struct {
	t                   testing.TB
	config, state, gate string
	// hostName replaces the name that the next MCP host gives itself.
	hostName string
	// program replaces the usual binary.
	program    string
	model      *scripted.Server
	env        []string
	credential *syscall.Credential
	// stderr, if set, takes the next server's.
	stderr *bytes.Buffer
	// person, if set, answers what the next server has its host ask.
	person *scriptedPerson
	// workDir, if set, is where its commands start.
	workDir string
}

// A scriptedPerson gives one answer, as JSON, and remembers the last question.
type scriptedPerson struct{ answer, question string }

func (p *scriptedPerson) Elicit(_ context.Context, request mcp.ElicitationRequest) (*mcp.ElicitationResult, error) {
	p.question = request.Params.Message
	answer, err := jsonx.Lenient[mcp.ElicitationResult]([]byte(p.answer))
	return &answer, err
}

func newUser(t testing.TB, script scripted.Script) *user {
	t.Helper()
	u := &user{t: t, model: scripted.Start(script), state: Dir(t, nil)}
	t.Cleanup(u.model.Close)
	u.config = Dir(t, Files{".env": "DELEGATE_BASE_URL=" + u.model.URL + "\nDELEGATE_MODEL=small\nDELEGATE_API_KEY=" + apiKey + "\n"})
	u.env = append(os.Environ(), "PADDOCK_CONFIG_DIR="+u.config, "PADDOCK_STATE_DIR="+u.state)
	if probes := knownProbes.Load(); probes != nil {
		Put(t, u.state, *probes)
	}
	t.Cleanup(u.shareProbes)
	return u
}

// knownProbes holds what the first user has learned of the engine, which spares each later one a container.
var knownProbes atomic.Pointer[Files]

func (u *user) shareProbes() {
	address := sha256.Sum256([]byte(os.Getenv("DOCKER_HOST")))
	name := fmt.Sprintf("probes/bind-v2-%.8x", address)
	if found, err := os.ReadFile(filepath.Join(u.state, name)); err == nil && strings.Contains(string(found), `"Objection":""`) {
		knownProbes.CompareAndSwap(nil, &Files{name: string(found)})
	}
}

func (u *user) with(variables ...string) *user {
	u.env = append(u.env, variables...)
	return u
}

func (u *user) command(args ...string) *exec.Cmd {
	u.t.Helper()
	command := exec.CommandContext(context.WithoutCancel(u.t.Context()), cmp.Or(u.program, Must(binary())(u.t)), args...)
	command.Env, command.Dir = u.env, cmp.Or(u.workDir, u.config)
	command.SysProcAttr = &syscall.SysProcAttr{Credential: u.credential}
	return command
}

type result struct {
	stdout, stderr string
	code           int
}

func (u *user) run(args ...string) result { return u.pipe("", args...) }

func (u *user) pipe(stdin string, args ...string) result {
	u.t.Helper()
	var stdout, stderr bytes.Buffer
	command := u.command(args...)
	command.Stdin, command.Stdout, command.Stderr = strings.NewReader(stdin), &stdout, &stderr
	if err := command.Run(); command.ProcessState == nil {
		Check(u.t, err)
	}
	return result{stdout.String(), stderr.String(), command.ProcessState.ExitCode()}
}

// ok returns the output of a command that must succeed.
func (u *user) ok(args ...string) string {
	u.t.Helper()
	r := u.run(args...)
	if r.code != 0 {
		u.t.Fatalf("paddock %q: exit code %d\n%s%s", args, r.code, r.stdout, r.stderr)
	}
	return r.stdout
}

// leftovers lists the containers and volumes of every process that this user has run.
func (u *user) leftovers() (ids []string) {
	owners, _ := os.ReadDir(filepath.Join(u.state, "owners"))
	for _, owner := range owners {
		filter := "--filter=label=paddock.owner=" + owner.Name()
		ids = append(ids, strings.Fields(Host(u.t, "", "docker", "ps", "--all", "--quiet", filter)+Host(u.t, "", "docker", "volume", "ls", "--quiet", filter))...)
	}
	return ids
}

// A host is an MCP client on a server's pipes.
type host struct {
	*client.Client
	t       testing.TB
	process *exec.Cmd
	stdin   io.Closer
}

func (u *user) serve(args ...string) *host { return u.serveAs("2025-11-25", args...) }

func (u *user) serveAs(protocol string, args ...string) *host {
	t := u.t
	t.Helper()
	h := &host{t: t, process: u.command(append([]string{"serve"}, args...)...)}
	stdin, stdout := Must(h.process.StdinPipe())(t), Must(h.process.StdoutPipe())(t)
	h.stdin, h.process.Stderr = stdin, os.Stderr
	if u.stderr != nil {
		h.process.Stderr = u.stderr
	}
	Check(t, h.process.Start())
	options := []client.ClientOption{client.WithProtocolVersion(protocol)}
	if u.person != nil {
		options = append(options, client.WithElicitationHandler(u.person))
	}
	h.Client = client.NewClient(transport.NewIO(stdout, stdin, io.NopCloser(strings.NewReader(""))), options...)
	t.Cleanup(func() { _, _ = h.Close(), h.process.Wait() })
	Check(t, h.Start(context.WithoutCancel(t.Context())))
	Must(h.Initialize(t.Context(), mcp.InitializeRequest{Params: mcp.InitializeParams{ProtocolVersion: protocol, ClientInfo: mcp.Implementation{Name: cmp.Or(u.hostName, "test"), Version: "1"}}}))(t)
	return h
}

func (h *host) kill() {
	Check(h.t, h.process.Process.Kill())
	_, _ = h.process.Process.Wait()
}

// args are a tool call's arguments, which tests also give wrong types.
type args map[string]any

func (h *host) try(ctx context.Context, tool string, a args) (text string, isError bool, err error) {
	result, err := h.CallTool(ctx, mcp.CallToolRequest{Params: mcp.CallToolParams{Name: tool, Arguments: a, Meta: &mcp.Meta{ProgressToken: "token"}}})
	if err != nil {
		return "", false, err
	}
	text = result.Content[0].(mcp.TextContent).Text
	if _, chosen := a["limit"]; !chosen && len(text) > 8000 {
		h.t.Errorf("%s: a result of %d bytes is more than hosts show", tool, len(text))
	}
	return text, result.IsError, nil
}

// call returns the text of a call that must succeed.
func (h *host) call(tool string, a args) string {
	h.t.Helper()
	text, isError, err := h.try(h.t.Context(), tool, a)
	if err != nil || isError {
		h.t.Fatalf("%s: %v %s", tool, err, text)
	}
	return text
}

// fail returns the text of a call that must fail as a result, not as a protocol error.
func (h *host) fail(tool string, a args, parts ...string) string {
	h.t.Helper()
	text, isError, err := h.try(h.t.Context(), tool, a)
	Check(h.t, err)
	if !isError || !strings.HasPrefix(text, "Error: ") {
		h.t.Errorf("%s %v: want an error, got: %s", tool, a, text)
	}
	Contains(h.t, text, parts...)
	return text
}

func decode[V any](t testing.TB, text string) V {
	t.Helper()
	return Must(jsonx.Lenient[V]([]byte(text)))(t)
}

func sessionOf(text string) string {
	return regexp.MustCompile(`(?:\[session:|· session) ([\w.:-]+)`).FindStringSubmatch(text)[1]
}

func (u *user) docker(args ...string) (string, error) {
	output, err := exec.CommandContext(u.t.Context(), "docker", args...).Output()
	return string(output), err
}

// installed returns the path of what the Makefile has installed for a slow suite.
func installed(name string) string { return filepath.Join(os.Getenv("PADDOCK_TEST_TOOLS"), name) }
