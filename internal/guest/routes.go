//go:build linux

package guest

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/yamux"
	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/wire"
)

const (
	// acceptPause is the wait after a failure to accept, which passes once a descriptor is free.
	acceptPause = 50 * time.Millisecond
	// lingerTime is how long the rest of an answer is read for a client that has gone.
	lingerTime = 10 * time.Second
)

// A router takes connections on loopback in place of other hosts, and asks the host for each.
type router struct {
	session *yamux.Session
	// listening holds the addresses that it has. Once the resolver runs, only that uses it.
	listening map[string]bool
}

// route sets the routes up, and returns a line for each that does not work.
func route(routes wire.Routes, session *yamux.Session) (failures string) {
	r := &router{session: session, listening: map[string]bool{}}
	for _, a := range routes.Addresses {
		if err := r.listen(a.Listen, a.To); err != nil && !a.Optional {
			failures += err.Error() + "\n"
		}
	}
	if len(routes.Names) == 0 {
		return failures
	}
	queries, err := new(net.ListenConfig).ListenPacket(context.Background(), "udp", wire.Resolver+":53")
	if err != nil {
		return failures + err.Error() + "\n"
	}
	go newResolver(routes.Names, r).serve(queries)
	return failures
}

// listen passes all connections to an address on to a host and port. It does nothing if it has that address already.
func (r *router) listen(address, to string) error {
	if r.listening[address] {
		return nil
	}
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", address)
	if err != nil {
		return err
	}
	r.listening[address] = true
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				time.Sleep(acceptPause)
				continue
			}
			go r.carry(conn.(*net.TCPConn), to)
		}
	}()
	return nil
}

// portsOf asks the host on which ports a service listens now.
func (r *router) portsOf(name string) (ports []int, _ error) {
	stream, err := r.session.Open()
	if err != nil {
		return nil, err
	}
	defer drain(stream)
	_ = stream.SetDeadline(time.Now().Add(lingerTime))
	const request = "%s http://%s/ HTTP/1.1\r\nHost: %[2]s\r\nConnection: close\r\n\r\n"
	if _, err := fmt.Fprintf(stream, request, wire.PortsMethod, name); err != nil {
		return nil, err
	}
	response, err := http.ReadResponse(bufio.NewReader(stream), nil)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	err = json.NewDecoder(response.Body).Decode(&ports)
	return ports, err
}

func (r *router) carry(conn *net.TCPConn, to string) {
	defer conn.Close()
	stream, err := r.session.Open()
	if err != nil {
		return
	}
	defer stream.Close()
	fromHost := bufio.NewReader(stream)
	if err := askForTunnel(stream, fromHost, to); err != nil {
		_ = conn.SetLinger(0) // a reset, so that the client does not take it for an empty answer
		return
	}
	wire.Splice(conn, conn, stream, fromHost)
	drain(stream)
}

func askForTunnel(toHost io.Writer, fromHost *bufio.Reader, address string) error {
	if _, err := fmt.Fprintf(toHost, "CONNECT %s HTTP/1.1\r\nHost: %[1]s\r\n\r\n", address); err != nil {
		return err
	}
	request := &http.Request{Method: http.MethodConnect}
	response, err := http.ReadResponse(fromHost, request) //nolint:bodyclose // Its body is the tunnel.
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		return errors.New(response.Status)
	}
	return nil
}

// drain reads what is left in a stream. A stream cannot be reset, so a sender that is not read would wait for good.
func drain(stream net.Conn) {
	_ = stream.Close()
	_ = stream.SetDeadline(time.Now().Add(lingerTime))
	_, _ = io.Copy(io.Discard, stream)
}

// connect makes a call's stream a connection to a port of the container.
func connect(r wire.Connect, stream net.Conn) {
	conn, err := dialLoopback(r.Port)
	if err != nil {
		_ = wire.Send(stream, wire.Reply{Error: err.Error()})
		return
	}
	defer conn.Close()
	if wire.Send(stream, wire.Reply{}) == nil {
		wire.Splice(conn, conn, stream, stream)
		drain(stream)
	}
}

func dialLoopback(port int) (conn net.Conn, err error) {
	dialer := net.Dialer{Timeout: lingerTime}
	for _, host := range []string{"127.0.0.1", "::1"} {
		conn, err = dialer.DialContext(context.Background(), "tcp", net.JoinHostPort(host, strconv.Itoa(port)))
		if err == nil {
			return conn, nil
		}
	}
	return nil, fmt.Errorf("nothing takes connections on port %d", port)
}

// addAddresses gives the loopback interface further IPv4 addresses. It runs in a helper that shares a sandbox's network.
func addAddresses(list string) error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(socket) }()
	for i, written := range strings.Split(list, ",") {
		address, err := netip.ParseAddr(written)
		if err != nil {
			return err
		}
		alias := fmt.Sprint("lo:", i)
		if err := setAddress(socket, alias, unix.SIOCSIFADDR, address.AsSlice()); err != nil {
			return err
		}
		if err := setAddress(socket, alias, unix.SIOCSIFNETMASK, net.CIDRMask(32, 32)); err != nil {
			return err
		}
	}
	return nil
}

func setAddress(socket int, alias string, setting uint, value []byte) error {
	request, err := unix.NewIfreq(alias)
	if err != nil {
		return err
	}
	if err := request.SetInet4Addr(value); err != nil {
		return err
	}
	return unix.IoctlIfreq(socket, setting, request)
}
