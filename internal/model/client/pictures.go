package client

import (
	"fmt"
	"slices"

	"github.com/paddock/paddock/internal/model"
	"github.com/paddock/paddock/internal/model/format"
	"github.com/paddock/paddock/internal/text"
)

// MaxPictures is the most that one request has. Some providers take no more than 8, and the latest matter most.
const MaxPictures = 8

// vision is what an endpoint has shown of how it deals with pictures.
type vision struct{ tookPictures, takesOne, takesNone bool }

var aboutPictures = text.Pattern(`image|vision|multi.?modal|mmproj|picture`)

// pictureLimit returns how many pictures the endpoint is thought to take.
func (c *Client) pictureLimit() int {
	switch {
	case c.NoVision || c.vision.takesNone:
		return 0
	case c.vision.takesOne:
		return 1
	}
	return MaxPictures
}

// countPictures counts those that can be sent.
func countPictures(messages []model.Message) (count int) {
	for _, m := range messages {
		for _, p := range m.Note.Pictures {
			if p.Data != nil {
				count++
			}
		}
	}
	return count
}

// sendFewerPictures reports whether pictures may be why a request was refused. If so, the next has one, or else none.
func (c *Client) sendFewerPictures(fault *format.Fault, messages []model.Message) bool {
	sent := min(countPictures(messages), c.pictureLimit())
	isNamed := (fault.Kind == format.Refused || fault.Kind == format.Passing && fault.Wait == 0) &&
		aboutPictures().MatchString(fault.Body) && !format.RateLimited(fault.Body)
	// A server that knows no pictures may only say that it cannot read the request.
	isLikely := fault.Unexplained && !c.vision.tookPictures
	if sent == 0 || !isNamed && !isLikely {
		return false
	}
	c.vision.takesOne = true
	c.vision.takesNone = sent == 1
	return true
}

// PictureNotice says what the caller should know of the pictures in a conversation that has just been sent, or returns "".
func (c *Client) PictureNotice(messages []model.Message) string {
	switch count := countPictures(messages); {
	case count > 0 && c.pictureLimit() == 0:
		return fmt.Sprintf("The model %s cannot see pictures, so it was only told their names. "+
			"Use a model with vision, or describe them in the task.", c.Model)
	case count > 1 && c.pictureLimit() == 1:
		return fmt.Sprintf("The model %s takes one picture at a time, so it was shown only the latest.", c.Model)
	}
	return ""
}

// withPictures leaves each message only the pictures that are to be sent, and a sentence in place of any other.
// Not every API takes them in a tool's result, so those follow the turn's results in a message of the user.
func (c *Client) withPictures(messages []model.Message) (placed []model.Message) {
	surplus := countPictures(messages) - c.pictureLimit()
	var waiting []model.Picture
	for i, m := range messages {
		for _, p := range m.Note.Pictures {
			switch {
			case c.pictureLimit() == 0:
				m.Content += model.Text("\n[You cannot see pictures, so " + p.Path + " is not shown. Do not guess.]")
			case p.Data == nil || surplus > 0:
				m.Content += model.Text("\n[The picture " + p.Path + " is not shown here. read_file shows it.]")
			default:
				waiting = append(waiting, p)
			}
			if p.Data != nil {
				surplus--
			}
		}
		m.Note.Pictures = nil
		placed = append(placed, m)
		resultsGoOn := m.Role == "tool" && i+1 < len(messages) && messages[i+1].Role == "tool"
		if len(waiting) == 0 || resultsGoOn {
			continue
		}
		if m.Role == "tool" {
			placed = append(placed, model.Message{Role: "user", Content: "The pictures that read_file has opened, in order:"})
		}
		placed[len(placed)-1].Note.Pictures = slices.Clone(waiting)
		waiting = nil
	}
	return placed
}
