package a2a

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	protocol "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aevent"

	"github.com/paddock/paddock/internal/delegate/report"
	"github.com/paddock/paddock/internal/spec"
	"github.com/paddock/paddock/internal/text/jsonx"
)

// send returns once the task has ended or waits.
// Where a stream ends before that, or there is none, it asks again and again.
func (r *remote) send(ctx context.Context, parts []spec.Part) error {
	message := protocol.NewMessage(protocol.MessageRoleUser, outgoing(parts)...)
	message.ContextID = r.bookmark.Conversation
	message.Metadata = map[string]any{"cwd": r.dir}
	r.said = ""
	if waits(r.task) {
		message.TaskID = r.task.ID
	} else {
		r.task = nil
	}
	begun, stale, err := r.stream(ctx, message)
	// An agent may not be ready for the answer yet. Or it needs none, since it was authorized by other means, and goes on.
	for try := 0; !begun && waits(r.task) && try < maxResends; try++ {
		if err := r.poll(ctx); err != nil {
			return err
		}
		if waits(r.task) {
			begun, stale, err = r.stream(ctx, message)
		} else {
			begun = true
		}
	}
	if !begun {
		return cmp.Or(err, errors.New("it sent no reply"))
	}
	for !r.isIdle(stale) {
		if err := r.poll(ctx); err != nil {
			return err
		}
		stale = false
	}
	return nil
}

// isIdle reports whether nothing more will come unasked.
// A task that has been answered still shows its old question, and is stale, until its status is updated.
func (r *remote) isIdle(stale bool) bool {
	return !open(r.task) || waits(r.task) && !stale
}

// stream takes the events of a message until the task is idle. It has begun once it has taken one.
func (r *remote) stream(ctx context.Context, message *protocol.Message) (begun, stale bool, _ error) {
	stale = waits(r.task)
	request := &protocol.SendMessageRequest{
		Message: message,
		Config:  &protocol.SendMessageConfig{ReturnImmediately: !r.streaming},
	}
	for event, err := range r.client.SendStreamingMessage(ctx, request) {
		if _, updated := event.(*protocol.TaskStatusUpdateEvent); updated {
			stale = false
		}
		if err != nil {
			return begun, stale, err
		}
		if err := r.take(event); err != nil {
			return begun, stale, err
		}
		begun = true
		if r.isIdle(stale) {
			break
		}
	}
	return begun, stale, nil
}

func (r *remote) poll(ctx context.Context) error {
	select {
	case <-time.After(pollInterval):
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	task, err := r.client.GetTask(ctx, &protocol.GetTaskRequest{ID: r.task.ID})
	if err != nil {
		return err
	}
	return r.take(task)
}

// take brings the task up to date with an event, and reports what is new.
func (r *remote) take(event protocol.Event) (err error) {
	info := event.TaskInfo()
	bookmark := report.Bookmark{Conversation: cmp.Or(info.ContextID, r.bookmark.Conversation), Task: string(info.TaskID)}
	if bookmark != r.bookmark {
		r.bookmark = bookmark
		r.report(report.Step{Kind: report.Bookmarked, Bookmark: bookmark})
	}
	switch event := event.(type) {
	case *protocol.Message:
		r.takeMessage(event)
		return nil
	case *protocol.Task:
		r.task = event
	default:
		if r.task == nil {
			r.task = &protocol.Task{ID: info.TaskID, ContextID: info.ContextID}
		}
		r.task, err = a2aevent.ApplyUpdate(r.task, event)
		if err != nil {
			return err
		}
	}
	r.takeMessage(r.task.Status.Message)
	r.takeArtifacts(event)
	return nil
}

func (r *remote) takeMessage(message *protocol.Message) {
	if message == nil || message.Role == protocol.MessageRoleUser {
		return
	}
	r.said = r.redact(wordsOf(message.Parts))
	if r.isNew(message.ID + r.said) {
		r.report(report.Step{Kind: report.Said, Text: r.said})
	}
}

// takeArtifacts reports an artifact whole: after its last piece, or when the task is idle.
func (r *remote) takeArtifacts(event protocol.Event) {
	update, isUpdate := event.(*protocol.TaskArtifactUpdateEvent)
	for _, artifact := range r.task.Artifacts {
		if artifact == nil {
			continue
		}
		lastPiece := isUpdate && update.LastChunk && update.Artifact.ID == artifact.ID
		whole := lastPiece || r.isIdle(false)
		if whole && r.isNew(fmt.Sprint(r.task.ID, artifact.ID, len(artifact.Parts))) {
			r.report(report.Step{
				Kind:  report.Produced,
				Text:  r.redact(cmp.Or(artifact.Name, string(artifact.ID))),
				Items: r.redactJSON(jsonx.Raw(incoming(artifact.Parts))),
			})
		}
	}
}

// isNew is true only the first time that it is asked about a key.
func (r *remote) isNew(key string) bool {
	seen := r.reported[key]
	r.reported[key] = true
	return !seen
}

// answer is the task's artifacts, or else its last message.
func (r *remote) answer() string {
	if r.task == nil {
		return r.said
	}
	var texts []string
	for _, artifact := range r.task.Artifacts {
		if artifact != nil {
			texts = append(texts, wordsOf(artifact.Parts))
		}
	}
	return cmp.Or(strings.Join(texts, "\n\n"), r.said)
}
