package box

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/paddock/paddock/internal/box/boundary"
	"github.com/paddock/paddock/internal/box/egress"
	"github.com/paddock/paddock/internal/engine"
	. "github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/policy"
)

// An outside stands in for the network beyond the proxy. Every address leads to one server of the test, which repeats a line.
type outside struct {
	mu                        sync.Mutex
	lookUps, dials, decisions []string
}

func (o *outside) note(list *[]string, entry string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	*list = append(*list, entry)
}

// take returns a list on one line, and empties it.
func (o *outside) take(list *[]string) string {
	o.mu.Lock()
	defer o.mu.Unlock()
	all := strings.Join(*list, " ")
	*list = nil
	return all
}

func (o *outside) allowing(t *testing.T, entries ...string) option {
	server := Listener(t, "127.0.0.1:0")
	Serve(server, func(conn net.Conn) {
		line, _ := bufio.NewReader(conn).ReadString('\n')
		_, _ = io.WriteString(conn, "got "+line)
	})
	return func(c *Config) {
		c.Policy.Allow = entries
		c.Network = func(host, refusal string) { o.note(&o.decisions, fmt.Sprint(host, "=", refusal == "")) }
		c.adjustProxy = func(p *egress.Proxy) {
			p.Resolve = func(_ context.Context, host string) ([]netip.Addr, error) {
				o.note(&o.lookUps, host)
				if host == "localhost" || strings.HasPrefix(host, "inner.") {
					return []netip.Addr{netip.MustParseAddr("127.0.0.1")}, nil
				}
				return []netip.Addr{netip.MustParseAddr("203.0.113.7")}, nil
			}
			p.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
				o.note(&o.dials, address)
				return new(net.Dialer).DialContext(ctx, network, server.Addr().String())
			}
		}
	}
}

// say is a shell function that sends its host's name to a host and port, with no proxy, and prints the answer.
const say = "say() ( exec 3<>/dev/tcp/$1/$2 && echo $1 >&3 && cat <&3 )\n"

func TestPlainTCPReachesOnlyWhatIsListed(t *testing.T) {
	t.Parallel()
	var o outside
	b := open(t, Dir(t, nil), o.allowing(t, "Git.Example.com.:22", "web.example.com", "*.example.org:8443", "localhost:3000", "127.0.0.9:25"))

	// A port stays free for the sandbox's own servers until its name is looked up.
	b.ok("python3 -c 'import socket; socket.create_server((\"\", 8443))'")
	Equal(t, b.ok(say+"say GIT.example.com 22; say web.example.com 443; say a.b.example.org 8443; say localhost 3000; say 127.0.0.9 25"),
		"got GIT.example.com\ngot web.example.com\ngot a.b.example.org\ngot localhost\ngot 127.0.0.9\n")
	Equal(t, o.take(&o.decisions), "git.example.com:22=true web.example.com=true a.b.example.org:8443=true localhost:3000=true 127.0.0.9:25=true")
	Equal(t, o.take(&o.dials), "203.0.113.7:22 203.0.113.7:443 203.0.113.7:8443 127.0.0.1:3000 127.0.0.9:25")
	Equal(t, o.take(&o.lookUps), "git.example.com web.example.com a.b.example.org localhost")
	Equal(t, b.told(), "")

	// No look-up reaches the host, not even that of a listed name.
	b.ok("getent hosts only-looked-up.example.org")
	closed := b.sh(say + "say other.example.com 22; say example.org 8443; say aexample.org 8443; say git.example.com 443; say localhost 3001")
	Equal(t, strings.Count(closed, "Name or service not known"), 3)
	Contains(t, closed, "git.example.com/443: Connection refused", "localhost/3001: ")
	Lacks(t, closed, "got ")
	Equal(t, o.take(&o.lookUps)+o.take(&o.decisions), "")

	// The host still judges where a listed name leads.
	Contains(t, b.sh(say+"say inner.example.org 8443"), "not a public address")
	Equal(t, o.take(&o.decisions)+o.take(&o.dials), "inner.example.org:8443=false")
}

func TestGitClonesOverItsOwnProtocol(t *testing.T) {
	t.Parallel()
	served := Repo(t, Files{"big": strings.Repeat("0123456789", 1<<20)})
	server := Listener(t, "127.0.0.1:0")
	Serve(server, func(conn net.Conn) {
		socket, _ := conn.(*net.TCPConn).File()
		defer socket.Close()
		daemon := exec.CommandContext(t.Context(), "git", "daemon", "--inetd", "--export-all", "--base-path="+served)
		daemon.Stdin, daemon.Stdout = socket, socket
		_ = daemon.Run() // the clone shows how it went
	})
	listed := strings.Replace(server.Addr().String(), "127.0.0.1", "localhost", 1)
	b := open(t, Dir(t, nil), func(c *Config) { c.Policy.Allow = []string{listed} })
	Equal(t, b.ok("git clone -q git://"+listed+"/.git ~/clone; wc -c < ~/clone/big"), "10485760\n")
}

func TestPlainTCPReachesAListedAddress(t *testing.T) {
	if testCluster() != nil {
		t.Skip("a pod cannot be given an address")
	}
	t.Parallel()
	var o outside
	b := open(t, Dir(t, nil), o.allowing(t, "203.0.113.7:5432"))
	Equal(t, b.ok(say+"say 203.0.113.7 5432"), "got 203.0.113.7\n")
	Contains(t, b.sh(say+"say 203.0.113.8 5432; say 203.0.113.7 5433; grep CapBnd /proc/self/status"), "unreachable", "refused", "0000000000000000")
	Equal(t, o.take(&o.decisions), "203.0.113.7:5432=true")
}

// TestBoundary has these checks, and their controls, for a sandbox that lists nothing, and so has no resolver.
func TestBoundaryBesideListedHosts(t *testing.T) {
	t.Parallel()
	neighbours := func(s *boundary.Scene, _ boundary.Protection) option {
		return func(c *Config) { c.Policy.Allow = []string{s.Listed, "*." + boundary.UnlistedName} }
	}
	breached := attempts(t, policy.ReadOnly, "", boundary.Allowlist, neighbours)
	Equal(t, len(breached), 5)
	for name, gotThrough := range breached {
		if gotThrough {
			t.Errorf("%s: got through", name)
		}
	}
}

// The JVM and ssh take the home directory from there. Where the tests run as root, the image has the account already.
func TestAccountHasTheSandboxsHome(t *testing.T) {
	t.Parallel()
	Equal(t, open(t, Dir(t, nil)).ok(`getent passwd "$(id -u)" | cut -d: -f6`), "/.paddock/home\n")
}

func TestOnlyASandboxWithRoutesPaysForThem(t *testing.T) {
	t.Parallel()
	var specs []engine.Spec
	b := open(t, Dir(t, nil), func(c *Config) { c.adjust = func(spec *engine.Spec) { specs = append(specs, *spec) } })
	Equal(t, b.ok("grep -c :0035 /proc/net/udp || true"), "0\n")
	Equal(t, len(specs) > 0 && !slices.ContainsFunc(specs, func(spec engine.Spec) bool { return spec.Routed }), true)
}
