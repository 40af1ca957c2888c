// Package a2a delegates to an agent that speaks A2A, version 1.0 or 0.3. Such an agent is outside any sandbox.
package a2a

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	protocol "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	"github.com/a2aproject/a2a-go/v2/a2aclient/agentcard"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
	"github.com/a2aproject/a2a-go/v2/a2aevent"

	"github.com/paddock/paddock/internal/config"
	"github.com/paddock/paddock/internal/delegate"
	"github.com/paddock/paddock/internal/store"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/text/jsonx"
)

const (
	pollInterval  = 500 * time.Millisecond
	maxResends    = 4
	cancelTimeout = 5 * time.Second
)

// ErrRejected is matched when the agent declines the task.
var ErrRejected = errors.New("the remote agent rejected the task")

// Job is one delegation to a remote agent.
type Job struct {
	Table  config.Agent
	Target delegate.Address
	Dir    string
	// Thread is where the conversation stands.
	Thread store.Thread
	Emit   func(store.EventType, store.Data)
	// Ask waits for the caller. If it is nil, a question ends the delegation, and a follow-up answers it.
	Ask func(ctx context.Context, question string, auth bool) (delegate.Reply, error)

	client    *a2aclient.Client
	streaming bool
	task      *protocol.Task
	said      string
	heard     map[string]bool
	secrets   []string
}

func (j *Job) connect(ctx context.Context) error {
	web := &http.Client{Transport: j}
	card, err := (&agentcard.Resolver{Client: web, CardParser: a2av0.NewAgentCardParser()}).Resolve(ctx, j.Target.URL)
	if err != nil {
		return fmt.Errorf("read the agent's card: %w", err)
	}
	j.streaming, j.heard = card.Capabilities.Streaming, map[string]bool{}
	j.client, err = a2aclient.NewFromCard(ctx, card, a2aclient.WithDefaultsDisabled(), a2aclient.WithJSONRPCTransport(web), a2aclient.WithRESTTransport(web),
		a2aclient.WithCompatTransport(a2av0.Version, protocol.TransportProtocolJSONRPC, a2av0.NewJSONRPCTransportFactory(a2av0.JSONRPCTransportConfig{Client: web})),
		a2aclient.WithCompatTransport(a2av0.Version, protocol.TransportProtocolHTTPJSON, a2av0.NewRESTTransportFactory(a2av0.RESTTransportConfig{Client: web})))
	if err != nil || j.Thread.TaskID == "" {
		return err
	}
	// A task that still waits is answered, and any other is followed by a new one.
	if earlier, err := j.client.GetTask(ctx, &protocol.GetTaskRequest{ID: protocol.TaskID(j.Thread.TaskID)}); err == nil && waits(earlier) {
		j.task = earlier
	}
	return nil
}

func waits(task *protocol.Task) bool {
	return task != nil && (task.Status.State == protocol.TaskStateInputRequired || task.Status.State == protocol.TaskStateAuthRequired)
}

// Turn sends a message, and returns the answer, or beside an error what there was so far.
func (j *Job) Turn(ctx context.Context, parts []delegate.Part) (answer string, err error) {
	if j.guard(); j.client == nil {
		err = j.connect(ctx)
	}
	for err == nil {
		if err = j.send(ctx, parts); err != nil || !waits(j.task) {
			break
		}
		auth := j.task.Status.State == protocol.TaskStateAuthRequired
		if j.Ask == nil {
			return j.said, fmt.Errorf("the remote agent asks for %s; give it in a follow-up", map[bool]string{false: "input", true: "authorization"}[auth])
		}
		var reply delegate.Reply
		if reply, err = j.Ask(ctx, cmp.Or(j.said, "The remote agent waits for a reply."), auth); auth {
			for _, part := range reply.Parts {
				j.secrets = append(j.secrets, part.Text)
			}
		}
		parts, j.Target = reply.Parts, reply.Address.Over(j.Target)
		j.guard()
	}
	switch answer = j.redact(j.answer()); {
	case err != nil && ctx.Err() == nil:
		return answer, errors.New("the remote agent: " + text.Line(j.redact(err.Error()), 1000))
	case err != nil, j.task == nil, j.task.Status.State == protocol.TaskStateCompleted:
		return answer, err
	case j.task.Status.State == protocol.TaskStateRejected:
		return answer, fmt.Errorf("%w: %s", ErrRejected, text.Line(j.said, 1000))
	}
	return answer, fmt.Errorf("the remote agent ended in %s: %s", j.task.Status.State, text.Line(j.said, 1000))
}

// send returns once the task has ended or waits. Where a stream ends before that, or there is none, it asks again and again.
func (j *Job) send(ctx context.Context, parts []delegate.Part) error {
	message := protocol.NewMessage(protocol.MessageRoleUser, outgoing(parts)...)
	message.ContextID, message.Metadata = j.Thread.ContextID, map[string]any{"cwd": j.Dir}
	if j.said = ""; waits(j.task) {
		message.TaskID = j.task.ID
	} else {
		j.task = nil
	}
	begun, stale, err := j.stream(ctx, message)
	// An agent may not be ready for the answer yet. Or it needs none, since it was authorized by other means, and goes on.
	for try := 0; !begun && waits(j.task) && try < maxResends; try++ {
		if err := j.poll(ctx); err != nil {
			return err
		}
		if begun = !waits(j.task); !begun {
			begun, stale, err = j.stream(ctx, message)
		}
	}
	if !begun {
		return cmp.Or(err, errors.New("it sent no reply"))
	}
	for ; j.task != nil && !j.task.Status.State.Terminal() && (stale || !waits(j.task)); stale = false {
		if err := j.poll(ctx); err != nil {
			return err
		}
	}
	return nil
}

// stream takes the events of a message until the task rests. A task that is answered shows its old question, and is stale, until its status is updated.
func (j *Job) stream(ctx context.Context, message *protocol.Message) (begun, stale bool, err error) {
	stale = waits(j.task)
	for event, failure := range j.client.SendStreamingMessage(ctx, &protocol.SendMessageRequest{Message: message, Config: &protocol.SendMessageConfig{ReturnImmediately: !j.streaming}}) {
		if err = failure; err == nil {
			err = j.take(event)
		}
		_, updated := event.(*protocol.TaskStatusUpdateEvent)
		if begun, stale = begun || err == nil, stale && !updated; err != nil || j.task == nil || j.task.Status.State.Terminal() || waits(j.task) && !stale {
			break
		}
	}
	return begun, stale, err
}

func (j *Job) poll(ctx context.Context) error {
	select {
	case <-time.After(pollInterval):
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	task, err := j.client.GetTask(ctx, &protocol.GetTaskRequest{ID: j.task.ID})
	if err != nil {
		return err
	}
	return j.take(task)
}

func (j *Job) take(event protocol.Event) (err error) {
	info := event.TaskInfo()
	if thread := (store.Thread{ContextID: cmp.Or(info.ContextID, j.Thread.ContextID), TaskID: string(info.TaskID)}); thread != j.Thread {
		j.Thread = thread
		j.Emit(store.StatusChanged, store.Data{Status: store.Running, Thread: &thread})
	}
	switch event := event.(type) {
	case *protocol.Message:
		j.hear(event)
		return nil
	case *protocol.Task:
		j.task = event
	default:
		if j.task, err = a2aevent.ApplyUpdate(cmp.Or(j.task, &protocol.Task{ID: info.TaskID, ContextID: info.ContextID}), event); err != nil {
			return err
		}
	}
	j.hear(j.task.Status.Message)
	// An artifact is reported whole: after its last piece, or when the task rests.
	update, _ := event.(*protocol.TaskArtifactUpdateEvent)
	for _, artifact := range j.task.Artifacts {
		if artifact != nil && (update != nil && update.LastChunk && update.Artifact.ID == artifact.ID || j.task.Status.State.Terminal() || waits(j.task)) {
			if key := fmt.Sprint(j.task.ID, artifact.ID, len(artifact.Parts)); !j.heard[key] {
				j.heard[key] = true
				j.Emit(store.ArtifactAdded, store.Data{Name: j.redact(cmp.Or(artifact.Name, string(artifact.ID))), Items: j.redactJSON(jsonx.Raw(incoming(artifact.Parts)))})
			}
		}
	}
	return nil
}

func (j *Job) hear(message *protocol.Message) {
	if message == nil || message.Role == protocol.MessageRoleUser {
		return
	}
	if j.said = j.redact(wordsOf(message.Parts)); !j.heard[message.ID+j.said] {
		j.heard[message.ID+j.said] = true
		j.Emit(store.AgentMessage, store.Data{Text: j.said})
	}
}

// answer is the task's artifacts, or else its last message.
func (j *Job) answer() string {
	var texts []string
	for _, artifact := range cmp.Or(j.task, &protocol.Task{}).Artifacts {
		if artifact != nil {
			texts = append(texts, wordsOf(artifact.Parts))
		}
	}
	return cmp.Or(strings.Join(texts, "\n\n"), j.said)
}

// Cancel tells the agent to stop a task that has not ended.
func (j *Job) Cancel(ctx context.Context) error {
	if j.task == nil || j.task.Status.State.Terminal() {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cancelTimeout)
	defer cancel()
	if _, err := j.client.CancelTask(ctx, &protocol.CancelTaskRequest{ID: j.task.ID}); err != nil {
		return errors.New(text.Line(j.redact(err.Error()), 300))
	}
	return nil
}
