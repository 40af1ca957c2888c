package download

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/wire"
)

const (
	// maxAddress bounds what one request can say.
	maxAddress = 2000
	// A Go proxy asks whatever host a module's name starts with, so a name can reach a stranger. These bound how much.
	maxModuleName = 200
	maxModules    = 2000
)

// An area is all the addresses below one, which the sandbox may download from.
type area struct {
	// root has a path that ends in a slash.
	root     *url.URL
	registry Registry
	// home is the registry's own address. It differs from root for the files that a registry links to.
	home *url.URL
}

func (a area) isHome() bool { return a.root == a.home }

func areasOf(registry Registry) []area {
	home, err := url.Parse(strings.TrimSuffix(registry.URL, "/") + "/")
	if err != nil || home.Hostname() == "" || home.Scheme != "http" && home.Scheme != "https" {
		return nil
	}
	areas := []area{{root: home, registry: registry, home: home}}
	// Poetry reads the descriptions that lie beside a simple index.
	if registry.Kind == wire.PythonRegistry && path.Base(home.Path) == "simple" {
		areas = append(areas, area{root: home.JoinPath("../pypi/"), registry: registry, home: home})
	}
	return areas
}

func hostPort(address *url.URL) string {
	usual := "443"
	if address.Scheme == "http" {
		usual = "80"
	}
	return net.JoinHostPort(strings.ToLower(address.Hostname()), cmp.Or(address.Port(), usual))
}

func sameOrigin(a, b *url.URL) bool { return a.Scheme == b.Scheme && hostPort(a) == hostPort(b) }

// isPlain is false for a path that a server might take to lead upwards, in any of the spellings that servers accept.
func isPlain(address *url.URL) bool {
	isDots := func(name string) bool { return name != "" && strings.Trim(name, ". ") == "" }
	return !slices.ContainsFunc(strings.Split(address.Path, "/"), isDots) && !strings.ContainsAny(address.Path, `\;%`) &&
		!strings.Contains(address.Path, "//") && !strings.ContainsFunc(address.Path, text.Steers) && address.User == nil
}

// areaOf returns the narrowest area that holds an address. Of two that are the same, it prefers one with a known kind.
func (r *Route) areaOf(address *url.URL) (found area, isFound bool) {
	for _, a := range r.snapshot() {
		if !sameOrigin(a.root, address) || !strings.HasPrefix(address.Path, a.root.Path) || !isPlain(address) {
			continue
		}
		isBetter := !isFound || len(a.root.Path) > len(found.root.Path) ||
			len(a.root.Path) == len(found.root.Path) && found.registry.Kind == wire.OtherRegistry
		if isBetter {
			a.registry.Login = cmp.Or(a.registry.Login, sameRootLogin(found, a))
			found = a
			isFound = true
		}
	}
	return found, isFound
}

// sameRootLogin returns the login of an area that has the same root as another.
func sameRootLogin(of, other area) string {
	if of.root == nil || of.root.Path != other.root.Path {
		return ""
	}
	return of.registry.Login
}

// admit returns the area that lets the sandbox have an address, or a Refusal.
func (r *Route) admit(ctx context.Context, address *url.URL) (area, error) {
	if len(address.String()) > maxAddress || !isPlain(address) {
		return area{}, Refusal(text.Line(address.String(), 100) + " is not the address of a package")
	}
	owner, isFound := r.areaOf(address)
	if !isFound {
		r.learnLinksTo(ctx, address)
		owner, isFound = r.areaOf(address)
	}
	if !isFound {
		return area{}, r.notARegistry(address)
	}
	below := strings.TrimPrefix(address.Path, owner.root.Path)
	switch {
	case !owner.isHome():
	case owner.registry.Kind == wire.NPMRegistry && isNPMAccount(below):
		return area{}, Refusal("network.packages allows only downloads, and not " + text.Line(address.String(), 200))
	case owner.registry.Kind == wire.GoRegistry:
		return owner, r.admitModule(address, below)
	}
	return owner, nil
}

// isNPMAccount reports whether a path is for something other than packages, such as the list of the user's tokens.
func isNPMAccount(below string) bool {
	return strings.HasPrefix(below, "-/") && below != "-/npm/v1/keys" && !strings.HasPrefix(below, "-/npm/v1/attestations/")
}

func (r *Route) notARegistry(address *url.URL) Refusal {
	isThere := func(a area) bool { return sameOrigin(a.root, address) }
	if slices.ContainsFunc(r.snapshot(), isThere) {
		return Refusal(fmt.Sprintf("%s lies outside the package registries; if it is in one, add that to network.registries",
			text.Line(address.Scheme+"://"+address.Host+address.EscapedPath(), 200)))
	}
	return NotAllowed(address.Host)
}

// NotAllowed is the refusal of a host that is no registry.
func NotAllowed(host string) Refusal {
	host = text.Line(strings.TrimSuffix(strings.TrimSuffix(host, ":443"), ":80"), 253)
	return Refusal(fmt.Sprintf("the policy does not allow %s; add %[1]q to network.allow in .paddock.toml", host))
}

var goRequest = text.Pattern(`^(?:sumdb/[^/]+/(?:supported|latest|tile/[\w./]+|lookup/([^@]+)@[^/]+)|` +
	`([^@]+)/@(?:latest|v/[^/]+))$`)

// admitModule bounds the names that a Go proxy is asked for, and has each logged.
func (r *Route) admitModule(address *url.URL, below string) error {
	match := goRequest().FindStringSubmatch(below)
	if match == nil || address.RawQuery != "" || len(below) > 2*maxModuleName || len(match[1]+match[2]) > maxModuleName {
		return Refusal(text.Line(address.String(), 100) + " is not the address of a Go module")
	}
	name := match[1] + match[2]
	if name == "" {
		return nil
	}
	r.mu.Lock()
	hasRoom := r.modules[name] || len(r.modules) < maxModules
	if hasRoom {
		r.modules[name] = true
	}
	r.mu.Unlock()
	if !hasRoom {
		return Refusal(fmt.Sprintf("a sandbox may ask for %d Go modules, and this one has", maxModules))
	}
	r.tell(address.Host+"/"+name, "")
	return nil
}
