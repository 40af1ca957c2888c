package loop

import (
	"bytes"
	"image"
	"image/png"
	"strings"
	"testing"

	. "github.com/paddock/paddock/internal/testenv"
	. "github.com/paddock/paddock/internal/testenv/scripted"
	"github.com/paddock/paddock/internal/text/jsonx"
)

func TestReadFileShowsAPictureAndOldOnesGiveWayFirst(t *testing.T) {
	var file bytes.Buffer
	Check(t, png.Encode(&file, image.NewGray(image.Rect(0, 0, 2000, 1000))))
	b := newBench(t, Dir(t, Files{"a.png": file.String(), "b.png": file.String(), "c.png": file.String(), "text.png": "words"}))
	shown := func() int { return strings.Count(string(b.requests[len(b.requests)-1].Body), "data:image/png") }
	Equal(t, b.result(read("text.png")), "1\twords\n")
	Contains(t, b.result(read("missing.png")), "no such file")

	looks := Steps(read("a.png"), read("b.png"), read("c.png"), Say("done"))
	Must(b.run(looks))(t)
	Contains(t, string(b.requests[1].Body), "a.png is a picture, scaled down to 1568 by 784 pixels")
	Equal(t, shown(), 3)

	// The log has no picture's data. A follow-up reads those again that have not changed.
	history := b.messages
	Lacks(t, string(jsonx.Raw(history)), "iVBOR")
	b.result(Bash("echo >> b.png"))
	for _, m := range history {
		b.History = append(b.History, jsonx.Raw(m))
	}
	Must(b.run(Say("done")))(t)
	Equal(t, shown(), 2)

	b.History, b.Backend.ContextTokens = nil, 3072
	Must(b.run(looks))(t)
	Equal(t, len(b.requests), 4) // so none was for a summary
	Equal(t, shown(), 1)
	Contains(t, string(b.requests[3].Body), "The picture a.png is not shown here")

	file.Reset()
	Check(t, png.Encode(&file, image.NewGray(image.Rect(0, 0, 1280, 14000))))
	long := newBench(t, Dir(t, Files{"page.png": file.String()}))
	long.result(read("page.png"))
	Contains(t, long.notices, "143 by 1568 pixels, so its text may be illegible")

	b.Backend.NoVision = true
	Contains(t, b.result(read("a.png")), "You cannot see pictures")
	Contains(t, b.notices, "cannot see pictures")
}
