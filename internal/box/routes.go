package box

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/paddock/paddock/internal/box/link"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/wire"
)

// routed reports whether the sandbox's guest stands in for any host.
func (c Config) routed() bool {
	return len(c.Policy.Allow) > 0 || len(c.Policy.Services) > 0 || c.Compose != nil
}

// route lets clients that know no proxy reach the services, the listed hosts and the registries.
// Where several have a port, a service gets it.
func (c *connection) route(ctx context.Context, l *link.Link, registries []string) error {
	routes := c.services.Routes()
	for _, entry := range slices.Concat(c.config.Policy.Allow, registries) {
		addListed(&routes, entry)
	}
	ctx, cancel := context.WithTimeout(ctx, replyGrace)
	defer cancel()
	reply, err := l.Ask(ctx, wire.Request{Routes: &routes})
	if reply.Text != "" {
		c.notices.tell("Some hosts can be reached only through the HTTP proxy, since the sandbox could not " +
			text.Line(reply.Text, 300) + ".")
	}
	return err
}

// addListed adds the routes for an entry of network.allow. They only lead to the proxy, which judges each connection.
func addListed(routes *wire.Routes, entry string) {
	host, ports := splitEntry(entry)
	address, err := netip.ParseAddr(host)
	isAddress := err == nil
	for _, port := range ports {
		switch {
		case isAddress:
			listed := wire.HostPort(address.Unmap().String(), port)
			route := wire.AddressRoute{Listen: listed, To: listed, Optional: !address.Unmap().IsLoopback()}
			// A listener at the unspecified address would take the port on all others.
			if !address.Unmap().IsUnspecified() {
				routes.Addresses = append(routes.Addresses, route)
			}
		case host == "localhost":
			routes.Addresses = append(routes.Addresses, wire.FromLocalhost(host, port)...)
		default:
			routes.Names = append(routes.Names, wire.NameRoute{Name: host, Port: port})
		}
	}
}

// splitEntry takes apart an entry of network.allow that is known to be valid.
func splitEntry(entry string) (host string, ports []int) {
	entry = strings.ToLower(strings.TrimSpace(entry))
	host, digits, err := net.SplitHostPort(entry)
	if err != nil {
		return strings.TrimSuffix(strings.Trim(entry, "[]"), "."), []int{80, 443}
	}
	port, _ := strconv.Atoi(digits)
	return strings.TrimSuffix(host, "."), []int{port}
}

// listedAddresses returns the IPv4 addresses in network.allow that a container does not have by itself.
func listedAddresses(allow []string) (addresses []string) {
	for _, entry := range allow {
		host, _ := splitEntry(entry)
		address, _ := netip.ParseAddr(host)
		address = address.Unmap()
		if address.Is4() && address.IsGlobalUnicast() && !slices.Contains(addresses, address.String()) {
			addresses = append(addresses, address.String())
		}
	}
	return addresses
}
