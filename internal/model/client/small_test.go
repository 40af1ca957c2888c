package client

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/model"
	. "github.com/paddock/paddock/internal/testenv"
)

const ollamaSaysFine = `{"system_fingerprint":"fp_ollama","choices":[{"message":{"content":"fine"}}]}`

func TestAModelOnOllamaRunsWithItsOwnSettings(t *testing.T) {
	for shown, want := range map[string]string{
		`{"modelfile":"FROM x","parameters":"stop \"a b\"\ntemperature    0.6\ntop_p   0.95"}`: `"temperature":0.6 "top_p":0.95`,
		`{"modelfile":"FROM x"}`: `"temperature":0.8 "top_p":0.9`,
	} {
		p := newPeer(t, ollamaSaysFine)
		p.shown = shown
		Must(p.ask())(t)
		Contains(t, p.last(), strings.Fields(want)...)
		Must(p.ask())(t)
		Equal(t, len(p.sent), 3)
	}
	own := newPeer(t, ollamaSaysFine)
	own.shown, own.ExtraBody = `{"modelfile":"FROM x"}`, map[string]json.RawMessage{"temperature": []byte("0")}
	Must(own.ask())(t)
	Must(own.ask())(t)
	Equal(t, len(own.sent), 2)
	Contains(t, own.last(), `"temperature":0,`, `"top_p":0.9`)

	other := newPeer(t, fine)
	other.shown = own.shown
	Must(other.ask())(t)
	Lacks(t, other.last(), "temperature")
	Equal(t, (&Client{Backend: model.Backend{BaseURL: "http://example.com:11434/v1"}}).isOnOllamasPort(), true)
}

func TestTheServerIsAskedToForceACall(t *testing.T) {
	for api, want := range map[string]string{"chat": `"tool_choice":"required"`, "responses": `"tool_choice":"required"`, "messages": `"tool_choice":{"type":"any"}`} {
		p := newPeer(t, "400\ntool_choice is not supported", dialects[api].call)
		p.API = api
		Must(p.CompleteWithCall(t.Context(), p.messages, testTools))(t)
		Contains(t, p.sent[0], want)
		Lacks(t, p.sent[1], "tool_choice")
	}
	dropped := `{"system_fingerprint":"fp_ollama","choices":[{"message":{"content":""}}],"usage":{"prompt_tokens":9,"completion_tokens":20}}`
	p := newPeer(t, dropped, whole(`{"content":"{\"name\":\"ls\",\"arguments\":{}}"}`))
	Equal(t, Must(p.ask())(t).Message.ToolCalls[0].Function.Name, "ls")
	Contains(t, p.last(), `"response_format":{"type":"json_schema"`, `"name":{"enum":["ls"]}`)
	Must(p.ask())(t)
	Lacks(t, p.last(), "response_format")
}

func TestACallInTextBesideOneThatTheServerRead(t *testing.T) {
	const inText = `{\"name\":\"ls\",\"arguments\":{\"p\":1}}`
	for content, calls := range map[string]int{inText: 2, `I will call:\n` + inText: 1} {
		Equal(t, len(Must(newPeer(t, whole(`{"content":"`+content+`",`+lsCall+"}")).ask())(t).Message.ToolCalls), calls)
	}
}

func TestThinkingAfterACompactionIsKept(t *testing.T) {
	signed := func(signature string) string {
		return strings.Replace(dialects["messages"].call, "SIGNED", signature, 1)
	}
	const refusal = "400\nInvalid `signature` in `thinking` block"
	p := newPeer(t, signed("KEPT"), refusal, signed("LATER"), signed("LAST"))
	p.API = "messages"
	Must(p.ask())(t)
	p.messages[1].Note.Compaction = &model.Compaction{Keep: 2}
	Must(p.ask())(t)
	Must(p.ask())(t)
	Contains(t, p.last(), "LATER")
	Lacks(t, p.last(), "KEPT")

	// A follow-up has to learn that anew, and loses no more.
	again := newPeer(t, refusal, signed("NEXT"))
	again.API = "messages"
	for _, m := range p.messages[2:] {
		m.Note.Origin = again.origin()
		again.messages = append(again.messages, m)
	}
	again.messages[1] = p.messages[1]
	Must(again.ask())(t)
	Contains(t, again.last(), "LATER", "LAST")
}

func withPicture(m model.Message, name string) model.Message {
	m.Note.Pictures = []model.Picture{{Path: name, MediaType: "image/png", Data: []byte(name)}}
	return m
}

// showing has a picture with the task, and one in the first of a turn's two results. In base64 they are b25l and dHdv.
func showing(p *peer) *peer {
	calls := []model.ToolCall{{ID: "a", Function: model.Function{Name: "ls", Arguments: "{}"}}, {ID: "b", Function: model.Function{Name: "ls", Arguments: "{}"}}}
	p.messages = []model.Message{
		withPicture(model.Message{Role: "user", Content: "task"}, "one"), {Role: "assistant", ToolCalls: calls},
		withPicture(model.Message{Role: "tool", ToolCallID: "a", Content: "first"}, "two"), {Role: "tool", ToolCallID: "b", Content: "second"},
	}
	return p
}

func TestPicturesInEachAPI(t *testing.T) {
	for api, form := range map[string]string{
		"chat":      `{"type":"image_url","image_url":{"url":"data:image/png;base64,%s"}}`,
		"responses": `{"type":"input_image","image_url":"data:image/png;base64,%s","detail":"auto"}`,
		"messages":  `{"source":{"data":"%s","media_type":"image/png","type":"base64"},"type":"image"}`,
	} {
		p := showing(newPeer(t, dialects[api].answer))
		p.API = api
		Must(p.ask())(t)
		before, after, _ := strings.Cut(p.last(), "second")
		Contains(t, before, fmt.Sprintf(form, "b25l"))
		Contains(t, after, fmt.Sprintf(form, "dHdv"))
		Lacks(t, p.last(), `"paddock":`)
		Equal(t, p.PictureNotice(p.messages), "")
	}
}

func TestAModelWithoutVisionGetsASentence(t *testing.T) {
	for _, refusal := range []string{
		"404\nNo endpoints found that support image input", "400\nunknown variant `image_url`, expected `text`",
		"500\nimage input is not supported - hint: you may need to provide the mmproj", "400\ncontent must be a string",
	} {
		p := showing(newPeer(t, refusal, refusal, fine))
		Contains(t, string(Must(p.Complete(t.Context(), p.messages, testTools))(t).Message.Content), "fine")
		Contains(t, p.sent[1], "dHdv", "The picture one is not shown")
		Contains(t, p.sent[2], "You cannot see pictures, so one is not shown")
		Lacks(t, p.sent[2], "image_url")
		Contains(t, p.PictureNotice(p.messages), "cannot see pictures")
	}
	// A refusal for another cause leaves the model its sight.
	p := showing(newPeer(t, "400\nno"))
	_, err := p.ask()
	Fails(t, err, "400")
	Equal(t, p.pictureLimit(), MaxPictures)
}
