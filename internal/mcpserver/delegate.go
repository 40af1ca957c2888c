package mcpserver

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/paddock/paddock/internal/session"
	"github.com/paddock/paddock/internal/session/ending"
	"github.com/paddock/paddock/internal/session/history"
	"github.com/paddock/paddock/internal/spec"
	"github.com/paddock/paddock/internal/store"
	"github.com/paddock/paddock/internal/text"
)

// oneShotTimeout is the time that a single completion gets.
const oneShotTimeout = 10 * time.Minute

func (s *Server) delegateTools() []server.ServerTool {
	capture := mcp.WithBoolean("capture_transcript", mcp.DefaultBool(false),
		mcp.Description("Keep the transcript for good, and return its delegation_id"))
	agenticOptions := loopOptions(sessionLimits,
		capture,
		mcp.WithString("task", mcp.Required(), mcp.Description("What to do, and what the answer must hold")),
		mcp.WithString("working_dir", mcp.Required(), mcp.Description("Absolute path; all that the delegate can see")))
	return []server.ServerTool{
		newTool("delegate_task",
			"Ask a cheaper model for one completion. It has no tools, and sees only the prompt and the attachments.",
			blocks(s, s.delegateTask), effects{callsModel: true}.option(),
			mcp.WithString("prompt", mcp.Required()),
			mcp.WithString("system_prompt"),
			attachmentsOption, backendOption, modelOption, capture),
		newTool("delegate_agentic_task",
			"Hand a self-contained task to a cheaper model, which works on a directory with bash and file tools "+
				"in a container with no network. Returns its final answer. In mode staged it adds Paddock's verdict: "+
				"passed (apply), improved (older failures remain), untested (read it all), "+
				"suspect (tests changed), failed or not_run.",
			blocks(s, s.delegateAgenticTask), agenticOptions...),
		newTool("list_recent_delegations", "List the latest delegations, newest first, with their tokens and cost.",
			s.listRecent, readsOnly,
			mcp.WithInteger("limit", mcp.DefaultNumber(defaultRows)),
			mcp.WithInteger("offset")),
		newTool("get_delegation_transcript", "Get the messages of a delegation, tool calls included.",
			s.transcript, readsOnly,
			mcp.WithInteger("delegation_id", mcp.Required()),
			mcp.WithInteger("offset", mcp.Description("Messages to skip")),
			mcp.WithInteger("limit", mcp.Description("Messages to return, uncut")),
			mcp.WithInteger("answer_offset", mcp.Description("Instead, go on with an answer that was cut"))),
	}
}

// oneShotArgs are the arguments of delegate_task.
type oneShotArgs struct {
	Prompt       string   `json:"prompt"`
	Model        string   `json:"model"`
	SystemPrompt string   `json:"system_prompt"`
	Backend      string   `json:"backend"`
	Capture      bool     `json:"capture_transcript"`
	Attachments  []string `json:"attachments"`
}

func (s *Server) delegateTask(ctx context.Context, a oneShotArgs, c *call) (string, error) {
	return s.runToEnd(ctx, c, session.Request{Spec: spec.Spec{
		Settings:    spec.Settings{Instructions: a.SystemPrompt, Backend: a.Backend, Model: a.Model},
		Tool:        "delegate_task",
		OneShot:     true,
		Prompt:      a.Prompt,
		Attachments: a.Attachments,
		Capture:     a.Capture,
		Defaults:    spec.Limits{Timeout: oneShotTimeout},
	}})
}

// agenticArgs are the arguments of delegate_agentic_task.
type agenticArgs struct {
	Task    string `json:"task"`
	Dir     string `json:"working_dir"`
	Capture bool   `json:"capture_transcript"`
	loopArgs
}

func (s *Server) delegateAgenticTask(ctx context.Context, a agenticArgs, c *call) (string, error) {
	request, err := a.request(sessionLimits)
	if err != nil {
		return "", err
	}
	request.Tool = "delegate_agentic_task"
	request.Prompt = a.Task
	request.Dir = a.Dir
	request.Capture = a.Capture
	return s.runToEnd(ctx, c, request)
}

// runToEnd runs a delegation. If that fails, the error's text is the whole outcome.
func (s *Server) runToEnd(ctx context.Context, c *call, request session.Request) (string, error) {
	request.Watch = c.watch
	request.Progress = c.report
	run, err := s.startOrRejoin(ctx, c, request)
	if err != nil {
		return "", err
	}
	select {
	case <-run.Done():
	case <-ctx.Done():
		s.leave(c, run)
		return "", context.Cause(ctx)
	case <-time.After(c.patience):
		return s.stillRunning(run), nil
	}
	outcome := run.Outcome()
	said := describeOutcome(outcome, request.Capture)
	if outcome.Ending.IsLimit() && outcome.SessionID != "" && s.canWait {
		said += "\n\nNext: follow_up for sessionId " + outcome.SessionID + `, with a prompt such as "Go on".`
	}
	if outcome.Ending != ending.Success {
		return "", errors.New(said)
	}
	return said, nil
}

// stillRunning tells a caller whose host would cancel the call how to get the result.
func (s *Server) stillRunning(run *session.Run) string {
	const start = "Still running: this call returns before the host's time limit, and the delegate goes on. "
	if run.Session == nil || !s.canWait {
		const advice = "list_recent_delegations shows when delegation %[1]d has ended, " +
			"and get_delegation_transcript(delegation_id=%[1]d, answer_offset=0) then has its answer."
		return start + fmt.Sprintf(advice, run.First.ID) + sessionNote(run.First)
	}
	return start + fmt.Sprintf("Call wait with sessionIds [%q] until its state is done.", run.Session.ID) + sessionNote(run.First)
}

func sessionNote(row store.Delegation) string {
	if row.SessionID == "" {
		return ""
	}
	return "\n\n[session: " + row.SessionID + "]"
}

// adviceOn says what a verdict leaves for the caller to do.
var adviceOn = map[store.Verdict]string{
	store.Improved: "Check that the tests which still fail are no part of the task.",
	store.Untested: "No test has checked this change. Read all of it, or ask for a test with follow_up.",
	store.Suspect:  "Apply it only if the task called for that change to the tests.",
	store.Failing:  "Do not apply it as it is, unless what fails is no part of the task. follow_up can say what it misses.",
	store.NotRun:   "Nothing has checked this change.",
}

// nextStep gives the diff, if it fits, and says what the caller should do with staged changes.
func nextStep(outcome history.Outcome, room int) string {
	changes := outcome.Changes
	if changes.Files == 0 || changes.Direct {
		return ""
	}
	next := "\nrevision: " + changes.Revision
	showsDiff := changes.Diff != "" && len(changes.Diff) <= room
	if showsDiff {
		next += "\n" + strings.TrimSuffix(changes.Diff, "\n")
	}
	if outcome.Ending.IsLimit() {
		return next
	}
	if showsDiff && outcome.Verdict == store.Passed {
		const apply = "\nNext: if that diff is right, apply_changes with revision %s, for sessionId %s."
		return next + fmt.Sprintf(apply, changes.Revision, outcome.SessionID)
	}
	if advice := adviceOn[outcome.Verdict]; advice != "" {
		next += "\n" + advice
	}
	return next + "\nNext: review with get_changes, then apply_changes, for sessionId " + outcome.SessionID + "."
}

// describeOutcome words an outcome as its error if it has one, as much of the answer as fits, and the footnotes.
func describeOutcome(outcome history.Outcome, captured bool) string {
	failure := ""
	if outcome.Ending != ending.Success {
		failure = text.Clip(outcome.Error, maxResult/8)
		if outcome.Answer != "" {
			failure += "\n\nPartial answer:\n"
		}
	}
	notes := footnotes(outcome, captured)
	room := pageBytes - len(failure) - len(strings.Join(notes, "\n\n"))
	answer := text.Head(outcome.Answer, max(room, 0))
	if len(answer) < len(outcome.Answer) {
		answer += "\n" + moreOfAnswer(outcome.ID, len(answer))
	}
	paragraphs := append([]string{failure + answer}, notes...)
	return strings.Join(paragraphs, "\n\n")
}

// footnotes returns what Paddock itself says after a delegate's answer.
func footnotes(outcome history.Outcome, captured bool) (notes []string) {
	for _, notice := range clipAll(outcome.Notices, maxResult/8) {
		notes = append(notes, "[notice: "+notice+"]")
	}
	if tries := history.TryLines(outcome.Delegation); tries != "" {
		notes = append(notes, text.Ends(tries, maxResult/8))
	}
	if evidence := history.Evidence(outcome.Changes, outcome.Verify); evidence != "" {
		evidence = text.Clip(evidence, maxResult/2)
		room := maxResult*3/4 - len(evidence) - len(strings.Join(notes, ""))
		notes = append(notes, evidence+nextStep(outcome, room))
	}
	if outcome.SessionID != "" {
		notes = append(notes, "[session: "+outcome.SessionID+"]")
	}
	if tokens := history.Tokens(outcome.Delegation); tokens != "" {
		notes = append(notes, "[tokens: "+tokens+"]")
	}
	if captured {
		notes = append(notes, fmt.Sprintf("[delegation_id: %d]", outcome.ID))
	}
	return notes
}
