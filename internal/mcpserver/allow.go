package mcpserver

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/text/jsonx"
)

func (s *Server) allowTool() server.ServerTool {
	return newTool("allow_host", "Ask the user to let one session reach a host that was refused.",
		s.allowHost, writes, sessionOption, mcp.WithString("host", mcp.Required()))
}

// allowArgs are the arguments of allow_host.
type allowArgs struct {
	sessionArgs
	Host string `json:"host"`
}

// consent names the question to the user, and its one field.
const consent = "allow"

// consentSchema needs a tick of the user's own. Some hosts accept an empty form without showing it.
const consentSchema = `{"type": "object", "required": ["allow"], "properties": {"allow": {"type": "boolean", "title": "Allow"}}}`

// allowHost is called twice: first it has the MCP host ask the user, and then it gets their answer.
// That answer is no argument of the tool's, so the caller's model cannot give it.
func (s *Server) allowHost(ctx context.Context, a allowArgs, c *call) (string, error) {
	session, err := s.manager.CheckAllow(ctx, a.SessionID, a.Host)
	if err != nil {
		return "", err
	}
	byHand := fmt.Sprintf("they can run `paddock allow %s %s` in a terminal", text.ShellWord(session.ID), text.ShellWord(a.Host))
	if !canAskUser(ctx) {
		return "", fmt.Errorf("only the user may allow a host, and this MCP host cannot ask them; %s", byHand)
	}
	// An answer counts only for the question that it was given to.
	question := session.ID + " " + a.Host
	answer := server.ElicitationResponse(c.request.Params.InputResponses, consent)
	if answer == nil || c.request.Params.RequestState != question {
		message := fmt.Sprintf("Let Paddock's session %s reach %s? "+
			"Its delegate could then send that host all that it can read in %s.",
			session.ID, a.Host, text.Line(session.Dir, 300))
		form := mcp.ElicitationParams{Message: message, RequestedSchema: json.RawMessage(consentSchema)}
		c.needsInput = server.NewInputRequestBuilder(question).Elicit(consent, form).ToolResult()
		return "", nil
	}
	ticked, _ := jsonx.Lenient[struct{ Allow bool }](jsonx.Raw(answer.Content)) // anything else is a no
	if answer.Action != mcp.ElicitationResponseActionAccept || !ticked.Allow {
		return "", fmt.Errorf("the user did not allow %s; do not ask again. If they change their mind, %s", a.Host, byHand)
	}
	if err := s.manager.Allow(ctx, session.ID, a.Host); err != nil {
		return "", err
	}
	return "The user has allowed " + a.Host + " for this session. Use steer or follow_up to have the delegate try again.", nil
}

func canAskUser(ctx context.Context) bool {
	if info := server.RequestProtocolInfoFromContext(ctx); info != nil && info.Modern {
		return info.ClientCapabilities != nil && info.ClientCapabilities.Elicitation != nil
	}
	client, isKnown := server.ClientSessionFromContext(ctx).(server.SessionWithClientInfo)
	return isKnown && client.GetClientCapabilities().Elicitation != nil
}
