//go:build linux

package network

import (
	"context"
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/paddock/paddock/internal/wire"
)

// ListeningPorts returns the container's open TCP ports, in order.
// With everywhere, it leaves out those that are open at one address only.
func ListeningPorts(everywhere bool) (ports []int) {
	const listening = "0A"
	version4, _ := os.ReadFile("/proc/net/tcp")
	version6, _ := os.ReadFile("/proc/net/tcp6") // a kernel may have no IPv6
	for line := range strings.Lines(string(version4) + string(version6)) {
		// A line reads "0: ADDRESS:PORT PEER:PORT STATE ...", in hexadecimal.
		fields := strings.Fields(line)
		if len(fields) < 4 || fields[3] != listening {
			continue
		}
		address, digits, _ := strings.Cut(fields[1], ":")
		port, err := strconv.ParseUint(digits, 16, 16)
		if err == nil && (!everywhere || strings.Trim(address, "0") == "") {
			ports = append(ports, int(port))
		}
	}
	slices.Sort(ports)
	return slices.Compact(ports)
}

// Connect makes a call's stream a connection to a port of the container.
func Connect(r wire.Connect, stream net.Conn) {
	conn, err := DialLoopback(r.Port)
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

// DialLoopback connects to a port of the container, over IPv4 or IPv6.
func DialLoopback(port int) (conn net.Conn, err error) {
	dialer := net.Dialer{Timeout: lingerTime}
	for _, host := range []string{"127.0.0.1", "::1"} {
		conn, err = dialer.DialContext(context.Background(), "tcp", net.JoinHostPort(host, strconv.Itoa(port)))
		if err == nil {
			return conn, nil
		}
	}
	return nil, fmt.Errorf("nothing takes connections on port %d", port)
}
