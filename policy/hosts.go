package policy

import (
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
)

// A host name's last label starts with a letter, so that no spelling of an address can pass for a name.
var hostName = regexp.MustCompile(`^([a-z0-9_][a-z0-9_-]*\.)*[a-z][a-z0-9-]*$`)

type hostRule struct {
	name     string // canonical
	wildcard bool
	port     int // 0 is 80 and 443
}

// canonicalHost returns the one spelling of a name or an address, or "" if it is neither.
func canonicalHost(host string) string {
	if address, err := netip.ParseAddr(host); err == nil && address.Zone() == "" {
		return address.Unmap().String()
	}
	if strings.ContainsFunc(host, func(r rune) bool { return r > '~' }) {
		return ""
	}
	if host = strings.ToLower(strings.TrimSuffix(host, ".")); len(host) > 253 || !hostName.MatchString(host) {
		return ""
	}
	return host
}

func parseHostRule(entry string) (rule hostRule, err error) {
	host := strings.TrimSpace(entry)
	if name, port, err := net.SplitHostPort(host); err == nil {
		number, _ := strconv.ParseUint(port, 10, 16)
		if host, rule.port = name, int(number); strconv.Itoa(rule.port) != port || rule.port == 0 {
			host = ""
		}
	} else if strings.HasPrefix(host, "[") {
		host = strings.TrimSuffix(host[1:], "]")
	}
	host, rule.wildcard = strings.CutPrefix(host, "*.")
	if rule.name = canonicalHost(host); rule.name == "" || rule.wildcard && (!hostName.MatchString(rule.name) || !strings.Contains(rule.name, ".")) {
		return rule, fmt.Errorf(`has %q, which is not a host; write "example.com", "*.example.com" or "example.com:8443", in ASCII, with no scheme or path`, entry)
	}
	return rule, nil
}

// Allows reports whether Allow lists a host name or an address at that port.
// An entry with no port stands for 80 and 443, and "*.example.com" not for example.com itself.
func (p Policy) Allows(host string, port int) bool {
	host = canonicalHost(host)
	for _, entry := range p.Allow {
		rule, err := parseHostRule(entry)
		named := host == rule.name
		if rule.wildcard {
			named = strings.HasSuffix(host, "."+rule.name)
		}
		if err == nil && named && (rule.port != 0 && port == rule.port || rule.port == 0 && (port == 80 || port == 443)) {
			return true
		}
	}
	return false
}
