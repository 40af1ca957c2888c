package mcpserver

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"

	"github.com/paddock/paddock/internal/model"
	"github.com/paddock/paddock/internal/session/history"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/text/jsonx"
)

const (
	defaultRows     = 20
	maxRows         = 1000
	listedTaskBytes = 500
)

// recentArgs are the arguments of list_recent_delegations.
type recentArgs struct {
	Limit  *jsonx.Int `json:"limit"`
	Offset *jsonx.Int `json:"offset"`
}

func (s *Server) listRecent(ctx context.Context, a recentArgs, c *call) (string, error) {
	limit, errLimit := within("limit", a.Limit, bounds{low: 1, high: maxRows, fallback: defaultRows})
	offset, errOffset := position("offset", a.Offset)
	log, errLog := s.manager.History.Store(ctx)
	if err := errors.Join(errLimit, errOffset, errLog); err != nil {
		return "", err
	}
	rows, err := log.Recent(ctx, offset, limit)
	if err != nil {
		return "", err
	}
	for i := range rows {
		rows[i].Task = text.Clip(rows[i].Task, listedTaskBytes)
		rows[i].Error = text.Clip(rows[i].Error, listedTaskBytes)
	}
	if a.Limit != nil {
		return encode(rows) // the caller has chosen the size
	}
	return encode(fitting(c, rows, offset))
}

// fitting returns the items that fit a result, and says in the footer how to get the rest. They start at offset.
func fitting[T any](c *call, items []T, offset int) []T {
	p := newPager(0)
	page := take(p, items)
	if p.full {
		c.footer = fmt.Sprintf("[more follow; continue with offset=%d]", offset+len(page))
	}
	return page
}

// transcriptArgs are the arguments of get_delegation_transcript.
type transcriptArgs struct {
	ID           jsonx.Int  `json:"delegation_id"`
	Offset       *jsonx.Int `json:"offset"`
	Limit        *jsonx.Int `json:"limit"`
	AnswerOffset *jsonx.Int `json:"answer_offset"`
}

func (s *Server) transcript(ctx context.Context, a transcriptArgs, c *call) (string, error) {
	id := int64(a.ID)
	offset, errOffset := position("offset", a.Offset)
	limit, errLimit := within("limit", a.Limit, bounds{low: 1, high: math.MaxInt32})
	answerOffset, errAnswer := position("answer_offset", a.AnswerOffset)
	log, errLog := s.manager.History.StoreOf(ctx, id)
	if err := errors.Join(errOffset, errLimit, errAnswer, errLog); err != nil {
		return "", err
	}
	messages, err := log.Transcript(ctx, id)
	if err != nil {
		return "", err
	}
	if len(messages) == 0 {
		return "", fmt.Errorf("delegation %d has no transcript: its session is no longer kept, "+
			"and only capture_transcript=true keeps one for good", id)
	}
	if a.AnswerOffset != nil {
		return encode(answerPage(c, id, history.LastAnswer(messages), answerOffset))
	}
	messages = messages[min(offset, len(messages)):]
	if a.Limit != nil {
		return encode(firstOf(messages, limit)) // the caller has chosen the size
	}
	for i, raw := range messages {
		if len(raw) > pageBytes {
			messages[i] = shortened(raw, offset+i)
		}
	}
	return encode(fitting(c, messages, offset))
}

// shortened cuts a message that is longer than a page, and says how to get it whole.
func shortened(raw json.RawMessage, index int) json.RawMessage {
	said, _ := jsonx.Lenient[model.Message](raw) // what cannot be read is left out
	note := fmt.Sprintf("\n[cut; offset=%d with limit=1 gives the whole message]", index)
	said.Content = model.Text(fit(string(said.Content), maxResult/2) + note)
	said.Echo = model.Echo{}
	for i := range said.ToolCalls {
		said.ToolCalls[i].Function.Arguments = "{}"
		said.ToolCalls[i].ExtraContent = nil
	}
	return jsonx.Raw(said)
}

// answerPage returns one page of a delegation's answer, as a transcript of one message.
func answerPage(c *call, id int64, answer string, offset int) []model.Message {
	p := newPager(offset)
	part := p.text(answer)
	if next := p.next(); next != nil {
		c.footer = moreOfAnswer(id, *next)
	}
	return []model.Message{{Role: "assistant", Content: model.Text(part)}}
}

func moreOfAnswer(id int64, offset int) string {
	return fmt.Sprintf("[cut; continue with get_delegation_transcript(delegation_id=%d, answer_offset=%d)]", id, offset)
}
