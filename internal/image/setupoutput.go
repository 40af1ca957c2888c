package image

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/wire"
)

const (
	keptLines = 40
	shownLine = 1000
	// maxLine is the longest line that is shown at all. A piece of a line could end inside a secret.
	maxLine = 1 << 20
)

// A setupOutput turns what the guest prints into lines of progress without secrets, and keeps the last for an error.
type setupOutput struct {
	request  wire.Setup
	hider    *strings.Replacer
	progress func(string)
	recent   []string
	// skipping is set in a line that is too long.
	skipping bool
}

// follow returns the guest's last report.
func (o *setupOutput) follow(stream io.Reader) (wire.SetupReport, error) {
	lines := bufio.NewScanner(stream)
	lines.Buffer(nil, 2*maxLine)
	lines.Split(o.split)
	for lines.Scan() {
		encoded, isReport := strings.CutPrefix(lines.Text(), o.request.Marker)
		if !isReport {
			o.add(lines.Text())
			continue
		}
		var report wire.SetupReport
		if err := json.Unmarshal([]byte(encoded), &report); err != nil {
			return report, err
		}
		if report.Command < 0 || report.Command > len(o.request.Commands) || report.Command == 0 && !report.Ended {
			return report, fmt.Errorf("there is no command %d", report.Command)
		}
		if report.Ended {
			return report, nil
		}
		o.recent = nil
		o.progress(o.position(report.Command) + ": " + o.command(report.Command))
	}
	return wire.SetupReport{}, cmp.Or(lines.Err(), io.ErrUnexpectedEOF)
}

// split also ends a line at a carriage return, with which installers redraw it.
func (o *setupOutput) split(data []byte, atEnd bool) (advance int, line []byte, _ error) {
	end := bytes.IndexAny(data, "\r\n")
	switch {
	case end >= 0 && o.skipping:
		o.skipping = false
		return end + 1, []byte("[a line of over 1 MiB]"), nil
	case end >= 0:
		return end + 1, data[:end], nil
	case len(data) > maxLine:
		o.skipping = true
		return len(data), nil, nil
	case atEnd && len(data) > 0 && !o.skipping:
		return len(data), data, nil
	}
	return 0, nil, nil
}

var colour = text.Pattern("\x1b\\[[0-9;]*[mK]")

func (o *setupOutput) add(line string) {
	line = strings.TrimSpace(o.hider.Replace(colour().ReplaceAllString(line, "")))
	if line == "" {
		return
	}
	line = text.Printable(text.Head(line, shownLine))
	o.recent = append(o.recent[max(len(o.recent)-keptLines+1, 0):], line)
	o.progress(line)
}

// end returns the last lines of the latest command, indented, each after a line feed.
func (o *setupOutput) end() string { return strings.Join(append([]string{""}, o.recent...), "\n  ") }

func (o *setupOutput) position(number int) string {
	return fmt.Sprintf("command %d of %d", number, len(o.request.Commands))
}

func (o *setupOutput) command(number int) string {
	return text.Line(o.hider.Replace(o.request.Commands[number-1]), shownLine)
}
