package e2e

import (
	"context"
	"strings"
	"testing"

	. "github.com/paddock/paddock/internal/testenv"
	. "github.com/paddock/paddock/internal/testenv/scripted"
	"github.com/paddock/paddock/internal/text/jsonx"
)

const needsGreeting = "verify = 'python3 -m unittest'\n"

// mending returns a trusted project whose tests lack a variable, and a user whose model answers with a policy.
func mending(t *testing.T, proposed string) (*user, string) {
	u := newUser(t, func(ctx context.Context, r Request) Reply {
		if !strings.Contains(r.Last(), "KeyError: 'APP_GREETING'") {
			return Say("the task does not have the failure")(ctx, r)
		}
		return Say(string(jsonx.Raw(map[string]string{"policy": proposed, "reason": "A variable is missing."})))(ctx, r)
	})
	dir := Repo(t, Files{
		".paddock.toml": needsGreeting,
		"app.py":        "import os\ngreeting = os.environ['APP_GREETING']\n",
		"test_app.py":   "import unittest\nclass T(unittest.TestCase):\n    def test_it(self):\n        import app\n",
	})
	u.ok("policy", "trust", "--yes", "--cd", dir)
	return u, dir
}

func TestRepairNeedsThePersonsTrust(t *testing.T) {
	t.Parallel()
	const mended = needsGreeting + "env.APP_GREETING = 'hi'\n"
	u, dir := mending(t, mended)
	Contains(t, u.run("verify", "--cd", dir).stderr, "the variable APP_GREETING is not set", `Add under [env]`)

	Contains(t, u.onTerminal("n\n", "init --repair --cd "+dir), "+env.APP_GREETING = 'hi'", "stays as it is")
	Equal(t, read(t, dir+"/.paddock.toml"), needsGreeting)

	unasked := u.run("init", "--repair", "--yes", "--cd", dir)
	Contains(t, unasked.stdout, "A variable is missing.", "The earlier one is in")
	Contains(t, unasked.stderr, "needs your own trust")
	Equal(t, u.run("verify", "--cd", dir).code, 2)
	trusting := u.run("policy", "trust", "--yes", "--cd", dir).stderr
	Contains(t, trusting, "has changed since you trusted it", "APP_GREETING")
	Lacks(t, trusting, "unittest")
	Contains(t, u.ok("init", "--repair", "--cd", dir), "With 1 file of Python broken, the tests fail")

	u, dir = mending(t, mended)
	Contains(t, u.onTerminal("y\n", "init --repair --cd "+dir), "The tests passed", "broken, the tests fail")
	Equal(t, read(t, dir+"/.paddock.toml"), mended)
}

func TestRepairThatTestsNothingIsFoundOut(t *testing.T) {
	t.Parallel()
	u, dir := mending(t, "verify = 'true'\n")
	shown := u.onTerminal("y\n", "init --repair --cd "+dir)
	Contains(t, shown, "the tests pass although all of the project's Python is broken")
	Lacks(t, shown, "The project is set up")

	u, dir = mending(t, needsGreeting+"unhide = ['.env']\n")
	Contains(t, u.run("init", "--repair", "--cd", dir).stderr, "it changes unhide, which only the user may")
	Equal(t, read(t, dir+"/.paddock.toml"), needsGreeting)
}
