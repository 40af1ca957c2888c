package e2e

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	. "github.com/paddock/paddock/internal/testenv"
	. "github.com/paddock/paddock/internal/testenv/scripted"
	"github.com/paddock/paddock/internal/text/jsonx"
)

// The steps here are chosen to bring out the fields that a result has only at times.

const (
	objectSchema = `{"type": "object"}`
	// changeEverything makes a change of every kind, in a project with the files of projectToChange.
	changeEverything = `echo new > added; rm Makefile; mv old moved; printf '\0\1\2\3\0\0\0\0\0\0\0\0' > binary; ` +
		`echo x > ignored; echo {} > .mcp.json`
)

func (o *observer) projectToChange() string {
	return Repo(o.t, Files{"Makefile": "all:\n", "old": "one\ntwo\nthree\n", ".gitignore": "ignored\n"})
}

// releasedPuppet is the puppet, with some more orders.
func releasedPuppet(ctx context.Context, r Request) Reply {
	order, rest, _ := strings.Cut(r.Last(), " ")
	switch order {
	case "hang":
		return Hang(ctx, r)
	case "refuse":
		return Reply{Status: http.StatusBadRequest, Body: `{"error": {"message": "refused"}}`}
	case "call":
		tool, arguments, _ := strings.Cut(rest, " ")
		return Call(tool, arguments)(ctx, r)
	case "think":
		return Reply{Status: http.StatusOK, Body: `{
			"choices": [{"message": {"role": "assistant", "content": "{}", "reasoning_content": "hm"}, "finish_reason": "stop"}],
			"usage": {"prompt_tokens": 100, "completion_tokens": 10, "prompt_tokens_details": {"cached_tokens": 50}}}`}
	}
	if strings.Contains(string(r.Body), "list-for-ever") {
		return listForEver(ctx, r)
	}
	return puppet(ctx, r)
}

// listForEver fills a conversation with long calls, and summarizes it when asked.
func listForEver(ctx context.Context, r Request) Reply {
	reply := Call("list_dir", fmt.Sprintf(`{"path": "%0400d"}`, r.Turn()))(ctx, r)
	if r.Turn() > 0 && r.Messages[len(r.Messages)-1].Role == "user" {
		reply = Reply{Text: "a summary"}
	}
	reply.PromptTokens = len(r.Body) / 3
	return reply
}

// tool notes the fields of a tool's result, and returns its text.
func (o *observer) tool(name string, a args) string {
	o.t.Helper()
	text := o.quietly(name, a)
	o.seen.addValue(name, decode[any](o.t, text))
	return text
}

// quietly calls a tool whose result is not JSON, or depends on how far a delegate has come.
func (o *observer) quietly(name string, a args) string {
	o.t.Helper()
	if o.server == nil {
		o.server = o.serve("--toolsets", everyToolset)
	}
	return o.server.call(name, a)
}

func (o *observer) file(name, path string) {
	o.seen.addValue(name, decode[any](o.t, string(Must(os.ReadFile(path))(o.t))))
}

func (o *observer) lines(name, text string) {
	for line := range strings.Lines(text) {
		o.seen.addValue(name, decode[any](o.t, line))
	}
}

func (o *observer) commandResults() {
	dir := "--cd=" + o.projectToChange()
	out := Dir(o.t, Files{"schema.json": objectSchema})
	var session string
	for _, flags := range [][]string{
		{"--output-schema", filepath.Join(out, "schema.json"), "think hard"},
		{"refuse"},
		{"touch refused"},
		{"--mode=staged", "--verify=true", "--out-dir", out, changeEverything},
	} {
		printed := o.run(append([]string{"run", "--json", dir}, flags...)...).stdout
		o.seen.addValue("run --json", decode[any](o.t, printed))
		session = decode[struct{ SessionID string }](o.t, printed).SessionID
	}
	o.file("result.json", filepath.Join(out, "result.json"))
	o.lines("events.jsonl", string(Must(os.ReadFile(filepath.Join(out, "events.jsonl")))(o.t)))
	o.lines("logs --json", o.ok("logs", "--json", session))
	o.seen.addValue("ls --json", decode[any](o.t, o.ok("ls", "--json")))

	Put(o.t, o.config, Files{"config.toml": "policy.max_mode = 'read-only'"})
	o.seen.addValue("doctor --boundary --json", decode[any](o.t, o.ok("doctor", "--boundary", "--json", dir)))
}

func (o *observer) evalResults() {
	const task = "[[tasks]]\nname = 'a'\nprompt = 'touch made'\nverify = 'test -e made'\n"
	tasks := filepath.Join(Repo(o.t, Files{"tasks.toml": task}), "tasks.toml")
	evaluate := func(situation string, args ...string) string {
		out := o.t.TempDir()
		o.exit(situation, append([]string{"eval", "--out-dir", out}, args...)...)
		o.file("results.json", filepath.Join(out, "results.json"))
		return filepath.Join(out, "results.json")
	}
	passed := evaluate("passed", tasks)
	evaluate("regressed", tasks, "--agent=nop", "--baseline", passed)
	evaluate("no reward", Dir(o.t, harborTask("a", "", "true", Files{"tests/test.sh": "#!/bin/bash\n"})), "--agent=nop")
	evaluate("rewards", Dir(o.t, harborTask("a", "", "true", Files{
		"instruction.md": "echo 1 > /logs/verifier/reward.txt",
		"tests/test.sh":  "#!/bin/bash\necho '{\"reward\": 1}' > /logs/verifier/reward.json\n",
	})))
	evaluate("no image", Dir(o.t, harborTask("a", "", "true", Files{"environment/Dockerfile": "FROM " + Debian + "\nRUN false\n"})))
	o.exit("no such tasks", "eval", filepath.Join(o.config, "nothing"))
}

// footer matches the start of a line that follows an answer.
var footer = regexp.MustCompile(`(?m)^(\[\w+:|Staged, not applied:)`)

func (o *observer) delegateResults() {
	answer := func(tool string, a args) {
		for _, line := range footer.FindAllString(o.quietly(tool, a), -1) {
			o.seen.add("%s has a line %s", tool, line)
		}
	}
	dir := o.projectToChange()
	answer("delegate_task", args{"prompt": "think hard", "capture_transcript": true})
	answer("delegate_agentic_task", args{"task": "touch refused", "working_dir": dir, "capture_transcript": true})
	answer("delegate_agentic_task", args{"task": "touch made", "working_dir": dir, "mode": "staged"})
	o.server.fail("delegate_task", args{"prompt": "refuse"})
	o.tool("list_recent_delegations", nil)
	o.tool("get_delegation_transcript", args{"delegation_id": 2})
}

func (o *observer) sessionResults() {
	dir := o.projectToChange()
	Put(o.t, o.config, Files{"config.toml": "policy.max_mode = 'read-write'\n[mcp_servers.unused]\ncommand = 'true'\ntools = ['a']"})
	o.tool("init", args{"cwd": dir})
	o.tool("init", args{"cwd": filepath.Join(dir, "missing")})
	o.tool("models", nil)

	settled := func(id string) string {
		o.tool("wait", args{"sessionIds": []string{id}})
		return o.tool("status", args{"sessionId": id, "verbose": true})
	}
	o.tool("spawn", args{"id": "asks", "label": "L", "cwd": dir, "prompt": "ask"})
	question := decode[struct{ Questions []struct{ ID string } }](o.t, settled("asks")).Questions[0]
	o.tool("sessions", nil)
	o.tool("answer", args{"sessionId": "asks", "requestId": question.ID, "value": "a"})
	o.server.wait("asks")
	o.tool("follow_up", args{"sessionId": "asks", "prompt": "hang"})
	o.untilModelReads("hang")
	o.tool("steer", args{"sessionId": "asks", "message": "go on"})
	o.tool("abort", args{"sessionId": "asks"})
	settled("asks")

	for id, a := range map[string]args{
		"staged":     {"prompt": changeEverything, "mode": "staged", "verify": "true"},
		"direct":     {"prompt": "touch made", "mode": "read-write"},
		"refused":    {"prompt": "touch refused"},
		"structured": {"prompt": "think hard", "output_schema": decode[any](o.t, objectSchema)},
	} {
		a["id"] = id
		a["cwd"] = dir
		o.tool("run", a)
		settled(id)
	}
	o.tool("sessions", args{"verbose": true})
	o.tool("forget", args{"sessionId": "asks"})
	o.tool("spawn_batch", args{"cwd": dir, "tasks": []args{{"prompt": "say hello", "label": "L"}}})
}

func (o *observer) reviewResults() {
	o.quietly("run", args{"id": "s", "cwd": o.projectToChange(), "mode": "staged", "prompt": changeEverything})
	o.tool("get_changes", args{"sessionId": "s"})
	o.tool("apply_changes", args{"sessionId": "s"})

	const manyFiles = `for i in $(seq 50); do echo $i > $(printf %0200d $i); done`
	o.quietly("run", args{"id": "many", "cwd": Dir(o.t, nil), "mode": "staged", "prompt": manyFiles})
	page := o.tool("get_changes", args{"sessionId": "many"})
	o.tool("apply_changes", args{"sessionId": "many", "revision": decode[struct{ Revision string }](o.t, page).Revision})
}

// spawnRun starts a run in a new session, and returns its id.
func (o *observer) spawnRun(a args) string {
	a["role"] = "worker"
	a["session_mode"] = "new"
	return decode[struct {
		ID string `json:"run_id"`
	}](o.t, o.tool("spawn_run", a)).ID
}

// runReaches waits for a run's status, and notes its fields and all its events.
func (o *observer) runReaches(id, status string) {
	o.server.until(id, status)
	o.tool("get_run", args{"run_id": id})
	o.tool("poll_events", args{"run_id": id, "after_seq": 0, "limit": 1000})
}

func (o *observer) runResults() {
	dir := o.projectToChange()
	listed := httptest.NewServer(http.NotFoundHandler())
	defer listed.Close()
	unlisted := httptest.NewServer(http.NotFoundHandler())
	defer unlisted.Close()
	Put(o.t, o.config, Files{"config.toml": fmt.Sprintf("policy.network.allow = [%q]", listed.Listener.Addr())})
	start := func(a args) string {
		a["backend"] = "default"
		a["cwd"] = dir
		return o.spawnRun(a)
	}

	id := start(args{"prompt": "ask", "metadata": args{"k": 1}})
	o.runReaches(id, "input_required")
	session := decode[struct {
		ID string `json:"session_id"`
	}](o.t, o.tool("get_run", args{"run_id": id})).ID
	o.quietly("steer", args{"sessionId": session, "message": "say steered"})
	o.tool("continue_run", args{"run_id": id, "input_message": said("a")})
	o.runReaches(id, "completed")
	o.tool("get_event_artifact", args{"run_id": id, "seq": 1, "field_path": "/prompt"})

	for _, a := range []args{
		{"prompt": changeEverything, "mode": "staged", "verify": "true"},
		{"prompt": "sleep 0.01; seq 3000; touch refused"},
		{"prompt": "think hard", "output_schema": decode[any](o.t, objectSchema)},
		{"prompt": `call read_file {"path": "missing"}`},
		{"prompt": `call fetch_content {"url": "` + listed.URL + `"}`},
		{"prompt": `call fetch_content {"url": "` + unlisted.URL + `"}`},
	} {
		o.runReaches(start(a), "completed")
	}
	o.runReaches(start(args{"prompt": "refuse"}), "failed")

	tight := args{"base_url": o.model.URL, "model": "small", "context_tokens": 4096}
	Put(o.t, o.config, Files{"models.json": string(jsonx.Raw(args{"tight": tight}))})
	o.runReaches(o.spawnRun(args{"backend": "tight", "cwd": dir, "prompt": "list-for-ever", "max_iterations": 10}), "failed")

	id = start(args{"prompt": "hang"})
	o.untilModelReads("hang")
	o.tool("cancel_run", args{"run_id": id})
	o.runReaches(id, "cancelled")
	o.tool("list_runs", nil)
}

func (o *observer) remoteResults() {
	address, _ := startRemote(o.t, "1.0", true)
	Put(o.t, o.config, Files{"config.toml": fmt.Sprintf("agents.a2a.allow = [%q]", address)})
	start := func(prompt string) string {
		target := args{"agent_url": address}
		return o.spawnRun(args{"backend": "remote_a2a", "cwd": Dir(o.t, nil), "session_id": prompt, "prompt": prompt, "backend_config": target})
	}
	o.runReaches(start("reject"), "rejected")
	id := start("auth")
	o.runReaches(id, "auth_required")
	o.tool("continue_run", args{"run_id": id, "backend_config": args{"auth_token": remoteToken}, "input_message": said("done")})
	o.runReaches(id, "completed")
	o.tool("list_runs", nil)

	o.runReaches(start("ask"), "input_required")
	o.tool("steer", args{"sessionId": "ask", "message": "more"})
}

// pagedResults makes results that are too long for one page. Its many sessions are remote, which needs no container.
func (o *observer) pagedResults() {
	address, _ := startRemote(o.t, "1.0", true)
	var models []string
	for i := range 100 {
		models = append(models, fmt.Sprintf("%0100d", i))
	}
	backend := args{"base_url": o.model.URL, "model": models[0], "models": models}
	Put(o.t, o.config, Files{
		"config.toml": fmt.Sprintf("[agents.a2a]\nallow = [%q]\nbase_url = %[1]q", address),
		"models.json": string(jsonx.Raw(args{"many": backend})),
	})
	o.tool("models", nil)

	dir := Dir(o.t, nil)
	o.tool("run", args{"id": "long", "cwd": dir, "prompt": "say " + strings.Repeat("word ", 2000)})
	o.tool("status", args{"sessionId": "long"})
	o.tool("wait", args{"sessionIds": []string{"long"}})
	o.quietly("spawn", args{"id": "busy", "cwd": dir, "prompt": "list-for-ever", "max_iterations": 25})
	o.server.wait("busy")
	o.tool("status", args{"sessionId": "busy"})

	var ids []string
	for i := range 30 {
		ids = append(ids, fmt.Sprintf("%064d", i))
		o.quietly("run", args{"id": ids[i], "label": strings.Repeat("L", 200), "cwd": dir, "agent": "a2a", "prompt": "hello"})
	}
	o.tool("wait", args{"sessionIds": ids, "all": true})
	o.tool("sessions", nil)
	o.tool("list_runs", nil)
}
