package model

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
)

const (
	// maxReply bounds what is kept of a reply, and any one event.
	maxReply = 16 << 20
	// maxStream also counts the framing, which is about 200 bytes a token.
	maxStream = 256 << 20
	maxCalls  = 256
)

// An assembler builds a reply from the JSON payloads of one API.
type assembler interface {
	// add takes one event of a stream, or with whole the body of a reply that is not streamed.
	add(payload []byte, whole bool) *fault
	// begun and ended report whether the model has started to write, and said that it is done.
	begun() bool
	ended() bool
	reply() Reply
}

func tooLarge() *fault {
	return &fault{kind: final, what: "sent a reply over the limit of 16 MiB or 256 tool calls; set max_tokens in the backend's extra_body"}
}

func cutOff() *fault { return &fault{kind: passing, what: "broke off in the middle of its reply"} }

// readReply takes a stream or one JSON body, whichever came: endpoints ignore "stream", and mislabel what they send.
func readReply(content io.Reader, parser assembler) *fault {
	limited := &io.LimitedReader{R: content, N: maxStream}
	reader := bufio.NewReader(limited)
	first, _, err := reader.ReadRune()
	for err == nil && bytes.ContainsRune([]byte(" \t\r\n\uFEFF"), first) {
		first, _, err = reader.ReadRune()
	}
	if err != nil {
		return cutOff()
	}
	_ = reader.UnreadRune() // it follows a read
	if !bytes.ContainsRune([]byte(":deir"), first) {
		return readWhole(reader, parser)
	}
	f := readEvents(reader, parser)
	if f != nil && limited.N == 0 {
		return tooLarge()
	}
	return f
}

func readWhole(reader io.Reader, parser assembler) *fault {
	body, err := io.ReadAll(io.LimitReader(reader, maxReply+1))
	switch {
	case len(body) > maxReply:
		return tooLarge()
	case err != nil, body[0] == '{' && !json.Valid(body):
		return cutOff()
	}
	return parser.add(body, true)
}

// readEvents reads server-sent events. It goes on past the finish reason, since the usage comes later.
func readEvents(reader io.Reader, parser assembler) *fault {
	lines := bufio.NewScanner(reader)
	lines.Buffer(nil, maxReply)
	var data []byte
	for lines.Scan() {
		field, value, _ := bytes.Cut(lines.Bytes(), []byte(":"))
		value = bytes.TrimSpace(value)
		switch {
		case string(field) == "error":
			return classify(0, nil, value)
		case string(field) == "data" && string(value) == "[DONE]":
			return nil
		case string(field) == "data" && len(data)+len(value) > maxReply:
			return tooLarge()
		case string(field) == "data":
			// Most events are one line, and some endpoints leave out the blank one after it.
			if data = append(data, value...); len(data) > len(value) || !json.Valid(data) {
				continue
			}
		case len(lines.Bytes()) > 0 || len(data) == 0:
			continue
		}
		if !json.Valid(data) {
			return cutOff()
		}
		if f := parser.add(data, false); f != nil {
			return f
		}
		data = data[:0]
	}
	switch {
	case errors.Is(lines.Err(), bufio.ErrTooLong):
		return tooLarge()
	case !parser.ended():
		return cutOff()
	}
	return nil
}
