//go:build linux

// Package network is the guest's end of the host's proxy. The container has no network, so the guest answers look-ups
// with loopback addresses, listens there, and passes each connection to the host, which decides on it.
package network

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/hashicorp/yamux"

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
	// listening holds the addresses on which it listens. Once the resolver runs, its lock guards this.
	listening map[string]bool
}

// Route sets the routes up, and returns a line for each that does not work.
func Route(routes wire.Routes, session *yamux.Session) (failures string) {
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
			go r.tunnel(conn.(*net.TCPConn), to)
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

func (r *router) tunnel(conn *net.TCPConn, to string) {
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

// Relay carries each connection to the proxy's port to the host, which decides on it.
func Relay(listener net.Listener, session *yamux.Session) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer conn.Close()
			if stream, err := session.Open(); err == nil {
				defer stream.Close()
				wire.Splice(conn, conn, stream, stream)
			}
		}()
	}
}
