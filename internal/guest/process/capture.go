//go:build linux

package process

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"

	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/wire"
)

const (
	mostKept  = 8 << 10
	leastKept = 200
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
	return os.OpenFile(fmt.Sprintf("%s/%d.log", wire.LogDir, l.count), os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o644)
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
	logs *logs
	// kept is the size of the head, and again of the tail.
	kept       int
	head, tail []byte
	total      int64
	log        *os.File
	logged     int64
	logTried   bool
}

// newCapture returns one whose text has about room bytes at most, unless that is 0.
func newCapture(logs *logs, room int) *capture {
	return &capture{logs: logs, kept: min(max(cmp.Or(room/2, mostKept), leastKept), mostKept)}
}

func (c *capture) Write(p []byte) (int, error) {
	size := len(p)
	c.total += int64(size)
	if c.total > 2*int64(c.kept) && !c.logTried {
		c.openLog()
	}
	c.record(p)
	room := min(c.kept-len(c.head), len(p))
	c.head = append(c.head, p[:room]...)
	p = p[room:]
	p = p[max(len(p)-c.kept, 0):]
	if excess := len(c.tail) + len(p) - c.kept; excess > 0 {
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
	errors := c.errorsBetween()
	// Only with a byte to spare can it be told whether a word ends at the cut.
	size := c.kept - 1 - len(errors)/2
	head := text.HeadWords(string(c.head), size)
	tail := text.TailWords(string(c.tail), size)
	dropped := c.total - int64(len(head)+len(tail))
	head = text.HeadWords(text.Clean(head), c.kept)
	tail = text.TailWords(text.Clean(tail), c.kept)
	if errors != "" {
		errors = "[these lines of it speak of errors:]\n" + errors + "[the output ends with:]\n"
	}
	return fmt.Sprintf("%s\n[%d bytes dropped here; %s]\n%s%s", head, dropped, where, errors, tail)
}

var errorWords = [][]byte{[]byte("error"), []byte("fail"), []byte("fatal"), []byte("panic"), []byte("exception")}

// errorsBetween returns the first lines that speak of errors in what is dropped, each with its number in the log.
// The head and the tail give up some room for them, so their inner halves count as dropped.
func (c *capture) errorsBetween() (found string) {
	if c.log == nil {
		return ""
	}
	const longestLine = 300
	margin := int64(c.kept / 2)
	lines := bufio.NewScanner(io.NewSectionReader(c.log, 0, min(c.logged, c.total-margin)))
	lines.Buffer(nil, 1<<20)
	var offset int64
	for number := 1; lines.Scan(); number++ {
		offset += int64(len(lines.Bytes())) + 1
		lower := bytes.ToLower(lines.Bytes())
		if offset <= margin || !slices.ContainsFunc(errorWords, func(word []byte) bool { return bytes.Contains(lower, word) }) {
			continue
		}
		line := fmt.Sprintf("%d: %s\n", number, text.Clean(text.HeadWords(lines.Text(), min(longestLine, c.kept/2))))
		if len(found)+len(line) > c.kept/2 {
			break
		}
		found += line
	}
	return found
}
