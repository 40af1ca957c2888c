package service

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/box/egress"
	"github.com/paddock/paddock/internal/box/link"
	"github.com/paddock/paddock/internal/text/jsonx"
	"github.com/paddock/paddock/internal/wire"
)

// maxPorts bounds the listeners that one container can make another open.
const maxPorts = 256

// peers is the rest of a Project, as one of its members reaches it.
type peers struct {
	group *Group
	own   *Member
}

// Serve lets a proxy of the sandbox's lead to the services.
func (g *Group) Serve(proxy *egress.Proxy) {
	switch {
	case g.config.Project != nil:
		peers{group: g, own: &g.config.Project.Main}.serve(proxy)
	case len(g.definitions) > 0:
		proxy.Service = g.Find
	}
}

func (p peers) serve(proxy *egress.Proxy) {
	proxy.Service = p.find
	proxy.Ports = p.ports
}

func (p peers) routes() (routes wire.Routes) {
	for host, name := range p.own.Hosts {
		routes.Names = append(routes.Names, wire.NameRoute{Name: host, AnyPort: name != p.own.Name})
	}
	return routes
}

// named returns "" for a host that is none of them. Some clients send even localhost to a proxy.
func (p peers) named(host string) string {
	host = strings.ToLower(host)
	if p.own.Name != Main && (host == "localhost" || host == "127.0.0.1") {
		return p.own.Name
	}
	return p.own.Hosts[host]
}

// link returns nil unless that container runs.
func (p peers) link(name string) *link.Link {
	if name == Main {
		return p.group.sandbox.Load()
	}
	if r := p.group.latest(name); r != nil {
		return r.connected.Load()
	}
	return nil
}

func (p peers) ports(ctx context.Context, host string) []int {
	l := p.link(p.named(host))
	if l == nil {
		return nil
	}
	reply, _ := l.Ask(ctx, wire.Request{Listening: &wire.Listening{}}) // one that is lost has none
	ports, _ := jsonx.Lenient[[]int]([]byte(reply.Text))
	return ports[:min(len(ports), maxPorts)]
}

// find leads to no port that a container has opened for itself alone.
func (p peers) find(host string, port int) egress.Dialer {
	name := p.named(host)
	if name == "" {
		return nil
	}
	return func(ctx context.Context) (net.Conn, error) {
		l := p.link(name)
		if l == nil || name != p.own.Name && !slices.Contains(p.ports(ctx, host), port) {
			return nil, fmt.Errorf("nothing takes connections on port %d", port)
		}
		return l.Connect(ctx, port)
	}
}

// Join lets a Project's services reach the sandbox's container.
func (g *Group) Join(sandbox *link.Link) { g.sandbox.Store(sandbox) }
