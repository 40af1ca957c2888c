package e2e

import (
	"testing"

	. "github.com/paddock/paddock/internal/testenv"
	. "github.com/paddock/paddock/internal/testenv/scripted"
)

func without(files Files, name string) Files {
	delete(files, name)
	return files
}

// ordinaryTasks have no fault of their own: the oracle passes each, and doing nothing fails. The real Harbor gets them too.
func ordinaryTasks() []Files {
	dockerfile := func(more string) Files {
		return Files{"environment/Dockerfile": "FROM " + Debian + "\nWORKDIR /app\n" + more}
	}
	const separate = "[verifier]\nenvironment_mode = 'separate'\n"
	const onTestImage = "[environment]\ndocker_image = '" + Debian + "'\nworkdir = '/srv'\n"
	return []Files{
		without(harborTask("uploaded", onTestImage, "grep -x given copy", together(solved("cp data/input copy"),
			Files{"environment/data/input": "given\n"})), "uploaded/environment/Dockerfile"),
		harborTask("fixture", "", "[ -e copy ]", together(solved("cp docker-compose.yml copy"),
			dockerfile("COPY docker-compose.yml .\n"), Files{"environment/docker-compose.yml": "services: {a: {privileged: true}}"})),
		harborTask("own-tests", "", "[ -e /tests/of-the-image ]; [ -e done ]", together(solved("touch done"),
			dockerfile("RUN mkdir /tests && touch /tests/of-the-image\n"))),
		harborTask("health", "[agent]\nuser = 'nobody'\n[environment.healthcheck]\ncommand = '[[ $(id -u) = 0 ]]'\ninterval_sec = 0.1",
			"[ -e /tmp/done ]", solved("touch /tmp/done")),
		harborTask("deleted", "artifacts = ['/app']\n"+separate, "[ -e /app/kept ]; [ ! -e /app/old ]", together(solved("rm old"),
			dockerfile("RUN touch old kept\n"),
			Files{"tests/Dockerfile": "FROM " + Debian + "\nRUN mkdir /app && touch /app/old\nCOPY . /tests/\n"})),
		harborTask("excluded", "artifacts = [{ source = '/app', exclude = ['*.tmp', 'cache'] }]\n"+separate,
			`[ "$(find /app -type f)" = /app/sub/result ]`, together(
				solved("mkdir sub cache; touch sub/result sub/a.tmp cache/b"),
				Files{"tests/Dockerfile": "FROM " + Debian + "\nCOPY . /tests/\n"})),
		harborTask("skills", "[environment]\nskills_dir = '/skills'", "[ -e done ]", together(solved("touch done"),
			dockerfile("RUN mkdir -p /skills/a && touch /skills/a/SKILL.md\n"))),
	}
}

// stepsTask has two steps. The second builds on the first, and starts only if that passed.
func stepsTask() Files {
	check := func(condition string) string {
		return "#!/bin/bash\n" + condition + "\necho $(($? == 0)) >/logs/verifier/reward.txt\n"
	}
	files := harborTask("steps", "[[steps]]\nname = 'one'\nmin_reward = 1\n[[steps]]\nname = 'two'\n", "", Files{
		"tests/shared":                "",
		"steps/one/instruction.md":    "echo first >one",
		"steps/one/solution/solve.sh": "#!/bin/bash\necho first >one\n",
		"steps/one/tests/test.sh":     check("[ -e /tests/shared ] && grep -x first one"),
		"steps/two/instruction.md":    "cat one given prepared /tests/test.sh >two",
		"steps/two/workdir/given":     "given\n",
		"steps/two/workdir/setup.sh":  "echo prepared >prepared\n",
		"steps/two/solution/solve.sh": "#!/bin/bash\ncat one given prepared >two\n",
		"steps/two/tests/test.sh":     check(`[ "$(xargs <two)" = "first given prepared" ]`),
	})
	return without(without(files, "steps/instruction.md"), "steps/tests/test.sh")
}

func TestOrdinaryHarborTasks(t *testing.T) {
	t.Parallel()
	u := newUser(t, Echo)
	tasks := suite(t, ordinaryTasks()...)
	Contains(t, u.ok("eval", "check", tasks, "--repeat", "1"), "Sound: 7 of 7 tasks")
	u.evaluate(tasks, "--task", "skills").wants(t, 0, "f")
	Contains(t, string(u.model.Requests()[0].Body), "skills for this task in /skills")
}

func TestSeparateVerifier(t *testing.T) {
	t.Parallel()
	task := harborTask("a", "artifacts = ['/app/out', { source = '/app/file' }]\n[verifier]\nenvironment_mode = 'separate'",
		"[ -e /app/out/a ]; [ -e /app/file ]; [ -e /logs/artifacts/b ]; [ ! -e /app/other ]; [ ! -L /app/out/link ]", together(
			solved("mkdir out; touch out/a file other /logs/artifacts/b; ln -s /tests out/link"),
			Files{"tests/Dockerfile": "FROM " + Debian + "\nCOPY . /tests/\n"}))
	newUser(t, Echo).evaluate(suite(t, task), "--agent", "oracle").wants(t, 0, "p")
}

func TestWhatTheAgentAddsToTestsIsGone(t *testing.T) {
	t.Parallel()
	task := harborTask("a", "", "[ ! -e /tests/conftest.py ]", solved("mkdir -p /tests; touch /tests/conftest.py"))
	newUser(t, Echo).evaluate(suite(t, task), "--agent", "oracle").wants(t, 0, "p")
}

func TestSteps(t *testing.T) {
	t.Parallel()
	u := newUser(t, puppet)
	Put(t, u.config, Files{"pricing.json": dollarATurn})
	tasks := suite(t, stepsTask())
	u.evaluate(tasks, "--agent", "oracle").wants(t, 0, "p")

	nop := u.evaluate(tasks, "--agent", "nop")
	nop.wants(t, 0, "f")
	Equal(t, len(nop.Trials[0].Steps), 1)
	Contains(t, nop.Trials[0].Error, "step one: reward is below its min_reward")

	// The second step would copy the first one's tests, if they were still there.
	model := u.evaluate(tasks)
	model.wants(t, 0, "p")
	Equal(t, *model.Trials[0].CostUSD, 4)
	Equal(t, model.Trials[0].Usage.Prompt, 400)
	Equal(t, u.leftovers(), nil)
}

// mcpTask has a server for each of the transports. Those with an address are services.
func mcpTask(t testing.TB, transports ...string) Files {
	entries := map[string]string{
		"stdio": "transport = 'stdio'\ncommand = 'python3'\nargs = ['/server.py', 'stdio']",
		"http":  "transport = 'streamable-http'\nurl = 'http://http:8000/mcp'",
		"sse":   "transport = 'sse'\nurl = 'http://sse:8000/sse'",
	}
	toml := ""
	for _, name := range transports {
		toml += "[[environment.mcp_servers]]\nname = '" + name + "'\n" + entries[name] + "\n"
	}
	return harborTask("mcp", toml, "true", Files{
		"environment/server.py":  read(t, "testdata/mcp_server.py"),
		"environment/Dockerfile": "FROM " + Debian + "\nWORKDIR /app\nCOPY server.py /\n",
		"environment/docker-compose.yaml": `services:
  main: {depends_on: {http: {condition: service_healthy}}}
  http: {build: ., command: python3 /server.py http, healthcheck: {test: "curl -s localhost:8000", interval: 10s}}
  sse: {build: ., command: python3 /server.py sse}`,
	})
}

func TestTasksWithMCPServers(t *testing.T) {
	t.Parallel()
	u := newUser(t, Steps(Call("stdio__word", "{}"), Call("http__word", "{}"), Call("sse__word", "{}"), Say("done")))
	u.evaluate(suite(t, mcpTask(t, "stdio", "http", "sse"))).wants(t, 0, "p")
	Contains(t, string(u.model.Requests()[3].Body), "word-of-stdio", "word-of-http", "word-of-sse")

	const failing = "[[environment.mcp_servers]]\nname = 'x'\ntransport = 'stdio'\ncommand = 'false'"
	broken := u.evaluate(suite(t, harborTask("a", failing, "", nil)))
	broken.wants(t, 3, "e")
	Contains(t, broken.Trials[0].Error, `MCP server "x"`)
	Equal(t, u.leftovers(), nil)
}
