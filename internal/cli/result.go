package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/moby/sys/atomicwriter"

	"github.com/paddock/paddock/internal/session"
	"github.com/paddock/paddock/internal/store"
	"github.com/paddock/paddock/internal/text/jsonx"
)

// runResult is what `run --json` prints, and result.json.
type runResult struct {
	Status            string              `json:"status"`
	ExitCode          int                 `json:"exitCode"`
	SessionID         string              `json:"sessionId"`
	FinalMessage      string              `json:"finalMessage"`
	StructuredOutput  json.RawMessage     `json:"structuredOutput,omitempty"`
	ResultSubtype     session.Ending      `json:"resultSubtype"`
	TouchedFiles      []string            `json:"touchedFiles"`
	ReadOnlyViolation bool                `json:"readOnlyViolation"`
	NumTurns          int                 `json:"numTurns"`
	Usage             *store.Usage        `json:"usage"`
	TotalCostUSD      *float64            `json:"totalCostUsd"`
	Workdir           string              `json:"workdir"`
	Model             string              `json:"model"`
	StartedAt         string              `json:"startedAt"`
	FinishedAt        string              `json:"finishedAt"`
	EventsPath        *string             `json:"eventsPath"`
	Error             *string             `json:"error"`
	Notices           []string            `json:"notices,omitempty"`
	Verify            *store.Verification `json:"verify,omitempty"`
}

func newRunResult(ctx context.Context, o session.Outcome, eventsPath *string) runResult {
	r := runResult{
		SessionID: o.SessionID, FinalMessage: o.Answer, StructuredOutput: o.Structured, ResultSubtype: o.Ending, TouchedFiles: append([]string{}, o.Touched...), NumTurns: *o.Iterations,
		Usage: o.Usage, TotalCostUSD: o.CostUSD, Workdir: o.Dir, Model: o.Model, StartedAt: o.StartedAt, FinishedAt: *o.EndedAt,
		EventsPath: eventsPath, Error: &o.Error, Notices: o.Notices, Verify: o.Verify,
	}
	switch o.Ending {
	case session.Success:
		r.Status, r.Error = "completed", nil
	case session.TimedOut:
		r.Status, r.ExitCode = "timeout", exitTimeout
	case session.Aborted:
		r.Status, r.ExitCode = "aborted", signalCode(ctx)
	case session.NoAgent:
		r.Status, r.ExitCode = o.Agent+"_unavailable", exitUnavailable
	case session.NoSandbox:
		r.Status, r.ExitCode = "sandbox_unavailable", exitUnavailable
	default:
		r.Status, r.ExitCode = "failed", exitFailed
	}
	return r
}

func (r runResult) encode() []byte { return jsonx.Indented(r) }

// outDir is the directory of --out-dir. A nil one records nothing.
type outDir struct {
	result string
	events *os.File
	err    error
}

func openOutDir(dir string) (*outDir, error) {
	if dir == "" {
		return nil, nil
	}
	dir, err := filepath.Abs(dir)
	if err == nil {
		err = os.MkdirAll(dir, 0o755)
	}
	o := &outDir{result: filepath.Join(dir, "result.json")}
	// A program that waits for result.json must not take an earlier run's for this one's.
	if err == nil {
		if err = os.Remove(o.result); errors.Is(err, fs.ErrNotExist) {
			err = nil
		}
	}
	if err == nil {
		o.events, err = os.Create(filepath.Join(dir, "events.jsonl"))
	}
	if err != nil {
		return nil, fmt.Errorf("--out-dir: %w", err)
	}
	return o, nil
}

func (o *outDir) eventsPath() *string {
	if o == nil {
		return nil
	}
	return new(o.events.Name())
}

func (o *outDir) record(event store.Event) {
	if o != nil && o.err == nil {
		_, o.err = o.events.Write(append(jsonx.Printable(event), '\n'))
	}
}

func (o *outDir) finish(result runResult) error {
	if o == nil {
		return nil
	}
	return errors.Join(o.err, atomicwriter.WriteFile(o.result, result.encode(), 0o644))
}

func (o *outDir) close() {
	if o != nil {
		_ = o.events.Close() // its writes were not buffered
	}
}
