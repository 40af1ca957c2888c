package mcpserver

import (
	"cmp"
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
	defaultEvents     = 100
	maxEvents         = 1000
	defaultPollMillis = 20_000
	maxPollMillis     = 30_000
	defaultArtifact   = 64 << 10
	maxArtifact       = 1 << 20
	// minArtifact holds any one character.
	minArtifact = 4
	// maxEventData lets any one event fit a result.
	maxEventData = 6000
	previewBytes = 600
)

// pollArgs are the arguments of poll_events.
type pollArgs struct {
	runArgs
	After  *jsonx.Int `json:"after_seq"`
	Limit  *jsonx.Int `json:"limit"`
	Millis *jsonx.Int `json:"wait_ms"`
}

// pollResult is one page of a run's events.
type pollResult struct {
	RunID   string       `json:"run_id"`
	Status  store.Status `json:"status"`
	Events  []runEvent   `json:"events"`
	Next    int          `json:"next_after_seq"`
	HasMore bool         `json:"has_more"`
}

// A runEvent is an event that names its run, with previews in place of its long fields.
type runEvent struct {
	store.Event
	RunID     string                     `json:"run_id"`
	SessionID string                     `json:"session_id"`
	Backend   string                     `json:"backend"`
	Data      map[string]json.RawMessage `json:"data"`
}

// An artifactRef says how to get the whole of a field from get_event_artifact.
type artifactRef struct {
	Path  string `json:"field_path"`
	Bytes int    `json:"total_bytes"`
}

func (s *Server) pollEvents(ctx context.Context, a pollArgs, _ *call) (string, error) {
	after, errAfter := position("after_seq", a.After)
	limit, errLimit := within("limit", a.Limit, bounds{low: 1, high: maxEvents, fallback: defaultEvents})
	millis, errMillis := within("wait_ms", a.Millis, bounds{high: maxPollMillis, fallback: defaultPollMillis})
	_, row, errRun := s.viewRun(ctx, a.RunID)
	if err := errors.Join(errAfter, errLimit, errMillis, errRun); err != nil {
		return "", err
	}
	row, events, err := s.manager.History.Poll(ctx, row.ID, after, limit, time.Duration(millis)*time.Millisecond)
	if err != nil {
		return "", err
	}
	var all []runEvent
	for _, event := range events {
		all = append(all, runEvent{
			Event:     event,
			RunID:     a.RunID,
			SessionID: row.SessionID,
			Backend:   row.Backend,
			Data:      previewed(event.Data),
		})
	}
	p := newPager(0)
	if a.Limit != nil {
		p.room = math.MaxInt // the caller has chosen the size
	}
	page := take(p, all)
	return encode(pollResult{
		RunID:   a.RunID,
		Status:  row.Status,
		Events:  page,
		Next:    after + len(page),
		HasMore: p.full || len(events) == limit,
	})
}

// previewed replaces the longest fields of an event's data by previews, until it is small.
func previewed(data store.Data) map[string]json.RawMessage {
	fields, _ := jsonx.Lenient[map[string]json.RawMessage](jsonx.Raw(data)) // it is an object
	byLength := func(a, b string) int { return cmp.Compare(len(fields[a]), len(fields[b])) }
	refs := map[string]artifactRef{}
	for sizeOf(fields) > maxEventData {
		longest := slices.MaxFunc(slices.Sorted(maps.Keys(fields)), byLength)
		content := contentOf(fields[longest])
		pointer := "/" + longest
		refs[pointer] = artifactRef{Path: pointer, Bytes: len(content)}
		fields[longest] = jsonx.Raw(clip(content, previewBytes))
	}
	if len(refs) > 0 {
		fields["artifact_refs"] = jsonx.Raw(refs)
	}
	return fields
}

// artifactArgs are the arguments of get_event_artifact.
type artifactArgs struct {
	runArgs
	Seq    jsonx.Int  `json:"seq"`
	Path   string     `json:"field_path"`
	Offset *jsonx.Int `json:"offset"`
	Limit  *jsonx.Int `json:"limit"`
}

// artifactResult is one page of a field of an event.
type artifactResult struct {
	RunID    string `json:"run_id"`
	Total    int    `json:"total_bytes"`
	Offset   int    `json:"offset"`
	Returned int    `json:"returned_bytes"`
	HasMore  bool   `json:"has_more"`
	Content  string `json:"content"`
}

func (s *Server) eventArtifact(ctx context.Context, a artifactArgs, _ *call) (string, error) {
	offset, errOffset := position("offset", a.Offset)
	limit, errLimit := within("limit", a.Limit, bounds{low: minArtifact, high: maxArtifact, fallback: defaultArtifact})
	view, row, errRun := s.viewRun(ctx, a.RunID)
	if err := errors.Join(errOffset, errLimit, errRun); err != nil {
		return "", err
	}
	seq := int(a.Seq)
	events, err := view.Events(ctx, row, seq-1, 1)
	if err != nil || len(events) == 0 || events[0].Seq != seq {
		return "", errors.Join(fmt.Errorf("run %s has no event %d", a.RunID, seq), err)
	}
	value := valueAt(jsonx.Raw(events[0].Data), a.Path)
	if value == nil {
		return "", fmt.Errorf("the data of event %d has nothing at %.80q; give a JSON pointer such as /output", seq, a.Path)
	}
	whole := contentOf(value)
	rest := skipBytes(whole, offset)
	part := text.Head(rest, limit)
	return encode(artifactResult{
		RunID:    a.RunID,
		Total:    len(whole),
		Offset:   len(whole) - len(rest),
		Returned: len(part),
		HasMore:  len(part) < len(rest),
		Content:  part,
	})
}

// valueAt returns the value at a JSON pointer, or nil. No key of an event holds a character that needs escaping.
func valueAt(value json.RawMessage, pointer string) json.RawMessage {
	if pointer != "" && pointer[0] != '/' {
		return nil
	}
	for _, step := range strings.Split(pointer, "/")[1:] {
		value = member(value, step)
	}
	return value
}

// member returns an object's field or an array's item, or nil.
func member(value json.RawMessage, key string) json.RawMessage {
	if fields, err := jsonx.Lenient[map[string]json.RawMessage](value); err == nil {
		return fields[key]
	}
	items, _ := jsonx.Lenient[[]json.RawMessage](value) // any other value has none
	index, err := strconv.Atoi(key)
	if err != nil || index < 0 || index >= len(items) {
		return nil
	}
	return items[index]
}
