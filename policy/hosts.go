package policy

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
	"strings"
)

// A host name's last label starts with a letter, so that no spelling of an address can pass for a name.
var hostName = regexp.MustCompile(`^([a-z0-9_][a-z0-9_-]*\.)*[a-z][a-z0-9-]*$`)

// A hostRule is one entry of network.allow.
type hostRule struct {
	name     string // canonical
	wildcard bool
	port     int // 0 is 80 and 443
}

func (r hostRule) matches(host string, port int) bool {
	named := host == r.name
	if r.wildcard {
		named = strings.HasSuffix(host, "."+r.name)
	}
	if r.port == 0 {
		return named && (port == 80 || port == 443)
	}
	return named && port == r.port
}

// canonicalHost returns the one spelling of a name or an address, or "" if it is neither.
func canonicalHost(host string) string {
	if address, err := netip.ParseAddr(host); err == nil && address.Zone() == "" {
		return address.Unmap().String()
	}
	if strings.ContainsFunc(host, func(r rune) bool { return r > '~' }) {
		return ""
	}
	host = strings.ToLower(strings.TrimSuffix(host, "."))
	if len(host) > 253 || !hostName.MatchString(host) {
		return ""
	}
	return host
}

func parseHostRule(entry string) (hostRule, error) {
	host, port, validPort := splitPort(strings.TrimSpace(entry))
	host, wildcard := strings.CutPrefix(host, "*.")
	name := canonicalHost(host)
	// A wildcard stands only in front of a name with two labels or more.
	validWildcard := !wildcard || hostName.MatchString(name) && strings.Contains(name, ".")
	if name == "" || !validPort || !validWildcard {
		return hostRule{}, fmt.Errorf(`has %q, which is not a host; `+
			`write "example.com", "*.example.com" or "example.com:8443", in ASCII, with no scheme or path`, entry)
	}
	return hostRule{name: name, wildcard: wildcard, port: port}, nil
}

// splitPort returns port 0 for an entry that has none. A port is valid only in its one plain spelling.
func splitPort(entry string) (host string, port int, valid bool) {
	if host, digits, err := net.SplitHostPort(entry); err == nil {
		number, _ := strconv.ParseUint(digits, 10, 16)
		port = int(number)
		return host, port, port != 0 && strconv.Itoa(port) == digits
	}
	if address, bracketed := strings.CutPrefix(entry, "["); bracketed {
		return strings.TrimSuffix(address, "]"), 0, true
	}
	return entry, 0, true
}

func checkHost(entry string) error {
	_, err := parseHostRule(entry)
	return err
}

// checkRegistry does not repeat a wrong entry, which may hold a login.
func checkRegistry(entry string) error {
	address, err := url.Parse(entry)
	isWeb := err == nil && (address.Scheme == "http" || address.Scheme == "https") && canonicalHost(address.Hostname()) != ""
	if !isWeb || address.User != nil || address.RawQuery != "" || address.Fragment != "" {
		return errors.New(`has an entry that is not the address of a registry; ` +
			`write one such as "https://packages.example.com/npm/", with no login and no query`)
	}
	return nil
}

// Allows reports whether Allow lists a host name or an address at that port.
// An entry with no port stands for 80 and 443, and "*.example.com" not for example.com itself.
func (p Policy) Allows(host string, port int) bool {
	host = canonicalHost(host)
	for _, entry := range p.Allow {
		if rule, err := parseHostRule(entry); err == nil && rule.matches(host, port) {
			return true
		}
	}
	return false
}
