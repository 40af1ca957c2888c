package a2a

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	protocol "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/paddock/paddock/internal/config"
	"github.com/paddock/paddock/internal/delegate"
	"github.com/paddock/paddock/internal/delegate/report"
	"github.com/paddock/paddock/internal/host/env"
	"github.com/paddock/paddock/internal/spec"
	. "github.com/paddock/paddock/internal/testenv"
)

func TestMain(m *testing.M) { Main(m) }

const token = "invented-token-77c1"

// server is an agent that ends in the state that a message's first part names, and else repeats the message.
type server struct {
	url           string
	authorization atomic.Value
	cancelled     atomic.Bool
}

var orders = map[string]protocol.TaskState{
	"ask":    protocol.TaskStateInputRequired,
	"auth":   protocol.TaskStateAuthRequired,
	"reject": protocol.TaskStateRejected,
	"fail":   protocol.TaskStateFailed,
}

func (s *server) Execute(ctx context.Context, c *a2asrv.ExecutorContext) iter.Seq2[protocol.Event, error] {
	return func(yield func(protocol.Event, error) bool) {
		if c.StoredTask == nil {
			yield(protocol.NewSubmittedTask(c, c.Message), nil)
		}
		yield(protocol.NewStatusUpdateEvent(c, protocol.TaskStateWorking, nil), nil)
		order := c.Message.Parts[0].Text()
		if order == "hang" {
			<-ctx.Done()
			return
		}
		state, ordered := orders[order]
		if !ordered {
			state = protocol.TaskStateCompleted
			note := protocol.NewTextPart(fmt.Sprintf(" resumed=%t %s", c.StoredTask != nil, s.authorization.Load()))
			yield(protocol.NewArtifactEvent(c, append(c.Message.Parts, note)...), nil)
		}
		said := protocol.NewMessage(protocol.MessageRoleAgent, protocol.NewTextPart("after "+order))
		yield(protocol.NewStatusUpdateEvent(c, state, said), nil)
	}
}

func (s *server) Cancel(_ context.Context, c *a2asrv.ExecutorContext) iter.Seq2[protocol.Event, error] {
	s.cancelled.Store(true)
	return func(yield func(protocol.Event, error) bool) {
		yield(protocol.NewStatusUpdateEvent(c, protocol.TaskStateCanceled, nil), nil)
	}
}

func listen(t *testing.T, handler http.HandlerFunc) string {
	web := httptest.NewServer(handler)
	t.Cleanup(func() {
		web.CloseClientConnections()
		web.Close()
	})
	return web.URL
}

func card(version, url string, streaming bool) string {
	place := fmt.Sprintf(`"supportedInterfaces":[{"url":"%s/rpc","protocolBinding":"JSONRPC","protocolVersion":"1.0"}]`, url)
	if version == "0.3" {
		place = fmt.Sprintf(`"url":"%s/rpc","protocolVersion":"0.3.0","preferredTransport":"JSONRPC"`, url)
	}
	return fmt.Sprintf(`{"name":"test","capabilities":{"streaming":%t},%s}`, streaming, place)
}

func startServer(t *testing.T, version string, streaming bool) *server {
	s := &server{}
	rpc := a2asrv.NewJSONRPCHandler(a2asrv.NewHandler(s))
	if version == "0.3" {
		rpc = a2av0.NewJSONRPCHandler(a2asrv.NewHandler(s))
	}
	s.url = listen(t, func(w http.ResponseWriter, r *http.Request) {
		s.authorization.Store(r.Header.Get("Authorization"))
		if r.URL.Path == "/rpc" {
			rpc.ServeHTTP(w, r)
		} else {
			fmt.Fprint(w, card(version, "http://"+r.Host, streaming))
		}
	})
	return s
}

// caller stands for the core: it keeps one session, and runs its delegations.
type caller struct {
	delegate.Reporter
	delegate.Session
	t        *testing.T
	kind     delegate.Kind
	settings *config.Config
	state    delegate.SessionState
	current  delegate.Delegate
	steps    []report.Step
	bookmark report.Bookmark
	// reply answers a question, and onStep is told of each step.
	reply  func(delegate.Question) *delegate.Reply
	onStep func(report.Step)
}

func newCaller(t *testing.T, allowed ...string) *caller {
	list := ""
	for _, url := range allowed {
		list += fmt.Sprintf("%q,", url)
	}
	dir := Dir(t, Files{"config.toml": "[agents.a2a]\nallow = [" + list + "]\n"})
	settings := Must(config.Load(env.Process().With("PADDOCK_CONFIG_DIR", dir)))(t)
	return &caller{t: t, kind: New(nil), settings: settings, state: delegate.SessionState{ID: "s"}}
}

func (c *caller) Steers(bool) []string { return nil }
func (c *caller) Notice(string)        {}

func (c *caller) Bookmark(context.Context) (report.Bookmark, error) { return c.bookmark, nil }

func (c *caller) Step(step report.Step) {
	c.steps = append(c.steps, step)
	if step.Kind == report.Bookmarked {
		c.bookmark = step.Bookmark
	}
	if c.onStep != nil {
		c.onStep(step)
	}
}

func (c *caller) Ask(_ context.Context, question delegate.Question) (string, error) {
	if reply := c.reply(question); reply != nil {
		return "", c.current.(delegate.Receiver).Receive(*reply)
	}
	return "no answer came", nil
}

func (c *caller) run(ctx context.Context, asked spec.Spec) (answer string, _ error) {
	job := delegate.Job{Spec: asked}
	job.Agent, job.Session, job.CanAnswer = config.A2A, c.state, c.reply != nil
	job.Resume = c.state.URL != ""
	planned, plan, err := c.kind.Plan(job, c.settings)
	if err != nil {
		return "", err
	}
	c.current = planned
	c.state = delegate.SessionState{ID: "s", State: plan.State, URL: plan.URL}
	Equal(c.t, Must(planned.Prepare(ctx, c))(c.t).Sandbox, false)
	result, err := planned.Work(ctx, nil, c, c)
	return result.Answer, err
}

func (c *caller) count(kind report.Kind) (n int) {
	for _, step := range c.steps {
		if step.Kind == kind {
			n++
		}
	}
	return n
}

func (s *server) job(prompt string) spec.Spec {
	return spec.Spec{Prompt: prompt, Address: spec.Address{URL: s.url, Token: token}}
}

func TestAnswerInEachVersionWithAndWithoutAStream(t *testing.T) {
	for _, version := range []string{"1.0", "0.3"} {
		for _, streaming := range []bool{true, false} {
			s := startServer(t, version, streaming)
			c := newCaller(t, s.url)
			job := s.job("hello")
			job.Instructions = "Be brief. "
			Equal(t, Must(c.run(t.Context(), job))(t), "Be brief. hello resumed=false Bearer [redacted]")
			Equal(t, s.authorization.Load(), any("Bearer "+token))
			Equal(t, [2]int{c.count(report.Said), c.count(report.Produced)}, [2]int{1, 1})
			for _, step := range c.steps {
				Lacks(t, step.Text+string(step.Items), token)
			}
		}
	}
}

func TestEndings(t *testing.T) {
	s := startServer(t, "1.0", true)
	for order, want := range map[string]string{
		"reject": "the remote agent rejected the task: after reject",
		"fail":   "the remote agent ended in TASK_STATE_FAILED: after fail",
		"ask":    "the remote agent asks for input; give it in a follow-up",
		"auth":   "the remote agent asks for authorization; give it in a follow-up",
	} {
		answer, err := newCaller(t, s.url).run(t.Context(), s.job(order))
		Equal(t, fmt.Sprintln(answer, err, errors.Is(err, report.ErrRejected)), fmt.Sprintln("after "+order, want, order == "reject"))
	}
}

func TestFollowUpAnswersTheTaskWithTheCredentialUntilThatIsForgotten(t *testing.T) {
	s := startServer(t, "1.0", true)
	c := newCaller(t, s.url)
	_, err := c.run(t.Context(), s.job("ask"))
	Fails(t, err, "asks for input")
	Equal(t, Must(c.run(t.Context(), spec.Spec{Prompt: "blue", Settings: spec.Settings{Instructions: "only once"}}))(t), "blue resumed=true Bearer [redacted]")
	Check(t, c.kind.Forget(c.state.State))
	Equal(t, Must(c.run(t.Context(), spec.Spec{Prompt: "again"}))(t), "again resumed=false")
	_, err = c.run(t.Context(), spec.Spec{Prompt: "x", Address: spec.Address{URL: s.url + "/other"}})
	Fails(t, err, "start a new one for another")
}

func TestReplyBringsPartsAndANewCredential(t *testing.T) {
	s := startServer(t, "1.0", true)
	c := newCaller(t, s.url)
	c.reply = func(question delegate.Question) *delegate.Reply {
		Equal(t, question, delegate.Question{Title: "after ask"})
		moved := delegate.Reply{Address: spec.Address{URL: s.url + "/other"}}
		Fails(t, c.current.(delegate.Receiver).Receive(moved), "cannot change during a run")
		return &delegate.Reply{Parts: []spec.Part{spec.TextPart("blue")}, Address: spec.Address{Token: token + "-new"}}
	}
	Contains(t, Must(c.run(t.Context(), s.job("ask")))(t), "blue resumed=true")
	Equal(t, s.authorization.Load(), any("Bearer "+token+"-new"))

	c.reply = func(question delegate.Question) *delegate.Reply {
		Equal(t, question.Secret, true)
		return nil
	}
	_, err := c.run(t.Context(), s.job("auth"))
	Fails(t, err, "nobody gave the authorization")
}

func TestOnlyAnInterruptionLeavesTheTaskRunning(t *testing.T) {
	for cause, cancelled := range map[error]bool{errors.New("aborted"): true, delegate.ErrInterrupted: false} {
		s := startServer(t, "1.0", true)
		c := newCaller(t, s.url)
		ctx, cancel := context.WithCancelCause(t.Context())
		c.onStep = func(step report.Step) {
			if step.Kind == report.Bookmarked {
				cancel(cause)
			}
		}
		_, err := c.run(ctx, s.job("hang"))
		cancel(nil)
		Fails(t, err)
		Equal(t, s.cancelled.Load(), cancelled)
	}
}

func TestCardLeadsOnlyToAllowedAgentsAndNeverWithTheCredential(t *testing.T) {
	other := startServer(t, "1.0", true)
	front := listen(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, card("1.0", other.url, true)) })
	job := spec.Spec{Prompt: "hello", Address: spec.Address{URL: front, Token: token}}
	_, err := newCaller(t, front).run(t.Context(), job)
	Fails(t, err, "is not allowed")
	Equal(t, other.authorization.Load(), nil)
	Equal(t, Must(newCaller(t, front, other.url).run(t.Context(), job))(t), "hello resumed=false")
}

func TestPlanRefuses(t *testing.T) {
	url := listen(t, func(http.ResponseWriter, *http.Request) { t.Error("a refused job made a request") })
	team := url + "/team"
	for i, c := range []struct {
		job  spec.Spec
		says string
	}{
		{spec.Spec{}, "needs an agent"},
		{spec.Spec{Address: spec.Address{URL: team + "mate"}}, "is not allowed"},
		{spec.Spec{Address: spec.Address{URL: team + "/../other"}}, "is not allowed"},
		{spec.Spec{Address: spec.Address{URL: team + "?key=1"}}, "plain URL"},
		{spec.Spec{Address: spec.Address{URL: team, Token: "a\nb"}}, "line break"},
		{spec.Spec{Address: spec.Address{URL: team, Headers: map[string]string{"a b": "c"}}}, "not valid in HTTP"},
		{spec.Spec{Address: spec.Address{URL: team}, Settings: spec.Settings{Model: "m"}}, "cannot honour a model"},
		{spec.Spec{Address: spec.Address{URL: team}, Settings: spec.Settings{Mode: "staged"}}, "a mode that writes"},
	} {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			_, err := newCaller(t, team).run(t.Context(), c.job)
			Fails(t, err, c.says)
		})
	}
}

func (*caller) Review(context.Context) string { return "" }
