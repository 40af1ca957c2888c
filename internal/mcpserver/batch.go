package mcpserver

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/paddock/paddock/internal/session"
	"github.com/paddock/paddock/internal/text/jsonx"
)

// maxBatch is the most sessions that one call can start, or wait for.
const maxBatch = 100

// batchArgs are the arguments of spawn_batch. Its spawnArgs are the defaults for each task.
type batchArgs struct {
	Tasks    []json.RawMessage `json:"tasks"`
	IDPrefix string            `json:"idPrefix"`
	spawnArgs
}

// batchResult describes the sessions of a batch, in the order of its tasks.
type batchResult struct {
	Requested int       `json:"requested"`
	Started   int       `json:"started"`
	Sessions  []spawned `json:"sessions"`
}

func (s *Server) spawnBatch(ctx context.Context, a batchArgs, _ *call) (string, error) {
	if len(a.Tasks) == 0 || len(a.Tasks) > maxBatch {
		return "", fmt.Errorf("tasks must have 1 to %d entries", maxBatch)
	}
	var requests []session.Request
	for i := range a.Tasks {
		request, err := s.taskRequest(a, i)
		if err != nil {
			return "", fmt.Errorf("tasks[%d]: %w", i, err)
		}
		requests = append(requests, request)
	}
	runs, err := s.manager.Start(ctx, requests...)
	if refused, ok := errors.AsType[*session.RequestError](err); ok {
		return "", fmt.Errorf("tasks[%d]: %w", refused.Index, err)
	}
	if err != nil {
		return "", err
	}
	var sessions []spawned
	for _, run := range runs {
		sessions = append(sessions, spawnedOf(run))
	}
	// Every id must fit; status has the rest.
	if sizeOf(sessions) > pageBytes {
		for i, one := range sessions {
			sessions[i] = spawned{SessionID: one.SessionID, State: one.State}
		}
	}
	return encode(batchResult{Requested: len(requests), Started: len(runs), Sessions: sessions})
}

// taskRequest returns the request for one of a batch's tasks.
func (s *Server) taskRequest(batch batchArgs, index int) (session.Request, error) {
	task, err := withDefaults(batch.spawnArgs, batch.Tasks[index])
	if err != nil {
		return session.Request{}, err
	}
	if task.ID == "" && batch.IDPrefix != "" {
		task.ID = fmt.Sprintf("%s-%02d", batch.IDPrefix, index+1)
	}
	return s.spawnRequest("spawn_batch", task)
}

// withDefaults lays a task's own fields, other than null, over the batch's.
func withDefaults(defaults spawnArgs, task json.RawMessage) (spawnArgs, error) {
	task = jsonx.Loosen[spawnArgs]([]byte(contentOf(task)))
	if _, err := jsonx.Strict[spawnArgs](task); err != nil {
		return spawnArgs{}, err
	}
	merged, errDefaults := jsonx.Lenient[map[string]json.RawMessage](jsonx.Raw(defaults))
	own, errOwn := jsonx.Lenient[map[string]json.RawMessage](task)
	if err := errors.Join(errDefaults, errOwn); err != nil {
		return spawnArgs{}, err
	}
	for key, value := range own {
		if string(value) != "null" {
			merged[strings.ToLower(key)] = value // a key counts in any letter case
		}
	}
	return jsonx.Strict[spawnArgs](jsonx.Raw(merged))
}
