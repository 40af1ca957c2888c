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

// A coalescer joins yamux's small writes. Each write wakes three other processes on its way, which is most of a call's cost:
// this makes a call two writes, where it was eight.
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
	header, first := !c.midData && len(p) == muxHeaderSize, len(c.held) == 0
	c.held, c.midData = append(c.held, p...), header && p[1] == muxData && binary.BigEndian.Uint32(p[8:]) > 0
	switch {
	case c.midData:
	case !header || p[1] != muxWindow || binary.BigEndian.Uint16(p[2:]) == 0:
		c.timer.Stop()
		return len(p), c.flush()
	case first:
		c.timer.Reset(lingerTime)
	}
	return len(p), nil
}

func (c *coalescer) flush() (err error) {
	if len(c.held) > 0 {
		_, err = c.ReadWriteCloser.Write(c.held)
	}
	c.held = c.held[:0]
	return err
}
