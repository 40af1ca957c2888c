package mcpserver

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/store"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/text/jsonx"
)

const (
	defaultEvents, maxEvents         = 100, 1000
	defaultPollMillis, maxPollMillis = 20_000, 30_000
	defaultArtifact, maxArtifact     = 64 << 10, 1 << 20
	// maxEventData lets any one event fit a result.
	maxEventData = 6000
	previewBytes = 600
)

type (
	pollArgs struct {
		runArgs
		After  *jsonx.Int `json:"after_seq"`
		Limit  *jsonx.Int `json:"limit"`
		Millis *jsonx.Int `json:"wait_ms"`
	}
	artifactArgs struct {
		runArgs
		Seq    jsonx.Int  `json:"seq"`
		Path   string     `json:"field_path"`
		Offset *jsonx.Int `json:"offset"`
		Limit  *jsonx.Int `json:"limit"`
	}
	runEvent struct {
		store.Event
		RunID     string                     `json:"run_id"`
		SessionID string                     `json:"session_id"`
		Backend   string                     `json:"backend"`
		Data      map[string]json.RawMessage `json:"data"`
	}
	artifactRef struct {
		Path  string `json:"field_path"`
		Bytes int    `json:"total_bytes"`
	}
)

// contentOf returns a string's own text, and any other value as JSON.
func contentOf(value json.RawMessage) string {
	if s, err := jsonx.Lenient[string](value); err == nil {
		return s
	}
	return string(value)
}

// previewed replaces the longest fields of an event's data by previews, until it is small.
func previewed(data store.Data) map[string]json.RawMessage {
	fields, _ := jsonx.Lenient[map[string]json.RawMessage](jsonx.Raw(data)) // it is an object
	refs := map[string]artifactRef{}
	for len(jsonx.Raw(fields)) > maxEventData {
		longest := slices.MaxFunc(slices.Sorted(maps.Keys(fields)), func(a, b string) int { return len(fields[a]) - len(fields[b]) })
		content := contentOf(fields[longest])
		refs["/"+longest], fields[longest] = artifactRef{"/" + longest, len(content)}, jsonx.Raw(clip(content, previewBytes))
	}
	if len(refs) > 0 {
		fields["artifact_refs"] = jsonx.Raw(refs)
	}
	return fields
}

func (s *Server) pollEvents(ctx context.Context, a pollArgs, _ *call) (string, error) {
	after, errAfter := within("after_seq", a.After, 0, 0, math.MaxInt32)
	limit, errLimit := within("limit", a.Limit, defaultEvents, 1, maxEvents)
	millis, errMillis := within("wait_ms", a.Millis, defaultPollMillis, 0, maxPollMillis)
	_, row, errRun := s.viewRun(ctx, a.runArgs)
	if err := errors.Join(errAfter, errLimit, errMillis, errRun); err != nil {
		return "", err
	}
	row, events, err := s.manager.Poll(ctx, row.ID, after, limit, time.Duration(millis)*time.Millisecond)
	var all []runEvent
	for _, event := range events {
		all = append(all, runEvent{event, a.RunID, row.SessionID, row.Backend, previewed(event.Data)})
	}
	p := newPager(0)
	if a.Limit != nil {
		p.room = math.MaxInt // the caller has chosen the size
	}
	page := take(p, all)
	return encode(struct {
		runArgs
		Status  store.Status `json:"status"`
		Events  []runEvent   `json:"events"`
		Next    int          `json:"next_after_seq"`
		HasMore bool         `json:"has_more"`
	}{a.runArgs, row.Status, page, after + len(page), p.full || len(events) == limit}, err)
}

func (s *Server) eventArtifact(ctx context.Context, a artifactArgs, _ *call) (string, error) {
	offset, errOffset := within("offset", a.Offset, 0, 0, math.MaxInt32)
	limit, errLimit := within("limit", a.Limit, defaultArtifact, 4, maxArtifact)
	v, row, errRun := s.viewRun(ctx, a.runArgs)
	if err := errors.Join(errOffset, errLimit, errRun); err != nil {
		return "", err
	}
	events, err := v.Events(ctx, row, int(a.Seq)-1, 1)
	if err != nil || len(events) == 0 || events[0].Seq != int(a.Seq) {
		return "", errors.Join(fmt.Errorf("run %s has no event %d", a.RunID, a.Seq), err)
	}
	value := follow(jsonx.Raw(events[0].Data), a.Path)
	if value == nil {
		return "", fmt.Errorf("the data of event %d has nothing at %.80q; give a JSON pointer such as /output", a.Seq, a.Path)
	}
	whole := contentOf(value)
	rest := text.Tail(whole, len(whole)-min(offset, len(whole)))
	part := text.Head(rest, limit)
	return encode(struct {
		runArgs
		Total    int    `json:"total_bytes"`
		Offset   int    `json:"offset"`
		Returned int    `json:"returned_bytes"`
		HasMore  bool   `json:"has_more"`
		Content  string `json:"content"`
	}{a.runArgs, len(whole), len(whole) - len(rest), len(part), len(part) < len(rest), part}, nil)
}

// follow returns the value at a JSON pointer, or nil. No key of an event holds a character that needs escaping.
func follow(value json.RawMessage, pointer string) json.RawMessage {
	if pointer != "" && pointer[0] != '/' {
		return nil
	}
	for _, step := range strings.Split(pointer, "/")[1:] {
		fields, _ := jsonx.Lenient[map[string]json.RawMessage](value)
		items, _ := jsonx.Lenient[[]json.RawMessage](value)
		if value = fields[step]; items != nil {
			if i, err := strconv.Atoi(step); err == nil && i >= 0 && i < len(items) {
				value = items[i]
			}
		}
	}
	return value
}
