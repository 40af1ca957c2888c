package a2a

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	protocol "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	"github.com/a2aproject/a2a-go/v2/a2aclient/agentcard"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"

	"github.com/paddock/paddock/internal/config"
	"github.com/paddock/paddock/internal/delegate"
	"github.com/paddock/paddock/internal/delegate/report"
	"github.com/paddock/paddock/internal/spec"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/text/jsonx"
)

const (
	pollInterval  = 500 * time.Millisecond
	maxResends    = 4
	cancelTimeout = 5 * time.Second
)

// remote is the connection to an agent, and what is known of its current task.
type remote struct {
	table   config.Agent
	address spec.Address
	dir     string
	// bookmark is where the conversation stands.
	bookmark report.Bookmark
	report   func(report.Step)
	// ask waits for the caller. If it is nil, a question ends the delegation, and a follow-up answers it.
	ask func(context.Context, delegate.Question) (delegate.Reply, error)

	client    *a2aclient.Client
	streaming bool
	// task is nil while the agent has answered with a message alone.
	task *protocol.Task
	// said is the agent's last message, and reported holds a key for each message and artifact so far.
	said     string
	reported map[string]bool
	secrets  []string
}

func (r *remote) connect(ctx context.Context) error {
	web := &http.Client{Transport: r}
	resolver := agentcard.Resolver{Client: web, CardParser: a2av0.NewAgentCardParser()}
	card, err := resolver.Resolve(ctx, r.address.URL)
	if err != nil {
		return fmt.Errorf("read the agent's card: %w", err)
	}
	r.streaming = card.Capabilities.Streaming
	r.reported = map[string]bool{}
	oldRPC := a2av0.NewJSONRPCTransportFactory(a2av0.JSONRPCTransportConfig{Client: web})
	oldREST := a2av0.NewRESTTransportFactory(a2av0.RESTTransportConfig{Client: web})
	r.client, err = a2aclient.NewFromCard(ctx, card,
		a2aclient.WithDefaultsDisabled(),
		a2aclient.WithJSONRPCTransport(web),
		a2aclient.WithRESTTransport(web),
		a2aclient.WithCompatTransport(a2av0.Version, protocol.TransportProtocolJSONRPC, oldRPC),
		a2aclient.WithCompatTransport(a2av0.Version, protocol.TransportProtocolHTTPJSON, oldREST))
	if err != nil || r.bookmark.Task == "" {
		return err
	}
	// A task that still waits is answered, and any other is followed by a new one.
	earlier, errEarlier := r.client.GetTask(ctx, &protocol.GetTaskRequest{ID: protocol.TaskID(r.bookmark.Task)})
	if errEarlier == nil && waits(earlier) {
		r.task = earlier
	}
	return nil
}

// waits reports whether a task waits for the caller.
func waits(task *protocol.Task) bool {
	if task == nil {
		return false
	}
	return task.Status.State == protocol.TaskStateInputRequired || task.Status.State == protocol.TaskStateAuthRequired
}

// open reports whether there is a task that has not ended.
func open(task *protocol.Task) bool { return task != nil && !task.Status.State.Terminal() }

// turn sends a message, and returns the answer, or beside an error what there was so far.
func (r *remote) turn(ctx context.Context, parts []spec.Part) (answer string, _ error) {
	err := r.exchange(ctx, parts)
	answer = r.redact(r.answer())
	switch {
	case err != nil && ctx.Err() != nil:
		return answer, err
	case err != nil:
		return answer, errors.New("the remote agent: " + text.Line(r.redact(err.Error()), 1000))
	case r.task == nil:
		return answer, nil
	}
	switch r.task.Status.State {
	case protocol.TaskStateCompleted:
		return answer, nil
	case protocol.TaskStateInputRequired:
		return r.said, errors.New("the remote agent asks for input; give it in a follow-up")
	case protocol.TaskStateAuthRequired:
		return r.said, errors.New("the remote agent asks for authorization; give it in a follow-up")
	case protocol.TaskStateRejected:
		return answer, fmt.Errorf("the remote agent %w: %s", report.ErrRejected, text.Line(r.said, 1000))
	}
	return answer, fmt.Errorf("the remote agent ended in %s: %s", r.task.Status.State, text.Line(r.said, 1000))
}

// exchange sends a message, and then the caller's reply to each question, if the caller can be asked.
func (r *remote) exchange(ctx context.Context, parts []spec.Part) error {
	r.noteSecrets()
	if r.client == nil {
		if err := r.connect(ctx); err != nil {
			return err
		}
	}
	for {
		if err := r.send(ctx, parts); err != nil {
			return err
		}
		if !waits(r.task) || r.ask == nil {
			return nil
		}
		reply, err := r.askCaller(ctx)
		if err != nil {
			return err
		}
		parts = reply.Parts
	}
}

// askCaller passes on the task's question, and takes up any credentials in the reply.
func (r *remote) askCaller(ctx context.Context) (delegate.Reply, error) {
	question := delegate.Question{
		Title:  cmp.Or(r.said, "The remote agent waits for a reply."),
		Secret: r.task.Status.State == protocol.TaskStateAuthRequired,
	}
	reply, err := r.ask(ctx, question)
	if question.Secret {
		for _, part := range reply.Parts {
			r.secrets = append(r.secrets, part.Text)
		}
	}
	r.address = reply.Address.Over(r.address)
	r.noteSecrets()
	return reply, err
}

// cancel tells the agent to stop a task that has not ended.
func (r *remote) cancel(ctx context.Context) error {
	if !open(r.task) {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cancelTimeout)
	defer cancel()
	if _, err := r.client.CancelTask(ctx, &protocol.CancelTaskRequest{ID: r.task.ID}); err != nil {
		return errors.New(text.Line(r.redact(err.Error()), 300))
	}
	return nil
}

// noteSecrets notes the credentials in use, in case the agent repeats one.
func (r *remote) noteSecrets() {
	r.secrets = append(r.secrets, r.address.Token)
	r.secrets = slices.AppendSeq(r.secrets, maps.Values(r.address.Headers))
}

func (r *remote) redact(s string) string { return text.Redact(s, r.secrets...) }

func (r *remote) redactJSON(data []byte) []byte {
	if redacted := []byte(r.redact(string(data))); json.Valid(redacted) {
		return redacted
	}
	return jsonx.Raw("[redacted]")
}
