//go:build linux

package guest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"

	"github.com/paddock/paddock/internal/guest/filetools"
	"github.com/paddock/paddock/internal/guest/network"
	"github.com/paddock/paddock/internal/wire"
)

// fileCall runs a file tool once a slot is free, for a bounded time.
func (s *server) fileCall(ctx context.Context, r wire.Request) (wire.Reply, error) {
	s.fileSlots <- struct{}{}
	defer func() { <-s.fileSlots }()
	ctx, stop := context.WithTimeoutCause(ctx, wire.FileTimeout, errors.New("gave up after a minute; ask for less"))
	defer stop()
	if s.runner.User().Credential != nil {
		return s.toolAsUser(ctx, r)
	}
	text, err := fileTool(ctx, s.dir, r)
	return wire.Reply{Text: text}, err
}

func fileTool(ctx context.Context, dir string, r wire.Request) (string, error) {
	switch {
	case r.Read != nil:
		return filetools.Read(ctx, dir, *r.Read)
	case r.List != nil:
		return filetools.List(filetools.Meant(dir, r.List.Path))
	case r.Find != nil:
		return filetools.Find(ctx, dir, *r.Find)
	case r.Grep != nil:
		return filetools.Grep(ctx, dir, *r.Grep)
	case r.Page != nil:
		return network.FetchPage(ctx, r.Page.URL)
	case r.Write != nil:
		return filetools.Write(dir, *r.Write)
	case r.Edit != nil:
		return filetools.Edit(dir, *r.Edit)
	}
	return "", errors.New("unknown request")
}

// toolAsUser runs a file tool in a process of the sandbox's user, since the guest could read and write anything.
func (s *server) toolAsUser(ctx context.Context, r wire.Request) (wire.Reply, error) {
	request, err := json.Marshal(r)
	if err != nil {
		return wire.Reply{}, err
	}
	output, err := s.runner.Output(ctx, []string{wire.Self, "tool"}, request)
	if err != nil {
		return wire.Reply{}, err
	}
	ended := context.Cause(ctx)
	reply, err := decodeToolReply(output)
	return reply, cmp.Or(ended, err)
}

// A toolReply is what runTool prints. A wire.Reply would not do, since its JSON leaves the text out.
type toolReply struct{ Text, Error string }

func decodeToolReply(output []byte) (wire.Reply, error) {
	var reply toolReply
	err := json.Unmarshal(output, &reply)
	return wire.Reply{Text: reply.Text, Error: reply.Error}, err
}

// runTool is the process that toolAsUser starts.
func runTool(in io.Reader, out io.Writer) error {
	var request wire.Request
	dir, errDir := os.Getwd()
	errRequest := json.NewDecoder(in).Decode(&request)
	if err := errors.Join(errDir, errRequest); err != nil {
		return err
	}
	text, err := fileTool(context.Background(), dir, request)
	reply := toolReply{Text: text}
	if err != nil {
		reply.Error = err.Error()
	}
	return json.NewEncoder(out).Encode(reply)
}
