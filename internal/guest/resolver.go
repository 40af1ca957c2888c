//go:build linux

package guest

import (
	"net"
	"net/netip"
	"regexp"
	"strings"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/paddock/paddock/internal/wire"
)

// maxNames bounds the names that get an address, and so the listeners that a wildcard can lead to.
const maxNames = 1000

var (
	ownAddress = netip.MustParseAddr("127.0.0.1")
	// firstAddress lies far from those that tests pick for servers of their own.
	firstAddress = netip.MustParseAddr("127.77.0.1")
	// plainName is one that can stand in a request to the host.
	plainName = regexp.MustCompile(`^[a-z0-9_.-]+$`)
)

// A resolver answers every look-up itself: a listed name has a loopback address of its own, and no other name exists.
type resolver struct {
	routes []wire.NameRoute
	listen func(address, to string) error
	given  map[string]netip.Addr
	next   netip.Addr
}

func newResolver(routes []wire.NameRoute, listen func(address, to string) error) *resolver {
	return &resolver{routes: routes, listen: listen, given: map[string]netip.Addr{}, next: firstAddress}
}

func (r *resolver) serve(conn net.PacketConn) {
	buffer := make([]byte, 4<<10)
	for {
		n, client, err := conn.ReadFrom(buffer)
		if err != nil {
			return
		}
		var query dnsmessage.Message
		if query.Unpack(buffer[:n]) != nil || query.Response || len(query.Questions) != 1 {
			continue
		}
		answer := r.answer(query)
		if packed, err := answer.Pack(); err == nil {
			_, _ = conn.WriteTo(packed, client) // a client that misses it asks again
		}
	}
}

func (r *resolver) answer(query dnsmessage.Message) dnsmessage.Message {
	question := query.Questions[0]
	address, code := r.lookUp(strings.ToLower(strings.TrimSuffix(question.Name.String(), ".")))
	answer := dnsmessage.Message{
		Header: dnsmessage.Header{
			ID:                 query.ID,
			Response:           true,
			Authoritative:      true,
			RecursionDesired:   query.RecursionDesired,
			RecursionAvailable: true,
			RCode:              code,
		},
		Questions: query.Questions,
	}
	if code == dnsmessage.RCodeSuccess && question.Type == dnsmessage.TypeA {
		answer.Answers = []dnsmessage.Resource{{
			Header: dnsmessage.ResourceHeader{Name: question.Name, Class: dnsmessage.ClassINET, TTL: 60},
			Body:   &dnsmessage.AResource{A: address.As4()},
		}}
	}
	return answer
}

// lookUp returns a name's address, and listens there on each of its ports that is free.
func (r *resolver) lookUp(name string) (netip.Addr, dnsmessage.RCode) {
	code := dnsmessage.RCodeNameError
	for _, route := range r.routes {
		if !matchesName(route.Name, name) {
			continue
		}
		if route.Port == 0 {
			return ownAddress, dnsmessage.RCodeSuccess
		}
		if r.open(name, route.Port) {
			code = dnsmessage.RCodeSuccess
		} else if code != dnsmessage.RCodeSuccess {
			// A server of the container's own has the port on all addresses, and would get what is meant for the name.
			code = dnsmessage.RCodeServerFailure
		}
	}
	return r.given[name], code
}

// open reports whether connections to a name's address at that port now lead to the name.
func (r *resolver) open(name string, port int) bool {
	if _, known := r.given[name]; !known {
		if len(r.given) == maxNames {
			return false
		}
		r.given[name] = r.next
		r.next = r.next.Next()
	}
	address := netip.AddrPortFrom(r.given[name], uint16(port))
	return r.listen(address.String(), wire.HostPort(name, port)) == nil
}

func matchesName(pattern, name string) bool {
	if suffix, isWildcard := strings.CutPrefix(pattern, "*"); isWildcard {
		return strings.HasSuffix(name, suffix) && plainName.MatchString(name)
	}
	return name == pattern
}
