//go:build linux

package git

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
)

// Git talks to a long-running filter in packets: four hexadecimal digits of length, and the data. See gitattributes(5).
const (
	maxPacketData = 65516
	endOfList     = "0000"
)

// serveFilter answers git's requests until it closes the input. The filter must read all of its input before it writes.
func serveFilter(in io.Reader, out io.Writer, filter func(verb string, in io.Reader, out io.Writer) error) error {
	requests := bufio.NewReader(in)
	replies := bufio.NewWriter(out)
	// An error sticks to the writer.
	reply := func(lines ...string) {
		for _, line := range lines {
			_, _ = io.WriteString(packetWriter{replies}, line+"\n")
		}
		_, _ = replies.WriteString(endOfList)
	}
	for _, greeting := range [][]string{{"git-filter-server", "version=2"}, {"capability=clean", "capability=smudge"}} {
		if _, err := io.ReadAll(&packetReader{in: requests}); err != nil {
			return err
		}
		reply(greeting...)
		_ = replies.Flush()
	}
	for {
		if _, err := requests.Peek(1); errors.Is(err, io.EOF) {
			return nil
		}
		header, err := io.ReadAll(&packetReader{in: requests})
		if err != nil {
			return err
		}
		command, _, _ := strings.Cut(string(header), "\n")
		reply("status=success")
		verb := strings.TrimPrefix(command, "command=")
		if err := filter(verb, &packetReader{in: requests}, packetWriter{replies}); err != nil {
			return err
		}
		reply() // the end of the content
		reply() // no change to the status
		if err := replies.Flush(); err != nil {
			return err
		}
	}
}

// A packetReader reads the data of one list of packets.
type packetReader struct {
	in     io.Reader
	unread int
	ended  bool
}

func (r *packetReader) Read(p []byte) (int, error) {
	for r.unread == 0 {
		if r.ended {
			return 0, io.EOF
		}
		var header [4]byte
		_, errRead := io.ReadFull(r.in, header[:])
		size, errParse := strconv.ParseUint(string(header[:]), 16, 16)
		if errRead != nil || errParse != nil {
			return 0, io.ErrUnexpectedEOF
		}
		r.ended = size == 0
		r.unread = max(int(size)-len(header), 0)
	}
	n, err := r.in.Read(p[:min(len(p), r.unread)])
	r.unread -= n
	if errors.Is(err, io.EOF) {
		return n, io.ErrUnexpectedEOF
	}
	return n, err
}

// A packetWriter writes data as packets.
type packetWriter struct{ out io.Writer }

func (w packetWriter) Write(p []byte) (written int, _ error) {
	for written < len(p) {
		data := p[written:min(len(p), written+maxPacketData)]
		if _, err := fmt.Fprintf(w.out, "%04x%s", len(data)+4, data); err != nil {
			return written, err
		}
		written += len(data)
	}
	return written, nil
}
