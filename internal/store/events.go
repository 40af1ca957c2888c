package store

import (
	"context"
	"database/sql"
	"encoding/json"
)

// EventType says what an event reports.
type EventType string

// The types of event.
const (
	RunStarted      EventType = "run_started"
	StatusChanged   EventType = "status_changed"
	AgentMessage    EventType = "agent_message"
	Reasoning       EventType = "reasoning"
	CommandStarted  EventType = "command_started"
	CommandFinished EventType = "command_finished"
	FileChanged     EventType = "file_changed"
	ToolStarted     EventType = "tool_started"
	ToolFinished    EventType = "tool_finished"
	QuestionAsked   EventType = "input_required"
	AuthAsked       EventType = "auth_required"
	ArtifactAdded   EventType = "artifact_added"
	TodoUpdated     EventType = "todo_updated"
	RunRejected     EventType = "rejected"
	RunCompleted    EventType = "run_completed"
	RunFailed       EventType = "run_failed"
)

// Event is an entry of a delegation's append-only log, from which every view of it derives.
type Event struct {
	Seq  int       `json:"seq"`
	Time string    `json:"ts"`
	Type EventType `json:"type"`
	Data Data      `json:"data"`
	// Message is what the event added to the conversation, if anything.
	Message json.RawMessage `json:"-"`
}

// Data holds the fields of every type of event. Its JSON is part of the stored format.
type Data struct {
	Prompt string `json:"prompt,omitempty"`
	Status Status `json:"status,omitempty"`
	// Notice is something that the caller should know.
	Notice string `json:"notice,omitempty"`
	Text   string `json:"text,omitempty"`
	// Steer is a message of the caller's, as it enters the conversation.
	Steer    string    `json:"steer,omitempty"`
	Question *Question `json:"question,omitempty"`
	Network  *Network  `json:"network,omitempty"`
	// RequestError is why a request to the model brought no reply. Another may follow.
	RequestError string `json:"request_error,omitempty"`
	// Compacted is set where a summary, in Text, replaced the older part of the conversation.
	Compacted bool `json:"compacted,omitempty"`

	Thread *Thread `json:"thread,omitempty"`
	// Items is the parts of an artifact, or a list of things to do.
	Items json.RawMessage `json:"items,omitempty"`

	CallID    string `json:"call_id,omitempty"`
	Name      string `json:"name,omitempty"`
	Arguments string `json:"arguments,omitempty"`
	Command   string `json:"command,omitempty"`
	Output    string `json:"output,omitempty"`
	ExitCode  *int   `json:"exit_code,omitempty"`
	IsError   bool   `json:"is_error,omitempty"`
	Millis    int64  `json:"ms,omitempty"`

	Path   string `json:"path,omitempty"`
	Change string `json:"change,omitempty"`

	// Try is the number of the try that the event belongs to, if the delegation has more than one.
	Try int `json:"try,omitempty"`
	// TryState describes a try that starts, is sent back for a repair or ends, and Tries all of them at the end.
	TryState *Try  `json:"try_state,omitempty"`
	Tries    []Try `json:"tries,omitempty"`
	// Repair is what the delegate is told of a verify command that failed.
	Repair string `json:"repair,omitempty"`

	Changes          *Changes        `json:"changes,omitempty"`
	Verify           *Verification   `json:"verify,omitempty"`
	FinalResponse    string          `json:"final_response,omitempty"`
	StructuredOutput json.RawMessage `json:"structured_output,omitempty"`
	Usage            *Usage          `json:"usage,omitempty"`
	// Message and Reason say why a delegation failed, in words and as a name.
	Message string `json:"message,omitempty"`
	Reason  string `json:"reason,omitempty"`
}

// Thread holds a delegate's own names for a conversation that it keeps, and for its current task.
type Thread struct {
	ContextID string `json:"context_id"`
	TaskID    string `json:"task_id,omitempty"`
}

// AuthQuestion is the kind of a question whose answer may be a credential.
const AuthQuestion = "auth"

// Network is the proxy's decision on one request.
type Network struct {
	Host    string `json:"host"`
	Allowed bool   `json:"allowed"`
	Reason  string `json:"reason,omitempty"`
}

// Changes sums up what a delegate had changed when it ended.
type Changes struct {
	Revision string `json:"revision,omitempty"`
	Files    int    `json:"files"`
	Withheld int    `json:"withheld"`
	Summary  string `json:"summary"`
	// Direct is set if they are in the project already.
	Direct bool `json:"direct,omitempty"`
	// Ignored then counts the ignored files that were written too.
	Ignored int `json:"ignored,omitempty"`
	// Flags names the first files that a reviewer should look at closely.
	Flags []Flag `json:"flags,omitempty"`
	// Diff is the whole patch, if that is small.
	Diff string `json:"diff,omitempty"`
}

// Flag says why a changed file deserves attention.
type Flag struct {
	Path string `json:"path"`
	Flag string `json:"flag"`
}

// Usage counts tokens. Cached ones are part of the prompt's.
type Usage struct {
	Prompt     int `json:"prompt_tokens"`
	Cached     int `json:"cached_tokens"`
	Completion int `json:"completion_tokens"`
	Total      int `json:"total_tokens"`
}

// Add counts more tokens.
func (u *Usage) Add(more Usage) {
	u.Prompt += more.Prompt
	u.Cached += more.Cached
	u.Completion += more.Completion
	u.Total += more.Total
}

const selectEvents = "SELECT seq, ts, type, data FROM events WHERE delegation_id = ? "

// Events returns a delegation's events after the given number: up to limit, or all for -1.
func (s *Store) Events(ctx context.Context, id int64, after, limit int) ([]Event, error) {
	return query(ctx, s.db, scanEvent, selectEvents+"AND seq > ? ORDER BY seq LIMIT ?", id, after, limit)
}

// LastEvent returns a delegation's latest event.
func (s *Store) LastEvent(ctx context.Context, id int64) (Event, error) {
	return first(query(ctx, s.db, scanEvent, selectEvents+"ORDER BY seq DESC LIMIT 1", id))
}

func scanEvent(rows *sql.Rows, e *Event) error {
	var data []byte
	if err := rows.Scan(&e.Seq, &e.Time, &e.Type, &data); err != nil {
		return err
	}
	return json.Unmarshal(data, &e.Data)
}
