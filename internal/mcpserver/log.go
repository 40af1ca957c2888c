package mcpserver

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/model"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/text/jsonx"
)

// fitting returns the items that fit a result, or all if the caller chose a limit, and says how to get the rest.
func fitting[T any](c *call, items []T, offset int, chosen bool) string {
	p := newPager(0)
	if !chosen {
		items = take(p, items)
	}
	if p.full {
		c.footer = fmt.Sprintf("[more follow; continue with offset=%d]", offset+len(items))
	}
	return string(jsonx.Raw(items))
}

func (s *Server) listRecent(ctx context.Context, a recentArgs, c *call) (string, error) {
	limit, errLimit := within("limit", a.Limit, defaultRows, 1, maxRows)
	offset, errOffset := within("offset", a.Offset, 0, 0, math.MaxInt32)
	log, errLog := s.manager.Log(ctx)
	if err := errors.Join(errLimit, errOffset, errLog); err != nil {
		return "", err
	}
	rows, err := log.Recent(ctx, offset, limit)
	for i := range rows {
		rows[i].Task, rows[i].Error = text.Clip(rows[i].Task, listedTaskBytes), text.Clip(rows[i].Error, listedTaskBytes)
	}
	return fitting(c, rows, offset, a.Limit != nil), err
}

func moreOfAnswer(id int64, offset int) string {
	return fmt.Sprintf("[cut; continue with get_delegation_transcript(delegation_id=%d, answer_offset=%d)]", id, offset)
}

func (s *Server) transcript(ctx context.Context, a transcriptArgs, c *call) (string, error) {
	offset, errOffset := within("offset", a.Offset, 0, 0, math.MaxInt32)
	limit, errLimit := within("limit", a.Limit, math.MaxInt32, 1, math.MaxInt32)
	answerOffset, errAnswer := within("answer_offset", a.AnswerOffset, 0, 0, math.MaxInt32)
	log, errLog := s.manager.LogOf(ctx, int64(a.ID))
	if err := errors.Join(errOffset, errLimit, errAnswer, errLog); err != nil {
		return "", err
	}
	messages, err := log.Transcript(ctx, int64(a.ID))
	switch {
	case err != nil:
		return "", err
	case len(messages) == 0:
		return "", fmt.Errorf("delegation %d has no transcript: its session is no longer kept, and only capture_transcript=true keeps one for good", a.ID)
	case a.AnswerOffset != nil:
		return answerPage(c, int64(a.ID), messages, answerOffset), nil
	}
	messages = messages[min(offset, len(messages)):]
	messages = messages[:min(limit, len(messages))]
	for i, raw := range messages {
		if a.Limit == nil && len(raw) > maxResult-frameBytes {
			messages[i] = shortened(raw, offset+i)
		}
	}
	return fitting(c, messages, offset, a.Limit != nil), nil
}

func shortened(raw json.RawMessage, index int) json.RawMessage {
	message, _ := jsonx.Lenient[model.Message](raw) // what cannot be read is left out
	message.Content = model.Text(fit(string(message.Content), maxResult/2) + fmt.Sprintf("\n[cut; offset=%d with limit=1 gives the whole message]", index))
	message.Echo = model.Echo{}
	for i := range message.ToolCalls {
		message.ToolCalls[i].Function.Arguments, message.ToolCalls[i].ExtraContent = "{}", nil
	}
	return jsonx.Raw(message)
}

func answerPage(c *call, id int64, messages []json.RawMessage, offset int) string {
	answer, p := "", newPager(offset)
	for _, raw := range slices.Backward(messages) {
		if message, _ := jsonx.Lenient[model.Message](raw); answer == "" && message.Role == "assistant" {
			answer = strings.TrimSpace(string(message.Content))
		}
	}
	part := p.text(answer)
	if p.full {
		c.footer = moreOfAnswer(id, *p.next())
	}
	return string(jsonx.Raw([]model.Message{{Role: "assistant", Content: model.Text(part)}}))
}
