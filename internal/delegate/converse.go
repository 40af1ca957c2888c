package delegate

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/paddock/paddock/internal/delegate/report"
	"github.com/paddock/paddock/internal/delegate/schema"
	"github.com/paddock/paddock/internal/model"
	"github.com/paddock/paddock/internal/text/jsonx"
)

// Conversation drives a whole agent, which takes a message only between its turns.
type Conversation struct {
	// OutputSchema and Session may be nil.
	OutputSchema json.RawMessage
	Session      Session
	Reporter     Reporter
	// Turn gives the agent a message, and returns its answer, or beside an error what there was so far.
	Turn func(prompt string) (answer string, _ error)
}

// Run sends the prompt, and then corrections, steers and repairs until there are none.
func (c Conversation) Run(ctx context.Context, prompt string) (result report.Result, err error) {
	var shape *schema.Schema
	if c.OutputSchema != nil {
		shape, err = schema.Compile(c.OutputSchema)
		if err != nil {
			return result, err
		}
		prompt += "\n\n" + shape.Instruction()
	}
	prompts := []string{prompt}
	misfits := 0
	for len(prompts) > 0 {
		result.Structured = nil
		result.Answer, err = c.send(prompts)
		if err != nil {
			return result, err
		}
		if shape != nil {
			value, correction, err := shape.Judge(result.Answer, &misfits)
			if err != nil {
				return result, report.Misfit(err)
			}
			if correction != "" {
				prompts = []string{correction}
				continue
			}
			result.Structured = value
			result.Answer = string(value)
		}
		prompts = c.next(ctx)
	}
	return result, nil
}

// next returns what the agent must hear after an answer, or nil if it is done.
func (c Conversation) next(ctx context.Context) []string {
	if steers := c.steers(false); len(steers) > 0 {
		return steers
	}
	if repair := c.Reporter.Review(ctx); repair != "" {
		return []string{repair}
	}
	return c.steers(true)
}

func (c Conversation) steers(last bool) []string {
	if c.Session == nil {
		return nil
	}
	return c.Session.Steers(last)
}

func (c Conversation) send(prompts []string) (answer string, _ error) {
	for _, prompt := range prompts {
		message := model.Message{Role: "user", Content: model.Text(prompt)}
		c.Reporter.Step(report.Step{Kind: report.Prompted, Text: prompt, Message: jsonx.Raw(message)})
	}
	return c.Turn(strings.Join(prompts, "\n\n"))
}
