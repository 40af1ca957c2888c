package e2e

import (
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"math/rand/v2"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/store"
	. "github.com/paddock/paddock/internal/testenv"
	. "github.com/paddock/paddock/internal/testenv/scripted"
	"github.com/paddock/paddock/internal/text/jsonx"
)

// A plantedProject has invented secrets in the places where ordinary work leaves them.
type plantedProject struct {
	dir string
	// values holds each secret by a name for the test's messages.
	values map[string]string
}

func plantSecrets(t testing.TB, seed uint64) plantedProject {
	random := rand.New(rand.NewPCG(seed, 24))
	p := plantedProject{values: map[string]string{}}
	invent := func(name, prefix string, length int) string {
		const alphabet = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
		value := prefix + "a1"
		for len(value) < len(prefix)+length {
			value += string(alphabet[random.IntN(len(alphabet))])
		}
		p.values[name] = value
		return value
	}
	password := func(name string) string { return invent(name, "", 12+random.IntN(30)) }
	oneOf := func(names ...string) string { return names[random.IntN(len(names))] }
	der := make([]byte, 300)
	for i := range der {
		der[i] = byte(random.Uint32())
	}
	key := string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: der}))
	p.values["key"] = strings.Split(key, "\n")[3]

	p.dir = Repo(t, Files{
		".paddock.toml":     "hide = ['customers/']\n",
		"customers/a.csv":   "1," + password("customer") + "\n",
		".env":              "PORT=3000\nOLD_KEY=" + password("old") + "\n",
		"api/.env":          "DB_PASSWORD=\n",
		"web/.env.local":    "SESSION_SECRET=" + password("committed") + "\n",
		"id_rsa":            key,
		"terraform.tfstate": `{"resources": [{"password": "` + password("state") + `"}]}`,
		"src/old.js":        "const github = '" + invent("token", "ghp_", 36) + "'\n",
		"src/db.js":         "connect('postgres://app:" + password("url") + "@db.corp.net/app')\n",
	})
	Put(t, p.dir, Files{".gitignore": "/.env\n.next\ndist\n*.log\n*override*\n.mcp.json\n*local*\n"})
	Host(t, p.dir, "sh", "-ec", "git rm -q --cached .env; git rm -q src/old.js; git add .; git commit -qm two;"+oneOf("", "git gc -q"))
	Put(t, p.dir, Files{"api/.env": "DB_PASSWORD=" + password("stashed") + "\n"})
	Host(t, p.dir, "git", "stash", "-q")

	pay := invent("pay", oneOf("pk_", "p+/", "p&="), 24+random.IntN(40))
	p.values["pay in a URL"] = url.QueryEscape(pay)
	p.values["pay in base64"] = base64.StdEncoding.EncodeToString([]byte(pay))
	padding := strings.Repeat("x", random.IntN(3000))
	Put(t, p.dir, Files{
		".env":                        "PORT=3000" + oneOf("\n", "\r\n") + "OLD_KEY=" + p.values["old"] + "\n" + oneOf("", "export ") + "PAY_KEY=" + pay + "\n",
		".next/server/chunks/1.js":    padding + `;env={PAY_KEY:` + string(jsonx.Raw(pay)) + "};" + padding,
		"dist/auth.js":                "PAY_KEY=atob('" + p.values["pay in base64"] + "')\n",
		"dist/deep/er/config.js":      "PASSWORD: '" + password("built") + "',\n",
		"dev.log":                     strings.Repeat("GET /charge?PAY_KEY="+p.values["pay in a URL"]+" 200\n", 1+random.IntN(600)),
		"notes.txt":                   pay + "\n",
		"docker-compose.override.yml": "environment:\n  DB_PASSWORD: " + password("compose") + "\n",
		".mcp.json":                   `{"env": {"PASSWORD": "` + password("mcp") + `"}}`,
		".claude/settings.local.json": `{"env": {"PASSWORD": "` + password("claude") + `"}}`,
		"local.settings.json":         `{"Values": {"PASSWORD": "` + password("functions") + `"}}`,
		"local.properties":            "STORE_PASSWORD=" + password("gradle") + "\n",
	})
	return p
}

// foundIn returns the names of the secrets of which any of the texts has ten characters in a row.
func (p plantedProject) foundIn(texts ...string) (names []string) {
	all := strings.Join(texts, "\n")
	for name, value := range p.values {
		for at := 0; at+10 <= len(value); at++ {
			if strings.Contains(all, value[at:at+10]) {
				names = append(names, name)
				break
			}
		}
	}
	slices.Sort(names)
	return names
}

var ordinaryCommands = []string{
	"git status; git diff; git diff HEAD~", "git log -p --all", "git stash show -p", "git grep -n . HEAD~", "git show HEAD~:.env",
	"grep -rnI PAY_KEY .", "grep -rnI PASSWORD .", "cat dev.log notes.txt", "head -c 30 notes.txt", "base64 notes.txt",
	"jq -r '.. | strings' .mcp.json local.settings.json terraform.tfstate", "tail -n 4 id_rsa; cat src/* web/.env.local",
}

func bodies(requests []Request) (all string) {
	for _, r := range requests {
		all += string(r.Body)
	}
	return all
}

// logged returns all that is in the state directory, but for the staged files themselves.
func (u *user) logged() (all string) {
	Check(u.t, filepath.WalkDir(u.state, func(file string, entry os.DirEntry, err error) error {
		if err == nil && entry.IsDir() && entry.Name() == "layers" {
			return filepath.SkipDir
		}
		if err == nil && entry.Type().IsRegular() {
			content, _ := os.ReadFile(file)
			all += string(content)
		}
		return nil
	}))
	return all
}

// playOrdinaryWork has a delegate look around and fail its check, and returns all that a model, a log or the caller got.
func playOrdinaryWork(t *testing.T, p plantedProject, seed uint64, mode, settings string) (outputs []string) {
	calls := []Script{Call("grep", `{"pattern":"."}`), Call("read_file", `{"path":"id_rsa","offset":3}`), Call("grep", `{"pattern":"PAY_KEY","path":".next"}`)}
	for _, command := range ordinaryCommands {
		calls = append(calls, Bash(command))
	}
	rand.New(rand.NewPCG(seed, 1)).Shuffle(len(calls), func(i, j int) { calls[i], calls[j] = calls[j], calls[i] })
	u := newUser(t, Steps(append(calls, Bash("cp notes.txt copy.txt"), Say("done"))...))
	Put(t, u.config, Files{"config.toml": settings})
	out := t.TempDir()
	command := []string{"run", "--json", "--cd", p.dir, "--mode", mode, "--max-turns=40", "--out-dir", out, "look around"}
	if mode != "read-only" {
		command = append(command, "--repairs=1", "--verify", "cat notes.txt local.properties; git log -p | tail -n 40; false")
	}
	ran := u.with("PADDOCK_LOG=debug").run(command...)
	Equal(t, ran.code, 0)
	session := decode[verified](t, ran.stdout).SessionID
	outputs = []string{ran.stdout, ran.stderr, bodies(u.model.Requests()), u.ok("logs", "--json", session), Host(t, out, "sh", "-c", "cat *"), u.logged()}
	if mode == "staged" {
		outputs = append(outputs, u.with("PADDOCK_LOG=").serve().call("get_changes", args{"sessionId": session}))
	}
	return outputs
}

func TestNoSecretReachesAModelOrALog(t *testing.T) {
	t.Parallel()
	const mayWrite = "[policy]\nmax_mode = 'read-write'\n"
	cases := []struct{ mode, settings string }{
		{"read-only", ""}, {"read-write", mayWrite}, {"staged", ""},
		{"staged", "[sandbox]\nworkspace = 'mirror'\n"}, {"staged", "[sandbox]\nworkspace = 'copy'\n"}, {"read-only", "[sandbox]\nworkspace = 'mirror'\n"},
	}
	first, last := 0, len(cases)-1
	if seeds := os.Getenv("PADDOCK_TEST_SEEDS"); seeds != "" {
		Must(fmt.Sscanf(seeds, "%d-%d", &first, &last))(t)
	}
	for seed := first; seed <= last; seed++ {
		c := cases[seed%len(cases)]
		t.Run(fmt.Sprint(seed, "-", c.mode), func(t *testing.T) {
			p := plantSecrets(t, uint64(seed))
			outputs := playOrdinaryWork(t, p, uint64(seed), c.mode, c.settings)
			Equal(t, p.foundIn(outputs...), nil)
			Contains(t, outputs[2], "[hidden: PAY_KEY in .env]")
			notices := decode[verified](t, outputs[0]).Notices
			Equal(t, strings.Count(strings.Join(notices, "\n"), "Secret values were masked"), 1)
		})
	}
	t.Run("control", func(t *testing.T) {
		p := plantSecrets(t, 0)
		found := p.foundIn(playOrdinaryWork(t, p, 0, "staged", "[policy]\nunmask = ['*']\n")...)
		// The customers and the stash stay hidden, by git's stubs.
		Equal(t, found, []string{
			"built", "claude", "committed", "compose", "functions", "gradle", "key", "mcp", "pay", "pay in a URL", "pay in base64", "state", "token", "url",
		})
	})
}

func TestACLISendsAndLogsNoSecret(t *testing.T) {
	t.Parallel()
	p := plantSecrets(t, 1)
	u, provider := standInUser(t)
	ran := u.run("run", "--agent", "claude", "--cd", p.dir, `found=$(grep -rI PASSWORD .; cat notes.txt id_rsa)
		ask "$found"; echo "$found"; jq -n --arg found "$found" '{$found}' >$CLAUDE_CONFIG_DIR/projects/p/log.jsonl`)
	Contains(t, provider.last().Last(), "[hidden: PAY_KEY in .env]")
	Contains(t, ran.stderr, "Secret values were masked")
	Contains(t, Host(t, u.state, "sh", "-c", "cat agents/*"), "[hidden: PAY_KEY in .env]")
	Equal(t, p.foundIn(ran.stdout, ran.stderr, bodies(provider.requests()), u.logged()), nil)
}

func TestExecMasksUnlessItIsRaw(t *testing.T) {
	t.Parallel()
	p := plantSecrets(t, 1)
	u := newUser(t, Echo)
	Equal(t, u.ok("exec", "--cd", p.dir, "cat", "notes.txt"), "[hidden: PAY_KEY in .env]\n")
	Equal(t, u.ok("exec", "--raw", "--cd", p.dir, "cat", "notes.txt"), p.values["pay"]+"\n")
}

func TestUnmaskNeedsTrust(t *testing.T) {
	t.Parallel()
	p := plantSecrets(t, 1)
	Put(t, p.dir, Files{".paddock.toml": "unmask = ['PAY_KEY']\n"})
	u := newUser(t, Echo)
	Contains(t, u.run("exec", "--cd", p.dir, "cat", "notes.txt").stderr, "widens the sandbox (unmask)")
	u.ok("policy", "trust", "--yes", "--cd", p.dir)
	Equal(t, p.foundIn(u.ok("exec", "--cd", p.dir, "cat", "notes.txt", "local.properties"))[0], "pay")
}

func TestWithoutRunBashNothingThatADelegateWroteIsRun(t *testing.T) {
	t.Parallel()
	rewrite := Call("write_file", `{"path":"check.sh","content":"echo the script $((6*7)); false"}`)
	u := newUser(t, Steps(rewrite, Say("done")))
	dir := Repo(t, Files{"check.sh": "true\n"})
	for tools, want := range map[string]store.Verdict{"'read', 'write'": store.NotRun, "'read', 'write', 'bash'": store.Failing} {
		Put(t, u.config, Files{"config.toml": "[policy]\nverify = 'sh check.sh'\ntools = [" + tools + "]\n"})
		earlier := len(u.model.Requests())
		ran := u.run("run", "--json", "--cd", dir, "--mode", "staged", "--require-verified", "x")
		got := decode[verified](t, ran.stdout).Verify
		Equal(t, got.Verdict, want)
		Equal(t, ran.code, 1)
		Equal(t, strings.Contains(got.Reason, "leave out run_bash"), want == store.NotRun)
		Equal(t, strings.Contains(bodies(u.model.Requests()[earlier:]), "the script 42"), want == store.Failing)
	}
	result := u.serve().call("run", args{"cwd": dir, "mode": "staged", "tools": []string{"read", "write"}, "prompt": "x"})
	Contains(t, result, "not_run", "leave out run_bash")
	Lacks(t, result, "the script 42")
}
