//go:build linux

package network

import (
	"net"
	"net/netip"
	"regexp"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/paddock/paddock/internal/wire"
)

// maxNames bounds the names that get an address, and so the listeners that a wildcard can lead to.
const maxNames = 1000

// watchPause is how soon a service's new port can be reached without a new look-up.
const watchPause = 500 * time.Millisecond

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
	router *router

	// mu guards the rest, and the router.
	mu    sync.Mutex
	given map[string]netip.Addr
	next  netip.Addr
}

func newResolver(routes []wire.NameRoute, router *router) *resolver {
	return &resolver{routes: routes, router: router, given: map[string]netip.Addr{}, next: firstAddress}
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
	r.mu.Lock()
	defer r.mu.Unlock()
	code := dnsmessage.RCodeNameError
	for _, route := range r.routes {
		if !matchesName(route.Name, name) {
			continue
		}
		if route.AnyPort {
			return r.lookUpService(name)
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

// lookUpService gives an address even to a service that does not listen yet, as a network would.
func (r *resolver) lookUpService(name string) (netip.Addr, dnsmessage.RCode) {
	if _, known := r.given[name]; !known && r.assignAddress(name) {
		go r.watchPorts(name)
	}
	ports, err := r.router.portsOf(name)
	if err != nil || !r.openAll(name, ports) {
		return netip.Addr{}, dnsmessage.RCodeServerFailure
	}
	return r.given[name], dnsmessage.RCodeSuccess
}

// watchPorts opens the ports that a service takes later, for the clients that remember its address.
func (r *resolver) watchPorts(name string) {
	for range time.Tick(watchPause) {
		ports, _ := r.router.portsOf(name) // the next round asks again
		r.mu.Lock()
		r.openAll(name, ports)
		r.mu.Unlock()
	}
}

// openAll is false if there are ports, and the container's own servers have all of them.
func (r *resolver) openAll(name string, ports []int) bool {
	usable := len(ports) == 0
	for _, port := range ports {
		if r.open(name, port) {
			usable = true
		}
	}
	return usable
}

// assignAddress assigns a name an address, unless it has one. It returns false if none is left.
func (r *resolver) assignAddress(name string) bool {
	if _, known := r.given[name]; known || len(r.given) == maxNames {
		return known
	}
	r.given[name] = r.next
	r.next = r.next.Next()
	return true
}

// open reports whether connections to a name's address at that port now lead to the name.
func (r *resolver) open(name string, port int) bool {
	if !r.assignAddress(name) {
		return false
	}
	address := netip.AddrPortFrom(r.given[name], uint16(port))
	return r.router.listen(address.String(), wire.HostPort(name, port)) == nil
}

func matchesName(pattern, name string) bool {
	if suffix, isWildcard := strings.CutPrefix(pattern, "*"); isWildcard {
		return strings.HasSuffix(name, suffix) && plainName.MatchString(name)
	}
	return name == pattern
}
