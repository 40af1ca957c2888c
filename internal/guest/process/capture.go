//go:build linux

package process

import (
	"fmt"
	"os"
	"sync"

	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/wire"
)

const (
	keptBytes = 8 << 10 // of the head, and again of the tail
	logBytes  = 8 << 20
	keptLogs  = 6
)

// logs names the files that hold long output, and removes the oldest finished ones.
type logs struct {
	mu       sync.Mutex
	count    int
	finished []string
}

func (l *logs) create() (*os.File, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for len(l.finished) >= keptLogs {
		_ = os.Remove(l.finished[0])
		l.finished = l.finished[1:]
	}
	l.count++
	return os.OpenFile(fmt.Sprintf("%s/%d.log", wire.LogDir, l.count), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
}

func (l *logs) finish(log *os.File) {
	_ = log.Close()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.finished = append(l.finished, log.Name())
}

// A capture holds the head and tail of a command's output in bounded memory,
// and moves to a log file when there is more.
type capture struct {
	logs       *logs
	head, tail []byte
	total      int64
	log        *os.File
	logged     int64
	logTried   bool
}

func (c *capture) Write(p []byte) (int, error) {
	size := len(p)
	c.total += int64(size)
	if c.total > 2*keptBytes && !c.logTried {
		c.openLog()
	}
	c.record(p)
	room := min(keptBytes-len(c.head), len(p))
	c.head = append(c.head, p[:room]...)
	p = p[room:]
	p = p[max(len(p)-keptBytes, 0):]
	if excess := len(c.tail) + len(p) - keptBytes; excess > 0 {
		c.tail = c.tail[:copy(c.tail, c.tail[excess:])]
	}
	c.tail = append(c.tail, p...)
	return size, nil
}

func (c *capture) openLog() {
	c.logTried = true
	c.log, _ = c.logs.create() // String says so if there is none
	c.record(c.head)
	c.record(c.tail)
}

func (c *capture) record(p []byte) {
	if c.log != nil && c.logged < logBytes {
		n, _ := c.log.Write(p[:min(int64(len(p)), logBytes-c.logged)])
		c.logged += int64(n)
	}
}

// close ends the log, if there is one. A footer comes with the tail that the log had no room for.
func (c *capture) close(footer string) {
	if c.log == nil {
		return
	}
	if footer != "" && c.logged < c.total {
		footer = fmt.Sprintf("\n[the log is cut here, after %d of %d bytes; the output ended with]\n%s\n%s",
			c.logged, c.total, c.tail, footer)
	}
	_, _ = c.log.WriteString(footer)
	c.logs.finish(c.log)
}

func (c *capture) String() string {
	if c.total == int64(len(c.head)+len(c.tail)) {
		return text.Clean(string(c.head) + string(c.tail))
	}
	where := "there was no room to save them"
	switch {
	case c.logged == c.total:
		where = "the full output is in " + c.log.Name()
	case c.logged > 0:
		where = fmt.Sprintf("the first %d bytes of the output are in %s", c.logged, c.log.Name())
	}
	// Only with a byte to spare can it be told whether a word ends at the cut.
	head := text.HeadWords(string(c.head), len(c.head)-1)
	tail := text.TailWords(string(c.tail), len(c.tail)-1)
	dropped := c.total - int64(len(head)+len(tail))
	head = text.HeadWords(text.Clean(head), keptBytes)
	tail = text.TailWords(text.Clean(tail), keptBytes)
	return fmt.Sprintf("%s\n[%d bytes dropped here; %s]\n%s", head, dropped, where, tail)
}
