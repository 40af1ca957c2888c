package client

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"strings"

	"github.com/paddock/paddock/internal/model/format"
)

const (
	// maxStream also counts the framing, which is about 200 bytes a token.
	maxStream = 256 << 20
	// blanks may come before a reply.
	blanks = " \t\r\n\uFEFF"
	// eventStarts has the first characters of a comment and of the fields data, event, id and retry.
	eventStarts = ":deir"
)

func cutOff() *format.Fault {
	return &format.Fault{Kind: format.Passing, What: "broke off in the middle of its reply"}
}

// readReply takes a stream or one JSON body, whichever came: endpoints ignore "stream", and mislabel what they send.
func readReply(content io.Reader, assembler format.Assembler) *format.Fault {
	limited := &io.LimitedReader{R: content, N: maxStream}
	reader := bufio.NewReader(limited)
	first, _, err := reader.ReadRune()
	for err == nil && strings.ContainsRune(blanks, first) {
		first, _, err = reader.ReadRune()
	}
	if err != nil {
		return cutOff()
	}
	_ = reader.UnreadRune() // it follows a read
	if !strings.ContainsRune(eventStarts, first) {
		return readWhole(reader, assembler)
	}
	fault := readEvents(reader, assembler)
	if fault != nil && limited.N == 0 {
		return format.TooLarge()
	}
	return fault
}

func readWhole(reader io.Reader, assembler format.Assembler) *format.Fault {
	body, err := io.ReadAll(io.LimitReader(reader, format.MaxReply+1))
	switch {
	case len(body) > format.MaxReply:
		return format.TooLarge()
	case err != nil, body[0] == '{' && !json.Valid(body):
		return cutOff()
	}
	return assembler.Add(body, true)
}

// readEvents reads server-sent events. It goes on past the finish reason, since the usage comes later.
func readEvents(reader io.Reader, assembler format.Assembler) *format.Fault {
	lines := bufio.NewScanner(reader)
	lines.Buffer(nil, format.MaxReply)
	var data []byte
	for lines.Scan() {
		field, value, _ := bytes.Cut(lines.Bytes(), []byte(":"))
		value = bytes.TrimSpace(value)
		isData := string(field) == "data"
		switch {
		case string(field) == "error":
			return format.Classify(0, nil, value)
		case isData && string(value) == "[DONE]":
			return nil
		case isData && len(data)+len(value) > format.MaxReply:
			return format.TooLarge()
		case isData:
			firstLine := len(data) == 0
			data = append(data, value...)
			// Most events are one line, and some endpoints leave out the blank one after it.
			if !firstLine || !json.Valid(data) {
				continue
			}
		case len(lines.Bytes()) > 0, len(data) == 0:
			continue // another field, or a blank line that ends no event
		case !json.Valid(data):
			return cutOff()
		}
		if fault := assembler.Add(data, false); fault != nil {
			return fault
		}
		data = data[:0]
	}
	switch {
	case errors.Is(lines.Err(), bufio.ErrTooLong):
		return format.TooLarge()
	case !assembler.Ended():
		return cutOff()
	}
	return nil
}
