package e2e

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	. "github.com/paddock/paddock/internal/testenv"
	. "github.com/paddock/paddock/internal/testenv/scripted"
)

// dollarATurn is a pricing.json for the scripted model.
const dollarATurn = `{"small": {"input_per_million": 10000, "output_per_million": 0}}`

// A blamed task has a note that each of its trials must have.
type blamed struct {
	toml, check string
	files       Files
	note        string
}

// evaluateBlamed runs the oracle, whose solution does nothing unless a task has its own.
func evaluateBlamed(t *testing.T, tasks []blamed) evaluation {
	var all []Files
	for i, task := range tasks {
		all = append(all, harborTask(fmt.Sprintf("t%02d", i), task.toml, task.check, together(solved("true"), task.files)))
	}
	u := newUser(t, Echo)
	e := u.evaluate(suite(t, all...), "--agent", "oracle")
	for i, task := range tasks {
		Contains(t, e.Trials[i].Notes(), task.note)
	}
	Equal(t, u.leftovers(), nil)
	return e
}

func testScript(script string) Files { return Files{"tests/test.sh": script} }

func TestWhatTheAgentCannotCauseIsAnError(t *testing.T) {
	t.Parallel()
	e := evaluateBlamed(t, []blamed{
		{toml: "[environment]\ngpus = 1", note: "GPUs"},
		{toml: "[environment]\nunheard_of = 1", note: "unheard_of (line 2)"},
		{toml: "[environment", note: "task.toml"},
		{toml: "[[steps]]\nname = 'x'", note: "step x"},
		{toml: "[verifier.env]\nA = '${HOME}'", note: "--env HOME"},
		{toml: "[agent]\nuser = 'absent'", note: "no user"},
		{toml: "[verifier]\nuser = 'absent'", note: "no user"},
		{toml: "[environment.healthcheck]\ncommand = 'false'\ninterval_sec = 0.01", note: "not ready"},
		{files: Files{"environment/Dockerfile": "FROM " + Debian + "\nRUN false"}, note: "build "},
		{files: Files{"environment/docker-compose.yaml": "services: {main: {privileged: true}}"}, note: "privileged"},
		{files: testScript("#!/bin/sh\r\n"), note: "Windows line endings"},
		{toml: "\uFEFF[metadata]\r\nany = { thing = 1 }\r\n", check: "true"},
	})
	e.wants(t, 3, "eeeeeeeeeeep")
	Contains(t, e.report(t, "junit.xml"), `tests="12" failures="0" errors="11"`)
	Contains(t, e.report(t, "summary.md"), "| 100% (21% to 100%) | 11 |")
	Contains(t, e.report(t, "report.html"), "<td>100% (21% to 100%)</td><td>11</td>")
}

func TestWhatTheAgentCanCauseIsAFailure(t *testing.T) {
	t.Parallel()
	e := evaluateBlamed(t, []blamed{
		{
			toml: "[verifier]\ntimeout_sec = 2", check: "echo begun >/logs/verifier/report.txt; sh program",
			files: solved("echo 'sleep 600' >program"), note: "timeout_sec",
		},
		{files: testScript("set -e\nfalse\necho 1 >/logs/verifier/reward.txt"), note: "exited with code 1, and wrote neither"},
		{files: testScript("echo nan >/logs/verifier/reward.txt"), note: "must hold a number"},
		{files: testScript("mkfifo /logs/verifier/reward.txt"), note: "wrote neither"},
		{check: "unheard-of --version", note: "a tool was not found in the image: unheard-of"},
		{check: "true", files: solved(Guard + "rm /usr/bin/chmod /usr/bin/bash /usr/bin/sh")},
		{
			toml: "[environment]\nstorage_mb = 64", check: "false", note: "limits.disk",
			files: solved(Guard + "for n in 1 2 3; do head -c 40M /dev/zero >/big$n; done; sleep 60"),
		},
	})
	e.wants(t, 0, "fffffff")
	Equal(t, e.report(t, e.Trials[0].Logs+"/report.txt"), "begun\n")
}

func TestUnlikeRewardsAreNeverAveraged(t *testing.T) {
	t.Parallel()
	rewarding := func(rewards string) blamed {
		return blamed{files: testScript("echo '" + rewards + "' >/logs/verifier/reward.json")}
	}
	e := evaluateBlamed(t, []blamed{
		rewarding(`{"correct": 0, "tests_run": 12}`),
		rewarding(`{"correct": true, "tests_run": 6}`),
		rewarding(`{"reward": false}`),
		rewarding(`{"reward": 1, "style": 0.5}`),
	})
	e.wants(t, 0, "fpfp")
	Contains(t, e.stdout, "correct 0.5, reward 0.5, style 0.5, tests_run 9")
}

func TestBlameForTheEndpoint(t *testing.T) {
	t.Parallel()
	busy := func(context.Context, Request) Reply {
		return Reply{Status: http.StatusTooManyRequests, Body: "slow down", Header: http.Header{"Retry-After": {"2"}}}
	}
	overflow := Raw(400, `{"error": {"code": "context_length_exceeded", "message": "maximum context length is 100 tokens"}}`)
	for name, c := range map[string]struct {
		then          Script
		outcome, note string
		code          int
	}{
		"a wrong key":        {Raw(401, "no"), "e", "401", 3},
		"busy to the end":    {busy, "e", "429", 3},
		"an overflow":        {overflow, "f", "context", 0},
		"a command too slow": {Bash("sleep 600"), "f", "", 0},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var asked atomic.Int32
			u := newUser(t, func(ctx context.Context, r Request) Reply {
				if asked.Add(1) == 1 {
					return Bash("true")(ctx, r)
				}
				return c.then(ctx, r)
			})
			Put(t, u.config, Files{"pricing.json": dollarATurn})
			e := u.evaluate(suite(t, harborTask("a", "[agent]\ntimeout_sec = 8", "false", nil)))
			e.wants(t, c.code, c.outcome)
			Contains(t, e.Trials[0].Notes(), c.note)
			Equal(t, *e.Summary.Backends[0].CostUSD >= 1, true)
		})
	}
}

func TestChoosingTasks(t *testing.T) {
	t.Parallel()
	u := newUser(t, Echo)
	tasks := suite(t, harborTask("good", "", "true", nil), harborTask("broken", "[", "", nil))
	u.evaluate(tasks, "--agent", "nop", "--task", "good").wants(t, 0, "p")
	for flags, want := range map[string]string{
		"--task good --task godo": `"godo"; the nearest is "good"`,
		"--task broken":           "task.toml",
		"--max-budget-usd 1":      `model "small" has no price`,
	} {
		r := u.run(append([]string{"eval", tasks, "--out-dir", t.TempDir()}, strings.Fields(flags)...)...)
		Equal(t, r.code, 2)
		Contains(t, r.stderr, want)
	}
}
