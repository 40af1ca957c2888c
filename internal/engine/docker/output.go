package docker

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/docker/go-units"
	control "github.com/moby/buildkit/api/services/control"
)

const (
	keptLines = 12
	// maxLine is where a line that does not end is broken.
	maxLine = 4 << 10
)

// An output turns what the engine says of a pull or a build into lines of progress, and keeps the last for an error.
type output struct {
	progress func(string)
	// secrets are replaced wherever they occur.
	secrets []string

	// steps holds BuildKit's steps by their digests. The other builders have one, under "".
	steps map[string]*step
	// failed is the first of BuildKit's steps that had an error of its own.
	failed string
}

// A step is a part of a build. BuildKit runs several at once.
type step struct {
	announced bool
	recent    []string
	// unfinished is the start of the next line.
	unfinished string
}

// follow reads a pull or a build to its end. Either reports failure inside a successful response.
func (o *output) follow(stream io.ReadCloser) error {
	defer stream.Close()
	o.steps = map[string]*step{}
	decoder := json.NewDecoder(stream)
	for {
		var message struct {
			ID, Stream, Status, Error string
			ProgressDetail            transfer
			ErrorDetail               struct{ Message string }
			Aux                       json.RawMessage
		}
		if err := decoder.Decode(&message); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		message.Error = cmp.Or(message.Error, message.ErrorDetail.Message)
		switch {
		case message.Error != "":
			o.write(o.failed, "\n")
			lines := append([]string{o.hide(strings.TrimSpace(message.Error))}, o.step(o.failed).recent...)
			return errors.New(strings.Join(lines, "\n  "))
		case message.ID == "moby.buildkit.trace":
			o.trace(message.Aux)
		case message.Status != "":
			o.progress(o.hide(strings.TrimSpace(message.Status + " " + message.ProgressDetail.String())))
		default:
			o.write("", message.Stream)
		}
	}
}

// A transfer is how far a layer of a pull has come. Only older engines also put that into words.
type transfer struct {
	Current, Total int64
	// Units is empty for bytes.
	Units string
}

func (t transfer) String() string {
	switch {
	case t.Current <= 0:
		return ""
	case t.Units != "":
		return fmt.Sprint(t.Current, " ", t.Units)
	case t.Total <= 0:
		return units.HumanSize(float64(t.Current))
	}
	return units.HumanSize(float64(t.Current)) + " of " + units.HumanSize(float64(t.Total))
}

// trace takes one of BuildKit's reports. One that cannot be read costs only some progress.
func (o *output) trace(aux json.RawMessage) {
	var encoded []byte
	var status control.StatusResponse
	if json.Unmarshal(aux, &encoded) != nil || status.UnmarshalVT(encoded) != nil {
		return
	}
	for _, vertex := range status.GetVertexes() {
		s := o.step(vertex.GetDigest())
		if vertex.GetStarted() != nil && !s.announced {
			s.announced = true
			o.write(vertex.GetDigest(), vertex.GetName()+"\n")
		}
		if vertex.GetError() != "" && !strings.HasSuffix(vertex.GetError(), "context canceled") {
			o.failed = cmp.Or(o.failed, vertex.GetDigest())
		}
	}
	for _, log := range status.GetLogs() {
		o.write(log.GetVertex(), string(log.GetMsg()))
	}
}

func (o *output) step(digest string) *step {
	if o.steps[digest] == nil {
		o.steps[digest] = &step{}
	}
	return o.steps[digest]
}

// write passes on whole lines, so that no secret is split.
func (o *output) write(digest, written string) {
	s := o.step(digest)
	written = strings.ReplaceAll(s.unfinished+written, "\r", "\n")
	s.unfinished = ""
	for line := range strings.Lines(written) {
		if !strings.HasSuffix(line, "\n") && len(line) < maxLine {
			s.unfinished = line
			return
		}
		line = o.hide(strings.TrimSpace(line))
		if line != "" {
			s.recent = append(s.recent[max(len(s.recent)-keptLines+1, 0):], line)
			o.progress(line)
		}
	}
}

func (o *output) hide(line string) string {
	for _, secret := range o.secrets {
		line = strings.ReplaceAll(line, secret, "[proxy]")
	}
	return line
}
