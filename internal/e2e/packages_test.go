package e2e

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/paddock/paddock/internal/store"
	. "github.com/paddock/paddock/internal/testenv"
)

const registryPassword = "invented-7be2c41f9a"

// A shop is a project with one dependency, and the private registry that has it. Version 1 is in the image.
// Version 2 does the same, version 3 breaks the project's test, and there is no other.
type shop struct {
	*user
	dir, address, authority string
	downloads               atomic.Int32
	isDown                  atomic.Bool
}

func newShop(t *testing.T, policyLines ...string) *shop {
	s := &shop{user: newUser(t, obedient)}
	server, certificate := newAuthority(t, http.HandlerFunc(s.serveRegistry))
	s.address = server.URL + "/packages/"
	s.authority = Dir(t, Files{"ca.pem": certificate}) + "/ca.pem"
	netrc := Dir(t, Files{"netrc": "machine 127.0.0.1 login me password " + registryPassword + "\n"}) + "/netrc"
	s.with("SSL_CERT_FILE="+s.authority, "NETRC="+netrc)
	lines := strings.NewReplacer(
		"INSTALL", fmt.Sprintf(`install = 'curl -fsS -o /cache/words.py "%s$(tr -d "\n" <requirements.txt)"'`, s.address),
		"PACKAGES", fmt.Sprintf("network.packages = true\nnetwork.registries = [%q]", s.address),
	).Replace(strings.Join(policyLines, "\n"))
	s.dir = Repo(t, Files{
		"requirements.txt": "words==1\n", "unique": rand.Text(), ".gitignore": "__pycache__\n",
		"test_words.py": "import unittest, words\nclass T(unittest.TestCase):\n    def test_it(self):\n        self.assertEqual(words.greet(), 'hi')\n",
		".paddock.toml": lines + `
			verify = "python3 -m unittest"
			env = { PYTHONPATH = "/cache", PYTHONDONTWRITEBYTECODE = "1" }
			[image]
			inputs = ["requirements.txt", "unique"]
			caches = ["/cache"]
			setup = ["mkdir -p /cache && echo 'greet = lambda: \"hi\"' >/cache/words.py && cp requirements.txt /built-from"]`,
	})
	s.ok("policy", "trust", "--yes", "--cd", s.dir)
	return s
}

func (s *shop) serveRegistry(w http.ResponseWriter, r *http.Request) {
	content := map[string]string{"words==1": "greet = lambda: 'hi'", "words==2": "greet = lambda: 'hi' # two", "words==3": "hello = 3"}
	_, password, _ := r.BasicAuth()
	switch found := content[strings.TrimPrefix(r.URL.Path, "/packages/")]; {
	case s.isDown.Load():
		http.Error(w, "down", http.StatusServiceUnavailable)
	case password != registryPassword:
		http.Error(w, "log in", http.StatusUnauthorized)
	case found == "":
		http.NotFound(w, r)
	default:
		s.downloads.Add(1)
		fmt.Fprintln(w, found)
	}
}

func (s *shop) delegate(work string, more ...string) verified {
	s.t.Helper()
	ran := s.run(append([]string{"run", "--json", "--cd", s.dir, "--mode", "staged", work}, more...)...)
	return decode[verified](s.t, ran.stdout)
}

func (s *shop) wants(got verified, verdict store.Verdict, words ...string) {
	s.t.Helper()
	said := fmt.Sprintf("%s: %s | %s | %s", got.Verify.Verdict, got.Verify.Summary, got.Verify.Reason, got.Verify.Output)
	Contains(s.t, said, append(words, string(verdict)+": ")...)
}

func TestCheckInstallsFromTheChangedManifest(t *testing.T) {
	t.Parallel()
	s := newShop(t, "INSTALL", "PACKAGES")
	good := s.delegate("echo words==2 >requirements.txt")
	s.wants(good, store.Passed, "with the packages installed anew")
	Contains(t, good.Changes.Summary, "moved words from 1 to 2 (requirements.txt)")

	s.wants(s.delegate("echo words==3 >requirements.txt", "--repairs=0"), store.Failing, "breaks")
	s.wants(s.delegate("echo words==99 >requirements.txt", "--repairs=0"), store.Failing, "cannot be installed", "404")

	// What a delegate installs is its own. The check goes by the manifest.
	before := s.downloads.Load()
	private := s.delegate("curl -fsS -o /cache/words.py " + s.address + "words==3 && cat /cache/words.py && echo '#' >>test_words.py")
	Contains(t, private.FinalMessage, "hello = 3")
	s.wants(private, store.Passed)
	Equal(t, s.downloads.Load(), before+1)

	// A follow-up's container has what the session's manifest names.
	again := s.run("run", "--session", good.SessionID, "cat /cache/words.py")
	Contains(t, again.stdout, "# two")

	s.isDown.Store(true)
	down := s.delegate("echo words==2 >requirements.txt")
	s.wants(down, store.NotRun, "answered 503")
	Equal(t, down.Verify.Repairs, 0)
}

func TestCheckThatCannotInstallSaysSo(t *testing.T) {
	t.Parallel()
	for reason, lines := range map[string]string{"no command to install them": "PACKAGES", "set packages = true": "INSTALL"} {
		s := newShop(t, lines)
		got := s.delegate("echo words==99 >requirements.txt")
		s.wants(got, store.NotRun, reason)
		Equal(t, got.Verify.Repairs, 0)
		Equal(t, s.downloads.Load(), 0)

		// After the apply a question is answered, and nothing passes on the old packages.
		s.ok("apply", got.SessionID)
		Contains(t, s.ok("run", "--cd", s.dir, "cat /built-from"), "words==1", "packages may be out of date")
		s.wants(s.delegate("echo '#' >>test_words.py"), store.NotRun, reason)
	}
	s := newShop(t, "INSTALL", "PACKAGES")
	s.wants(s.delegate("echo other >unique"), store.NotRun, "the image is built from unique")
}

func TestAppliedDependencyNeedsNoBuildAndNoTrust(t *testing.T) {
	t.Parallel()
	s := newShop(t, "INSTALL", "PACKAGES")
	s.ok("apply", s.delegate("echo words==2 >requirements.txt").SessionID)
	const look = "cat /built-from /cache/words.py"
	Contains(t, s.ok("run", "--cd", s.dir, look), "words==1", "# two")

	// That was installed once, for all later sandboxes.
	s.isDown.Store(true)
	s.wants(s.delegate("echo '#' >>test_words.py"), store.Passed)
	s.ok("verify", "--cd", s.dir)
	s.isDown.Store(false)

	// Trust reaches a worktree, and the delegate's work there is known as that.
	worktree := Dir(t, nil) + "/worktree"
	Host(t, s.dir, "git", "-c", "user.name=a", "-c", "user.email=a@example.com", "commit", "-qam", "upgrade")
	Host(t, s.dir, "git", "worktree", "add", "-q", worktree)
	Contains(t, s.ok("run", "--cd", worktree, look), "words==1", "# two")

	Contains(t, s.run("policy", "trust", "--yes", "--cd", s.dir).stderr, "A delegate changed", "requirements.txt")
	Contains(t, s.ok("run", "--cd", s.dir, look), "words==2")
}

// A package manager leaves alone a package that is there already, with whatever an earlier patch did to it.
func TestChangedPatchIsAppliedToNewPackages(t *testing.T) {
	t.Parallel()
	u := newUser(t, obedient)
	const install = "[ -e node_modules/dep ] || { echo plain; cat patches/* || true; } >node_modules/dep"
	dir := u.trusted(Repo(t, Files{"patches/dep": "patched\n", ".npmrc": "", ".gitignore": "node_modules\n"}), `
		verify = "cat patches/* .npmrc; grep patched node_modules/dep"
		install = "`+install+`"
		image = { inputs = ["patches/*", ".npmrc"], caches = ["node_modules"], setup = ["mkdir node_modules; `+install+`"] }`)
	ran := u.run("run", "--json", "--cd", dir, "--mode", "staged", "--repairs=0", "echo other >patches/dep; rm .npmrc")
	got := decode[verified](t, ran.stdout)
	Equal(t, got.Verify.Verdict, store.Failing)

	// That holds after the apply too, although an input is gone.
	u.ok("apply", got.SessionID)
	Equal(t, u.ok("exec", "--cd", dir, "--", "cat", "node_modules/dep"), "plain\nother\n")
}

func TestRouteToRegistriesHasItsBounds(t *testing.T) {
	t.Parallel()
	s := newShop(t, "INSTALL", "PACKAGES")
	fetch := "curl -sS -m 20 " + s.address + "words==2"
	Contains(t, s.delegate(fetch).FinalMessage, "# two")
	Contains(t, s.delegate(fetch+" --data-binary @requirements.txt").FinalMessage, "allows only downloads")
	Lacks(t, s.ok("run", "--cd", s.dir, fetch), "# two")

	// The search is spelled so that it does not find itself.
	search := fmt.Sprintf("grep -rlsE '%s[%c]|bWU6[a]W52' /proc/[0-9]*/environ $HOME /tmp /cache /etc; echo searched",
		registryPassword[:len(registryPassword)-1], registryPassword[len(registryPassword)-1])
	Equal(t, strings.TrimSpace(s.delegate(fetch+" >/dev/null; "+search).FinalMessage), "searched")

	// The tests run offline, also right after an install.
	got := s.delegate("echo words==2 >requirements.txt", "--repairs=0", "--verify", "! "+fetch+" -f --cacert $HOME/.paddock-roots.pem")
	s.wants(got, store.Passed)

	Contains(t, s.ok("doctor", "--boundary", "--cd", s.dir), "PUT to a registry")
}

// allowing is a user whose delegate can ask a server that the policy does not list.
func allowing(t *testing.T) (u *user, dir, address string) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "reached") }))
	t.Cleanup(server.Close)
	return newUser(t, obedient), Dir(t, nil), server.Listener.Addr().String()
}

func fetchOf(address string) string { return "curl -sS -m 20 --noproxy '' http://" + address }

func TestPersonAllowsAHostForOneRunningSession(t *testing.T) {
	t.Parallel()
	u, dir, address := allowing(t)
	h := u.serve()
	const id = "waiting"
	h.call("spawn", args{"id": id, "cwd": dir, "prompt": "until " + fetchOf(address) + " | grep reached; do sleep 0.2; done"})
	Eventually(t, patience, "a refusal", func() bool { return strings.Contains(u.run("logs", id).stdout, "does not allow") })

	Contains(t, u.run("allow", id, address).stderr, "only a person may")
	Contains(t, u.run("allow", id, "http://"+address).stderr, "is not a host")
	u.inTerminal("allow", id, address).types("n\r", "nothing was allowed")
	h.fail("allow_host", args{"sessionId": id, "host": address}, "cannot ask them", "paddock allow")
	Lacks(t, u.ok("logs", id), "reached\n")

	u.inTerminal("allow", id, address).types("y\r", "Allowed")
	Contains(t, h.call("wait", args{"sessionIds": []string{id}}), "reached")
	Contains(t, u.ok("run", "--session", id, fetchOf(address)), "reached")
	Lacks(t, u.ok("run", "--cd", dir, fetchOf(address)), "reached")
}

func TestHostAsksThePersonToAllowAHost(t *testing.T) {
	t.Parallel()
	for _, protocol := range []string{"2025-11-25", "2026-07-28"} {
		u, dir, address := allowing(t)
		id := decode[verified](t, u.ok("run", "--json", "--cd", dir, "true")).SessionID
		person := &scriptedPerson{}
		u.person = person
		h := u.serveAs(protocol)
		asked := args{"sessionId": id, "host": address}
		for _, answer := range []string{`{"action": "decline"}`, `{"action": "accept", "content": {}}`} {
			person.answer = answer
			h.fail("allow_host", asked, "the user did not allow")
		}
		Contains(t, person.question, address, dir)
		Lacks(t, u.ok("run", "--session", id, fetchOf(address)), "reached")

		person.answer = `{"action": "accept", "content": {"allow": true}}`
		Contains(t, h.call("allow_host", asked), "has allowed")
		Contains(t, u.ok("run", "--session", id, fetchOf(address)), "reached")
	}
}
