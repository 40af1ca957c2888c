package wire

import (
	"net"
	"net/netip"
	"strconv"
	"time"
)

// Resolver is where the guest answers look-ups of names, once it has Routes.
const Resolver = "127.0.0.1"

// NoProxy is an argument of the guest's. It then does not listen at ProxyAddress.
const NoProxy = "no-proxy"

// Routes has the guest stand in for other hosts, for clients that know no proxy. It turns each connection
// into a CONNECT, on which the host decides. The reply has a line for each address at which it cannot listen.
type Routes struct {
	// Names are all that the guest resolves. It listens for one only once that has been looked up,
	// so that the container's own servers can have the ports until then.
	Names []NameRoute
	// Addresses are listened on at once. Of two that are the same, the first counts.
	Addresses []AddressRoute
}

// NameRoute gives a name a loopback address of its own. With no port, it is a name of the container itself.
type NameRoute struct {
	// Name is in lower case. "*.example.com" stands for each name below that.
	Name string
	Port int
	// AnyPort stands for the ports on which that host listens. The guest asks the proxy for them, with PortsMethod.
	AnyPort bool `json:",omitempty"`
}

// PortsMethod is the HTTP method by which the proxy is asked for a service's ports. It answers with a JSON list.
const PortsMethod = "PORTS"

// Listening replies with a JSON list of the ports on which the container takes connections at all its addresses.
type Listening struct{}

// AddressRoute passes the connections to Listen on to To. Both are a host and a port.
type AddressRoute struct {
	Listen, To string
	// Optional is set for an address that the container may not have.
	Optional bool
}

// Localhost holds the addresses of that name.
var Localhost = []netip.Addr{netip.MustParseAddr("127.0.0.1"), netip.IPv6Loopback()}

// FromLocalhost leads a port of localhost to the same port of a host. A container may have no IPv6.
func FromLocalhost(host string, port int) (routes []AddressRoute) {
	for _, address := range Localhost {
		listen := HostPort(address.String(), port)
		routes = append(routes, AddressRoute{Listen: listen, To: HostPort(host, port), Optional: address.Is6()})
	}
	return routes
}

// HostPort joins the two as an address.
func HostPort(host string, port int) string { return net.JoinHostPort(host, strconv.Itoa(port)) }

// Server runs a service's program, and replies once that has ended, with the end of its output.
type Server struct{ Args, Env []string }

// Ready replies once a port of the container takes a connection, and then Script, if there is one, succeeds.
// At the timeout its error says which of the two is missing.
type Ready struct {
	Port    int
	Script  string
	Env     []string
	Timeout time.Duration
}

// Connect connects to a port of the container. After a reply with no error, the stream is that connection.
type Connect struct{ Port int }

// Nobody is the reply to Unprivileged for an image in which all belongs to root.
const Nobody = "65534:65534"

// Unprivileged replies with the "uid:gid" as which a service is most likely to work where it cannot start as root.
type Unprivileged struct {
	// User and Volumes are the image's.
	User    string
	Volumes []string
}
