package box

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/paddock/paddock/internal/box/egress"
	"github.com/paddock/paddock/internal/box/workspace"
	"github.com/paddock/paddock/internal/config"
	. "github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/policy"
)

// withPolicy takes the project's own policy, as trusted, in the mode that is set already.
func withPolicy(t testing.TB) option {
	return func(c *Config) {
		mode := c.Policy.Mode
		c.Policy = Must(policy.Load(c.Dir, policy.Options{Trusted: func([]policy.Widening) bool { return true }}))(t)
		withMode(mode)(c)
	}
}

// everyMode runs a test in each mode, and in staged with each staging.
func everyMode(t *testing.T, test func(t *testing.T, mode option)) {
	t.Parallel()
	t.Run("read-only", func(t *testing.T) { test(t, withMode(policy.ReadOnly)) })
	t.Run("read-write", func(t *testing.T) { test(t, withMode(policy.ReadWrite)) })
	for _, kind := range stagings() {
		t.Run("staged "+kind, func(t *testing.T) {
			test(t, func(c *Config) {
				withMode(policy.Staged)(c)
				withKind(kind)(c)
			})
		})
	}
}

func TestPolicyHidesMountsAndSetsVariables(t *testing.T) {
	everyMode(t, func(t *testing.T, mode option) {
		data := Dir(t, Files{"set": "rows\n", ".env": canary})
		root := Repo(t, Files{"top.txt": "top\n", "private.sql": canary, "app/a/Secrets/x": canary, "app/b/secrets/x": "open\n",
			policy.FileName: "hide = ['*.sql', 'app/a/secrets/']\nunhide = ['.env.ci']\nmount_repository = true\nenv.GREETING = 'a \"b\" $c'\nenv.SHELL = '/bin/dash'\n" +
				"[[mounts]]\nsource = '" + data + "'\ntarget = '/fixtures'"})
		Put(t, root, Files{"app/.env.ci": "shared\n"})
		Host(t, root, "git", "remote", "add", "origin", "https://me:"+canary+"@example.com/x.git")
		Host(t, root, "git", "config", "http.extraheader", "AUTHORIZATION: basic "+canary)

		b := open(t, root+"/app", mode, withPolicy(t))
		Equal(t, b.ok(`cat ../top.txt b/secrets/x .env.ci /fixtures/set; echo "$GREETING"; git remote get-url origin`), "top\nopen\nshared\nrows\na \"b\" $c\nhttps://example.com/x.git\n")
		Equal(t, b.ok("printenv SHELL"), "/bin/dash\n")
		Lacks(t, b.sh("mv a moved; grep -r canary- .. /fixtures"), canary)
		Equal(t, strings.Count(b.sh("touch ../x /fixtures/x"), "Read-only file system"), 2)
		Contains(t, b.Describe(), "/fixtures")

		if whole := open(t, root, mode, withPolicy(t)); whole.config.Policy.Mode == policy.Staged {
			Equal(t, whole.ok("git status --short --untracked-files=no; git remote get-url origin"), "https://example.com/x.git\n")
		}
		for want, change := range map[string]func(*Config){
			"the policy hides all of": func(c *Config) { c.Dir = root + "/app/a/Secrets" },
			"home directory":          func(c *Config) { c.Policy.Mounts = []policy.Mount{{Source: os.Getenv("HOME"), Target: "/home/me"}} },
			"overlaps":                func(c *Config) { c.Policy.Mounts = []policy.Mount{{Source: data, Target: root + "/app/data"}} },
		} {
			config := b.config
			change(&config)
			_, err := Open(t.Context(), testHost, config)
			Fails(t, err, want)
		}
	})
}

// online lets a sandbox reach site.example.com, which is the given server of the test.
func online(server *httptest.Server) option {
	return func(c *Config) {
		c.Policy.Allow = []string{"site.example.com"}
		c.adjustProxy = func(p *egress.Proxy) {
			p.Resolve = func(context.Context, string) ([]netip.Addr, error) {
				return []netip.Addr{netip.MustParseAddr("203.0.113.7")}, nil
			}
			p.Dial = func(ctx context.Context, network, _ string) (net.Conn, error) {
				return new(net.Dialer).DialContext(ctx, network, server.Listener.Addr().String())
			}
		}
	}
}

func TestNetworkByAllowlist(t *testing.T) {
	t.Parallel()
	served := Repo(t, Files{"page.html": "<title>Docs</title><script>hidden()</script><p>One &amp; <b>two</b></p>", "big": strings.Repeat("0123456789", 2<<20)})
	Host(t, served, "git", "update-server-info")
	server := httptest.NewServer(http.FileServer(http.Dir(served)))
	defer server.Close()
	decisions := make(chan string, 100)
	b := open(t, Dir(t, nil), online(server), func(c *Config) {
		c.Network = func(host, refusal string) { decisions <- fmt.Sprint(host, refusal == "") }
	})

	Equal(t, Must(b.Fetch(t.Context(), "http://site.example.com/page.html"))(t), "Docs\nOne & two")
	Contains(t, b.sh("curl -sS https://other.example.com"), "403", `add "other.example.com" to network.allow`)
	Equal(t, <-decisions+" "+<-decisions, "site.example.comtrue other.example.comfalse")
	Contains(t, b.told(), "other.example.com")
	Equal(t, b.ok("curl -s http://site.example.com/big | wc -c; curl -sp http://site.example.com/big | wc -c"), "20971520\n20971520\n")
	Equal(t, b.ok("git clone -q http://site.example.com/.git ~/clone; ls ~/clone"), "big\npage.html\n")
	for _, address := range []string{"http://other.example.com", "https://other.example.com", server.URL} {
		_, err := b.Fetch(t.Context(), address)
		Fails(t, err, "network.allow")
	}
	_, err := b.Fetch(t.Context(), "file:///etc/passwd")
	Fails(t, err, "http://")
	Contains(t, b.Describe(), "site.example.com")
}

func TestCommandTimeoutIsALimit(t *testing.T) {
	t.Parallel()
	b := open(t, Dir(t, nil), withLimits(func(l *policy.Limits) { l.CommandTimeout = time.Second }))
	report, _, err := b.Shell(t.Context(), "sleep 60", time.Hour)
	Check(t, err)
	Contains(t, report, "timed out after 1s, the policy's limits.command_timeout")
}

func TestCachesAreWarmAndPrivate(t *testing.T) {
	everyMode(t, func(t *testing.T, mode option) {
		dir := Dir(t, Files{"source": "built\n", policy.FileName: `verify = "cp source /cache/compiled; touch litter"
			image = {setup = ["mkdir /cache; echo downloaded > /cache/module"], caches = ["/cache"]}`})
		first, want := open(t, dir, mode, withPolicy(t)), "built\ndownloaded\n"
		if Must(first.Workspace(t.Context()))(t).Kind == workspace.CopyKind {
			want = "downloaded\n"
		}
		Equal(t, first.ok("cat /cache/*; rm /cache/*; echo poison > /cache/module"), want)
		Equal(t, open(t, dir, mode, withPolicy(t)).ok("cat /cache/*; test ! -e litter"), want)
	})
}

func TestNamingAProtectedDirectoryLiftsNothing(t *testing.T) {
	t.Parallel()
	dir := Repo(t, Files{".github/workflows/ci.yml": ""})
	Host(t, dir, "git", "remote", "add", "origin", "https://me:"+canary+"@example.com/x.git")
	Host(t, dir, "git", "worktree", "add", ".claude/worktrees/w")
	for _, below := range []string{"/.git", "/.git/hooks", "/.github", "/.claude"} {
		config := Config{Sandbox: config.Sandbox{Dir: dir + below, Policy: policy.Default()}}
		config.Policy.Mode = policy.Staged
		_, err := Open(t.Context(), testHost, config)
		Fails(t, err, "protected path")
	}
	Lacks(t, open(t, dir+"/.git").ok("cat config"), canary)
	open(t, dir+"/.claude/worktrees/w", withMode(policy.Staged)).ok("touch f; git status")
}
