//go:build linux

package guest

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/user"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/paddock/paddock/internal/wire"
)

// An account is whom a command runs as. The zero value is the guest's own.
type account struct {
	credential *syscall.Credential
	env        []string
}

func (a account) environment() []string {
	env := os.Environ()
	for _, entry := range a.env {
		name, _, _ := strings.Cut(entry, "=")
		env = slices.DeleteFunc(env, func(old string) bool { return strings.HasPrefix(old, name+"=") })
		env = append(env, entry)
	}
	return env
}

func findUser(name string) *user.User {
	if found, err := user.Lookup(name); err == nil {
		return found
	}
	if found, err := user.LookupId(name); err == nil {
		return found
	}
	return &user.User{Uid: name, Gid: "0", HomeDir: "/"}
}

// lookUp reads a user as an engine would: a name or a number, which need not be listed, and perhaps a group.
func lookUp(spec string) (account, error) {
	name, group, _ := strings.Cut(cmp.Or(spec, "0"), ":")
	found := findUser(name)
	if named, err := user.LookupGroup(group); err == nil {
		group = named.Gid
	}
	others, _ := found.GroupIds() // an unlisted user has none
	var ids []uint32
	for _, id := range append([]string{found.Uid, cmp.Or(group, found.Gid)}, others...) {
		number, err := strconv.ParseUint(id, 10, 32)
		if err != nil {
			return account{}, fmt.Errorf("the image has no user %q", spec)
		}
		ids = append(ids, uint32(number))
	}
	a := account{env: []string{"HOME=" + found.HomeDir}}
	credential := &syscall.Credential{Uid: ids[0], Gid: ids[1], Groups: ids[2:]}
	if int(credential.Uid) != os.Getuid() || int(credential.Gid) != os.Getgid() {
		a.credential = credential
	}
	return a, nil
}

func (s *server) prepareScratch(name string) (err error) {
	// An engine that sets up no network leaves the file empty.
	if hosts, _ := os.ReadFile("/etc/hosts"); len(hosts) == 0 {
		err = os.WriteFile("/etc/hosts", []byte(wire.Hosts), 0o644)
	}
	return errors.Join(err, s.become(name))
}

func (s *server) become(name string) error {
	as, err := lookUp(name)
	if err != nil {
		return err
	}
	s.chosenUser.Store(&as)
	return nil
}

// user returns whom commands and tools run as.
func (s *server) user() account { return *cmp.Or(s.chosenUser.Load(), &account{}) }

func (s *server) startService(args []string, as account) error {
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer null.Close()
	child, err := s.processes.start(args, as, null, null, null)
	if err != nil {
		return err
	}
	s.processes.mu.Lock()
	defer s.processes.mu.Unlock()
	s.processes.serviceTag = child.tag
	return nil
}

// toolAsUser runs a file tool in a process of the sandbox's user, since the guest could read and write anything.
func (s *server) toolAsUser(ctx context.Context, r wire.Request) (reply wire.Reply, _ error) {
	stdin, feed, err := os.Pipe()
	if err != nil {
		return reply, err
	}
	defer stdin.Close()
	go func() {
		_ = json.NewEncoder(feed).Encode(r)
		_ = feed.Close()
	}()
	var output bytes.Buffer
	pump, err := newPump(&output)
	if err != nil {
		return reply, err
	}
	child, err := s.processes.start([]string{wire.Self, "tool"}, s.user(), stdin, pump.w, pump.w)
	_ = pump.w.Close()
	if err != nil {
		return reply, err
	}
	s.processes.wait(ctx, child, 0)
	pump.drain()
	ended := context.Cause(ctx)
	reply, err = decodeToolReply(output.Bytes())
	if ended != nil {
		return reply, ended
	}
	return reply, err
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
	s := &server{dir: dir}
	text, err := s.fileTool(context.Background(), request)
	reply := toolReply{Text: text}
	if err != nil {
		reply.Error = err.Error()
	}
	return json.NewEncoder(out).Encode(reply)
}
