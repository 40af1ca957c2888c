//go:build linux

package guest

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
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
		env = append(slices.DeleteFunc(env, func(old string) bool { return strings.HasPrefix(old, name+"=") }), entry)
	}
	return env
}

// lookUp reads a user as an engine would: a name or a number, which need not be listed, and perhaps a group.
func lookUp(spec string) (account, error) {
	name, group, _ := strings.Cut(cmp.Or(spec, "0"), ":")
	found, err := user.Lookup(name)
	if err != nil {
		if found, err = user.LookupId(name); err != nil {
			found = &user.User{Uid: name, Gid: "0", HomeDir: "/"}
		}
	}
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
	if int(ids[0]) != os.Getuid() || int(ids[1]) != os.Getgid() {
		a.credential = &syscall.Credential{Uid: ids[0], Gid: ids[1], Groups: ids[2:]}
	}
	return a, nil
}

func (s *server) prepareScratch(name string) (err error) {
	// An engine that sets up no network leaves the file empty.
	if hosts, _ := os.ReadFile("/etc/hosts"); len(hosts) == 0 {
		err = os.WriteFile("/etc/hosts", []byte(wire.Hosts), 0o644)
	}
	as, errUser := lookUp(name)
	s.user = as
	return errors.Join(err, errUser)
}

func (s *server) startService(args []string, as account) error {
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer null.Close()
	child, err := s.processes.start(args, as, null, null, null)
	if err == nil {
		s.processes.mu.Lock()
		defer s.processes.mu.Unlock()
		s.processes.serviceTag = child.tag
	}
	return err
}

// toolAsUser runs a file tool in a process of the sandbox's user, since the guest could read and write anything.
func (s *server) toolAsUser(ctx context.Context, r wire.Request) (reply wire.Reply, _ error) {
	stdin, feed, err := os.Pipe()
	if err != nil {
		return reply, err
	}
	defer stdin.Close()
	go func() { _, _ = json.NewEncoder(feed).Encode(r), feed.Close() }()
	var output bytes.Buffer
	pump, err := newPump(&output)
	if err != nil {
		return reply, err
	}
	child, err := s.processes.start([]string{wire.Self, "tool"}, s.user, stdin, pump.w, pump.w)
	if _ = pump.w.Close(); err != nil {
		return reply, err
	}
	s.processes.wait(ctx, child, 0)
	pump.drain()
	return reply, cmp.Or(context.Cause(ctx), json.Unmarshal(output.Bytes(), &reply))
}

func runTool() error {
	var request wire.Request
	dir, err := os.Getwd()
	if err = errors.Join(err, json.NewDecoder(os.Stdin).Decode(&request)); err != nil {
		return err
	}
	var reply wire.Reply
	if reply.Text, err = (&server{dir: dir}).fileTool(context.Background(), request); err != nil {
		reply.Error = err.Error()
	}
	return json.NewEncoder(os.Stdout).Encode(reply)
}
