package client

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/paddock/paddock/internal/model"
	"github.com/paddock/paddock/internal/text/jsonx"
)

// origin identifies the endpoint and model without showing a credential in the URL.
func (c *Client) origin() string {
	return fmt.Sprintf("%.6x", sha256.Sum256([]byte(c.BaseURL+" "+c.Model+" "+c.api().originTag)))
}

// outgoing returns the messages as this endpoint may see them: another's reasoning and signatures are refused or worse.
// Of each one's note, only the pictures to send are left.
func (c *Client) outgoing(messages []model.Message) []model.Message {
	messages = c.withPictures(messages)
	origin := c.origin()
	for i := range messages {
		m := &messages[i]
		m.ToolCalls = slices.Clone(m.ToolCalls)
		if m.Note.Origin != origin || c.staleEchoes != nil && c.staleEchoes[digestOf(m.Echo)] {
			m.Echo = model.Echo{}
			for j := range m.ToolCalls {
				m.ToolCalls[j].ExtraContent = nil
			}
		}
		m.Content += model.Text(m.Note.Listing)
		m.Note = model.Note{Pictures: m.Note.Pictures}
	}
	if c.adapted.alternate || strictModel().MatchString(c.Model) {
		messages = alternating(messages)
	}
	for i := range messages {
		c.adapted.apply(&messages[i])
	}
	return messages
}

func digestOf(echo model.Echo) [sha256.Size]byte { return sha256.Sum256(jsonx.Raw(echo)) }

// dropStaleThinking follows a refusal of signed thinking, which is valid only after the very conversation that led to it.
// It first drops that of the turns which a compaction has kept, and next time all so far. Later thinking is sent again.
// It reports whether there was any to drop.
func (c *Client) dropStaleThinking(messages []model.Message) bool {
	if c.staleEchoes == nil {
		c.staleEchoes = map[[sha256.Size]byte]bool{}
	}
	drop := func(stale []model.Message) bool {
		known := len(c.staleEchoes)
		for _, m := range stale {
			if hasEcho(m) {
				c.staleEchoes[digestOf(m.Echo)] = true
			}
		}
		return len(c.staleEchoes) > known
	}
	var kept []model.Message
	for i, m := range messages {
		if compaction := m.Note.Compaction; compaction != nil {
			kept = messages[i+1 : min(i+1+max(compaction.Keep, 0), len(messages))]
		}
	}
	return drop(kept) || drop(messages)
}
