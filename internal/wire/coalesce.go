package wire

import (
	"encoding/binary"
	"io"
	"sync"
	"time"
)

// Of yamux's frame header: version, type, flags (2), stream (4), length (4).
const (
	muxHeaderSize = 12
	muxData       = 0
	muxWindow     = 1
	// lingerTime is how long the opening, acknowledgement or closing of a stream waits for data to travel with.
	lingerTime = 5 * time.Millisecond
)

// A coalescer joins yamux's small writes. Each write wakes three other processes on its way,
// which is most of a call's cost:
// with this a call takes two writes in place of eight.
type coalescer struct {
	io.ReadWriteCloser
	mu      sync.Mutex
	held    []byte
	midData bool // the next write is a data frame's body
	timer   *time.Timer
}

func coalesce(conn io.ReadWriteCloser) *coalescer {
	c := &coalescer{ReadWriteCloser: conn}
	c.timer = time.AfterFunc(time.Hour, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		_ = c.flush() // the next write fails too
	})
	c.timer.Stop()
	return c
}

func (c *coalescer) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	isHeader := !c.midData && len(p) == muxHeaderSize
	isFirst := len(c.held) == 0
	c.held = append(c.held, p...)
	c.midData = isHeader && announcesData(p)
	switch {
	case c.midData:
		return len(p), nil
	case isHeader && changesStream(p):
		if isFirst {
			c.timer.Reset(lingerTime)
		}
		return len(p), nil
	}
	c.timer.Stop()
	return len(p), c.flush()
}

// announcesData reports whether a body follows the header.
func announcesData(header []byte) bool {
	return header[1] == muxData && binary.BigEndian.Uint32(header[8:]) > 0
}

// changesStream reports whether the header opens, acknowledges or closes a stream.
func changesStream(header []byte) bool {
	return header[1] == muxWindow && binary.BigEndian.Uint16(header[2:]) != 0
}

func (c *coalescer) flush() (err error) {
	if len(c.held) > 0 {
		_, err = c.ReadWriteCloser.Write(c.held)
	}
	c.held = c.held[:0]
	return err
}
