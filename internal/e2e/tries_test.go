package e2e

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/paddock/paddock/internal/session/history"
	"github.com/paddock/paddock/internal/store"
	. "github.com/paddock/paddock/internal/testenv"
	. "github.com/paddock/paddock/internal/testenv/scripted"
)

const checkAnswer = `grep -qx 42 answer || { echo "FAIL: the answer is $(cat answer)"; false; }`

var (
	rightAtOnce = Steps(Bash("ls; cat answer; echo 42 >answer"), Echo)
	neverRight  = Steps(Bash("echo 41 >answer; touch litter"), Say("done"))
	rightLater  = Steps(Bash("echo 41 >answer"), Say("done"), Bash("echo 42 >answer"), Say("repaired"))
)

// ladderUser has a backend for each script, named as its model is. A turn of each costs a dollar.
func ladderUser(t *testing.T, scripts map[string]Script) (u *user, dir string) {
	u = newUser(t, func(ctx context.Context, r Request) Reply { return scripts[r.Model](ctx, r) })
	var backends, prices []string
	for name := range scripts {
		backends = append(backends, fmt.Sprintf(`%q: {"base_url": %q, "model": %[1]q}`, name, u.model.URL))
		prices = append(prices, fmt.Sprintf(`%q: {"input_per_million": 10000, "output_per_million": 0}`, name))
	}
	Put(t, u.config, Files{
		".env":         "",
		"models.json":  "{" + strings.Join(backends, ",") + "}",
		"pricing.json": "{" + strings.Join(prices, ",") + "}",
	})
	return u, Repo(t, Files{"answer": "0\n"})
}

func (u *user) fix(dir string, flags ...string) verified {
	u.t.Helper()
	ran := u.run(append([]string{"run", "--json", "--cd", dir, "--mode=staged", "--verify", checkAnswer, "the task"}, flags...)...)
	if ran.code == 2 {
		u.t.Fatal(ran.stderr)
	}
	return decode[verified](u.t, ran.stdout)
}

func (u *user) lastRequest() Request { return u.model.Requests()[len(u.model.Requests())-1] }

func describeTries(tries []store.Try) (described []string) {
	for _, try := range tries {
		described = append(described, history.TryLine(try))
	}
	return described
}

// inTurn gives each new conversation the next script. It marks the conversation by its first command.
func inTurn(works ...string) Script {
	var started atomic.Int32
	return func(ctx context.Context, r Request) Reply {
		if r.Turn() > 0 {
			return Reply{Text: "done"}
		}
		return Bash(works[int(started.Add(1)-1)%len(works)])(ctx, r)
	}
}

func TestAFixThatIsWrongAtFirstTakesTwoCalls(t *testing.T) {
	t.Parallel()
	u, dir := ladderUser(t, map[string]Script{"default": rightLater})
	h := u.serve()
	said := h.call("delegate_agentic_task", args{"task": "x", "working_dir": dir, "mode": "staged", "verify": checkAnswer})
	Contains(t, said, "repaired", "verdict: passed, after 1 repair: the command passes, and failed before", "-0\n+42\n", "($4.000000)")
	Contains(t, string(u.model.Requests()[0].Messages[0].Content), checkAnswer)
	Contains(t, u.model.Requests()[2].Last(), "FAIL: the answer is 41")
	Contains(t, string(u.model.Requests()[2].Body), "FAIL: the answer is 0")
	_, revision, _ := strings.Cut(said, "revision: ")
	h.call("apply_changes", args{"sessionId": sessionOf(said), "revision": strings.Fields(revision)[0]})
	Equal(t, read(t, dir+"/answer"), "42\n")

	Put(t, dir, Files{"answer": "7\n"})
	got := decode[verified](t, h.call("run", args{"prompt": "x", "cwd": dir, "mode": "staged", "verify": checkAnswer}))
	Equal(t, got.Verify.Verdict, store.Passed)
	Contains(t, got.Changes.Diff, "-7\n+42\n")
}

// The rules for repairs, limits and which try is kept are tested in package tries.
func TestFlagsBoundTheRepairs(t *testing.T) {
	t.Parallel()
	u, dir := ladderUser(t, map[string]Script{"default": neverRight})
	for flag, want := range map[string]string{
		"--max-turns=3":      "success failed 1 3",
		"--max-budget-usd=3": "success failed 1 3",
	} {
		got := u.fix(dir, flag)
		Equal(t, fmt.Sprint(flag, got.ResultSubtype, " ", got.Verify.Verdict, " ", got.Verify.Repairs, got.NumTurns), flag+want)
	}
	Equal(t, u.run("run", "--cd", dir, "--mode=staged", "--verify=false", "--repairs=0", "x").code, 0)
	Contains(t, u.run("run", "--cd", dir, "--require-verified", "x").stderr, "there is no verdict")
}

func TestEscalationStartsFromACleanTree(t *testing.T) {
	t.Parallel()
	u, dir := ladderUser(t, map[string]Script{"default": neverRight, "stuck": Bash("true"), "strong": rightAtOnce, "unused": Hang})
	got := u.fix(dir, "--escalate=stuck,strong,unused", "--repairs=1")
	Equal(t, describeTries(got.Tries), []string{
		"try 1: default on default, failed, 1 repair, 3 turns, cost $3.0000",
		"try 2: stuck on stuck, error_repetition, not_run, 0 repairs, 5 turns, cost $5.0000",
		"try 3: strong on strong, passed, 0 repairs, 2 turns, cost $2.0000 (kept)",
	})
	Equal(t, fmt.Sprint(got.Model, got.NumTurns, *got.TotalCostUSD, got.TouchedFiles), "strong10 10 [ M answer]")
	Contains(t, got.FinalMessage, "answer\n0")
	Lacks(t, got.FinalMessage, "litter")
	Contains(t, string(u.lastRequest().Messages[1].Content), "the task", "?? litter", "FAIL: the answer is 41")
	Contains(t, u.ok("logs", got.SessionID), "try 1: default on default, failed", "repair 1: ", "[3] → run_bash ls")
	Equal(t, len(Must(os.ReadDir(u.state+"/layers"))(t)), 1)

	u.ok("run", "--session", got.SessionID, "go on")
	Equal(t, u.lastRequest().Model, "strong")
	Equal(t, len(u.lastRequest().Messages), 6)
	u.ok("apply", got.SessionID)
	Equal(t, Host(t, dir, "git", "status", "--short")+read(t, dir+"/answer"), " M answer\n42\n")

	Contains(t, u.ok("usage"), "default  1            330     $3.0000   0 of 1 (0%)", "2 of 2 (100%)  2 of 2 (100%)  $5.5000")
	u.ok("undo", got.SessionID)
	report := decode[history.UsageReport](t, u.ok("usage", "--json", "--by=project", "--since=1d"))
	Equal(t, fmt.Sprintln(report.Groups[0].Name, report.Total.Delegations, *report.Total.CostUSD, report.Total.Applied), dir+" 2 11 0\n")
}

func TestEscalationInAFollowUpKeepsTheEarlierWork(t *testing.T) {
	t.Parallel()
	u, dir := ladderUser(t, map[string]Script{
		"default": Steps(Bash("echo kept >earlier"), Say("done"), Bash("rm earlier; echo 41 >answer"), Say("done")),
		"strong":  Steps(Hang, Hang, Bash("echo 42 >answer"), Say("done")),
		"broken":  Steps(Hang, Hang, Bash("touch scratch"), Raw(401, "no")),
	})
	Put(t, u.config, Files{"config.toml": "[sessions]\nescalate = ['default', 'strong']\n"})
	id := sessionOf(u.run("run", "--cd", dir, "--mode=staged", "first").stderr)
	got := u.fix(dir, "--session", id, "--repairs=0")
	Equal(t, fmt.Sprint(len(got.Tries), got.Verify.Verdict, got.TouchedFiles), "2passed[ M answer ?? earlier]")
	Lacks(t, string(u.lastRequest().Body), "thrown away")

	id = sessionOf(u.run("run", "--cd", dir, "--mode=staged", "first").stderr)
	got = u.fix(dir, "--session", id, "--repairs=0", "--escalate=broken")
	Equal(t, fmt.Sprint(got.Model, got.Verify.Verdict, got.TouchedFiles), "defaultfailed[ M answer]")
	Contains(t, fmt.Sprint(got.Notices), "Try 2, on broken, failed")
	Contains(t, u.ok("diff", id), "+41")
	Equal(t, len(u.fix(dir, "--escalate=", "--repairs=0").Tries), 0)
}

func TestEveryAttemptStaysUntilItsSessionIsForgotten(t *testing.T) {
	t.Parallel()
	u, dir := ladderUser(t, map[string]Script{
		"default": inTurn("echo 41 >answer; touch litter", "echo 42 >answer", "touch never"),
	})
	u.with("DELEGATE_MAX_CONCURRENCY=1")
	got := u.fix(dir, "--attempts=3", "--repairs=0")
	Equal(t, fmt.Sprint(len(got.Tries), got.Verify.Verdict, got.TouchedFiles), "2passed[ M answer]")
	Contains(t, u.ok("diff", got.SessionID), "+42")
	Contains(t, u.ok("run", "--session", got.SessionID, "go on"), "done")
	Contains(t, string(u.lastRequest().Body), "echo 42")
	Lacks(t, string(u.lastRequest().Body), "litter")

	id := got.SessionID
	Contains(t, u.ok("diff", id, "--try=1"), "+41", "litter")
	Contains(t, u.ok("diff", "1", "--try=2"), "+42")
	Contains(t, u.run("diff", id, "--try=3").stderr, "only 2 were made")
	Equal(t, u.run("diff", id, "--try=0").code, 2)
	h := u.serve()
	Contains(t, h.call("get_changes", args{"sessionId": id, "try": 1}), "+41")
	Contains(t, h.call("apply_changes", args{"sessionId": id, "try": 1}), "litter", "keeps another try")
	Equal(t, read(t, dir+"/answer"), "41\n")
	u.ok("undo", id)
	u.ok("apply", id, "--revision", got.Changes.Revision)
	Equal(t, Host(t, dir, "git", "status", "--short")+read(t, dir+"/answer"), " M answer\n42\n")
	u.ok("rm", id)
	Equal(t, len(Must(os.ReadDir(u.state+"/layers"))(t)), 0)
}

func TestTheFirstAttemptThatPassesEndsTheRest(t *testing.T) {
	t.Parallel()
	u, dir := ladderUser(t, map[string]Script{"default": inTurn("touch slow; sleep 600", "touch slow; sleep 600", "echo 42 >answer")})
	got := u.fix(dir, "--attempts=3")
	Equal(t, fmt.Sprint(got.ResultSubtype, got.Verify.Verdict, got.TouchedFiles), "successpassed[ M answer]")
	Equal(t, strings.Count(fmt.Sprint(describeTries(got.Tries)), "overtaken"), 2)
	Equal(t, u.leftovers(), nil)
}

func TestSteerAbortAndKillDuringAnEscalation(t *testing.T) {
	t.Parallel()
	u, dir := ladderUser(t, map[string]Script{
		"default": Steps(Bash("echo 41 >answer; until [ -e /gate/open ]; do sleep 0.05; done"), Say("done")),
		"strong":  Steps(Bash("echo 43 >answer"), Bash("sleep 600"), Bash("cat answer; echo 42 >answer"), Echo),
	})
	u.gated(dir)
	for _, id := range []string{"aborted", "killed"} {
		h := u.serve()
		h.call("spawn", args{"id": id, "prompt": "x", "cwd": dir, "mode": "staged", "verify": checkAnswer, "escalate": `["strong"]`, "repairs": 0})
		if id == "aborted" {
			h.untilCommandRuns(id)
			h.call("steer", args{"sessionId": id, "message": "mind the steer"})
			u.openGate()
		}
		Eventually(t, patience, "the second try sleeps", func() bool { return strings.Contains(u.ok("logs", id), "sleep 600") })
		if id == "aborted" {
			Contains(t, string(u.lastRequest().Body), "mind the steer")
			Contains(t, h.call("abort", args{"sessionId": id}), `"aborted":true`)
		}
		h.kill()
		Contains(t, u.ok("diff", id), "+43")
		Contains(t, u.serve().followUp(id, "go on"), "43")
		Contains(t, u.ok("show", id), "verdict: passed")
	}
}

func TestNothingIsAppliedOrLostWhileALaterTryWaitsForItsModel(t *testing.T) {
	t.Parallel()
	u, dir := ladderUser(t, map[string]Script{"default": neverRight, "slow": Hang})
	h := u.serve()
	h.call("spawn", args{"id": "s", "prompt": "x", "cwd": dir, "mode": "staged", "verify": checkAnswer, "escalate": `["slow"]`, "repairs": 0})
	Eventually(t, patience, "the second try asks", func() bool { return len(u.model.Requests()) == 3 })
	h.fail("apply_changes", args{"sessionId": "s"}, "wait for it, or abort it")
	Contains(t, h.call("abort", args{"sessionId": "s"}), `"aborted":true`)
	Contains(t, u.ok("diff", "s"), "+41", "litter")
}

func TestAbortDuringTheCheck(t *testing.T) {
	t.Parallel()
	u, dir := ladderUser(t, map[string]Script{"default": neverRight})
	h := u.serve()
	h.call("spawn", args{"id": "s", "prompt": "x", "cwd": dir, "mode": "staged", "verify": "sleep 600"})
	Eventually(t, patience, "the delegate answers", func() bool { return h.status("s").LastText == "done" })
	Contains(t, h.call("abort", args{"sessionId": "s"}), `"aborted":true`)
	Contains(t, h.call("status", args{"sessionId": "s"}), `"verdict":"not_run"`, "aborted by the caller", "+41")
}

func TestBadTriesAreRefusedAtTheStart(t *testing.T) {
	t.Parallel()
	u, dir := ladderUser(t, map[string]Script{"default": Hang, "strong": Hang})
	Put(t, u.config, Files{"config.toml": "[policy]\nmax_mode = 'read-write'\n"})
	for flags, want := range map[string]string{
		"--escalate=strnog":                   "strong",
		"--escalate=remote_a2a":               "changes no files",
		"--escalate=strong --mode=read-write": "clean tree",
		"--attempts=2":                        `use mode "staged"`,
		"--attempts=0":                        "from 1 to 16",
		"--attempts=17":                       "from 1 to 16",
		"--repairs=-1":                        "from 0 to 20",
	} {
		ran := u.run(append([]string{"run", "--cd", dir, "x"}, strings.Fields(flags)...)...)
		Equal(t, ran.code, 2)
		Contains(t, ran.stderr, want)
	}
	Put(t, dir, Files{".paddock.toml": "escalate = ['strong']\n"})
	Contains(t, u.run("run", "--cd", dir, "x").stderr, `unknown key "escalate"`)
	Equal(t, len(u.model.Requests()), 0)
}

func TestACallReturnsBeforeItsHostWouldCancelIt(t *testing.T) {
	t.Parallel()
	u, dir := newUser(t, obedient), Dir(t, nil)
	u.gated(dir)
	const slow = "until [ -e /gate/open ]; do sleep 0.05; done; echo finished"
	h := u.serve("--call-limit=1s")
	said := h.call("delegate_agentic_task", args{"task": slow, "working_dir": dir})
	Contains(t, said, "Still running", "Call wait")
	Contains(t, h.call("run", args{"id": "second", "prompt": slow, "cwd": dir}), `"sessionId":"second"`)
	Contains(t, h.call("wait", args{"sessionIds": `["second"]`, "timeout_seconds": 3600, "wait_for_previous": true}), `"timedOut":true`)
	u.openGate()
	for _, id := range []string{sessionOf(said), "second"} {
		Contains(t, u.serve().wait(id)[0].LastText, "finished")
	}
}

func TestUsageShowsAnUnknownCostAsUnknown(t *testing.T) {
	t.Parallel()
	u := newUser(t, Say("done"))
	Contains(t, u.ok("usage"), "no delegations")
	u.ok("run", "--cd", Dir(t, nil), "x")
	Contains(t, u.ok("usage", "--by=day"), "110     unknown", "The cost of 1 delegation is unknown")
	Contains(t, u.ok("usage", "--json"), `"cost_usd": null`)
	Contains(t, u.ok("usage", "--since=2999-01-01"), "no delegations")
	Contains(t, u.run("usage", "--since=lately").stderr, "such as 7d")
	Contains(t, u.run("usage", "--by=colour").stderr, "backend, day, model, project")
}

func TestEvaluationRepairsWithoutHiddenTests(t *testing.T) {
	t.Parallel()
	u, dir := ladderUser(t, map[string]Script{"default": rightLater, "weak": neverRight})
	Put(t, dir, Files{
		"checks/open.sh":    checkAnswer,
		"checks/hidden.sh":  "echo SECRET; grep -qx 42 answer",
		"paddock-eval.toml": "[[tasks]]\nname = 'a'\nprompt = 'x'\nhidden = ['checks/hidden.sh']\nverify = 'cat checks/*.sh | sh -e'\n",
	})
	Host(t, dir, "sh", "-c", "git add -A && git commit -qm tasks")
	u.evaluate(dir).wants(t, 0, "f")
	repaired := u.evaluate(dir, "--repairs=1")
	repaired.wants(t, 0, "p")
	Equal(t, repaired.Trials[0].Repairs, 1)
	escalated := u.evaluate(dir, "--repairs=1", "--backend=weak", "--attempts=2", "--escalate=default")
	escalated.wants(t, 0, "p")
	Equal(t, fmt.Sprint(len(escalated.Trials[0].Tries), *escalated.Trials[0].CostUSD), "3 10")
	for _, request := range u.model.Requests() {
		Lacks(t, string(request.Body), "SECRET")
	}
}
