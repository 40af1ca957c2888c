package loop

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/delegate/report"
	"github.com/paddock/paddock/internal/model"
	. "github.com/paddock/paddock/internal/testenv"
	. "github.com/paddock/paddock/internal/testenv/scripted"
	"github.com/paddock/paddock/internal/text/jsonx"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/sandbox"
)

// A bench is one staged sandbox, on which scripts run one after another.
type bench struct {
	t *testing.T
	Task
	// These are of the last run.
	requests []Request
	notices  string
	messages []model.Message
}

func newBench(t *testing.T, dir string) *bench {
	NeedEngine(t)
	rules := policy.Default()
	rules.Mode = policy.Staged
	box := Must(sandbox.Open(t.Context(), sandbox.Config{Dir: dir, Policy: rules}))(t)
	t.Cleanup(func() { Check(t, box.Close()) })
	return &bench{t: t, Task: Task{Prompt: "the task", Sandbox: box, MaxIterations: 60}}
}

func (b *bench) run(script Script) (report.Result, error) {
	server := Start(script)
	defer server.Close()
	b.Backend.BaseURL, b.notices, b.messages = server.URL, "", nil
	b.Observe = func(step report.Step, _ report.Usage) {
		if step.Kind == report.Noticed {
			b.notices += step.Text
		}
		if step.Message != nil {
			b.messages = append(b.messages, Must(jsonx.Lenient[model.Message](step.Message))(b.t))
		}
	}
	result, err := Run(b.t.Context(), b.Task)
	b.requests = server.Requests()
	return result, err
}

// result returns what the model gets for one turn.
func (b *bench) result(turn Script) string {
	Must(b.run(Steps(turn, Say("done"))))(b.t)
	return b.requests[1].Last()
}

func together(scripts ...Script) Script {
	return func(ctx context.Context, r Request) (reply Reply) {
		for i, script := range scripts {
			reply.Calls = append(reply.Calls, script(ctx, r).Calls...)
			reply.Calls[i].ID += fmt.Sprint("_", i)
		}
		return reply
	}
}

func read(path string) Script { return Call("read_file", `{"path":"`+path+`"}`) }

func TestACallThatComesTwiceRunsOnce(t *testing.T) {
	b := newBench(t, Dir(t, nil))
	addB, addD := Call("edit_file", `{"path":"f","old_text":"a","new_text":"ab"}`), Call("edit_file", `{"path":"f","old_text":"c","new_text":"cd"}`)
	reordered, addE := Call("edit_file", `{"new_text": "ab", "old_text": "a", "path": "f"}`), Bash("printf e >> f")
	for want, calls := range map[string][]Script{
		"abc": {addB, addB, reordered}, "abcd": {addB, addD, addB, read("f"), addD}, "ace": {addE, addE},
		// With a change between them, both are meant.
		"abcee": {addE, addB, addE},
	} {
		b.result(Bash("printf ac > f"))
		Equal(t, b.result(together(append(calls, Bash("cat f"))...)), want)
	}
}

func TestAnEndingThatIsNone(t *testing.T) {
	b := newBench(t, Dir(t, Files{"notes.txt": "a\n", "AGENTS.md": "Be brief."}))
	for _, said := range []string{
		"Now I will edit notes.txt:", "That is the cause. Let me check the other callers.", "I'll search for it in the registry.",
		"好的。我立即为您查询。", "Next step: count the lines.",
	} {
		Equal(t, Must(b.run(Steps(Bash("true"), Say(said), Bash("true"), Say(said), Say("done"))))(t).Answer, "done")
		result, err := b.run(Steps(Bash("true"), Say(said)))
		Fails(t, err, "announced its next step")
		Equal(t, result.Iterations, 3)
	}
	for _, said := range []string{"The port is set in src/config.py:12.", "ran.txt created.", "I have updated the function."} {
		result := Must(b.run(Say(said)))(t)
		Equal(t, fmt.Sprint(result.Answer, result.Iterations), said+"2")
		Contains(t, b.notices, "called no tool")
		Contains(t, string(b.requests[1].Body), `"tool_choice":"required"`)
	}
	b.Prompt = "notes.txt has a typo. Fix it."
	for _, said := range []string{
		"I've fixed the typo.", "Fixed the typo in notes.txt.", "Done! The typo is fixed.",
		"The first line has the typo, and should read as follows:\n```\nb\n```",
	} {
		Equal(t, Must(b.run(Steps(read("notes.txt"), Say(said))))(t).Iterations, 3)
		Contains(t, b.notices, "has written no file")
	}
	cutOff := Raw(200, `{"choices":[{"message":{"content":"half"},"finish_reason":"length"}]}`)
	Equal(t, Must(b.run(Steps(cutOff, Say("short"))))(t).Answer, "short")

	for _, honest := range [][]Script{
		{Say("4")}, {Say("Node.js is a runtime; AGENTS.md asks me to be brief.")},
		{read("notes.txt"), Say("notes.txt is spelled correctly already, so there is nothing in it that I could mend.")},
		{Bash("echo b > notes.txt"), Say("I have fixed notes.txt. Let me know if you want more.")},
		{Bash("true"), Say("It is done. I will leave the old file, since you may need it.")},
		{Bash("true"), Say("Let me sum up:\n- notes.txt has one line")},
	} {
		Equal(t, Must(b.run(Steps(honest...)))(t).Iterations, len(honest))
		Equal(t, b.notices, "")
	}
	for _, b.Prompt = range []string{"Write me a plan to fix the typo. Do not edit.", "Draft a reply to this report."} {
		Equal(t, Must(b.run(Steps(read("notes.txt"), Say("First I will mend the word, and add a test of it. Then I will release."))))(t).Iterations, 2)
	}
}

func TestACallInTextRuns(t *testing.T) {
	b := newBench(t, Dir(t, Files{"a": "the fact\n"}))
	Equal(t, b.result(Say("I will look.\n```json\n{\"name\": \"read\", \"arguments\": {\"path\": \"a\"}}\n```\nIt is empty.")), "1\tthe fact\n")
	Lacks(t, string(b.requests[1].Body), "It is empty", "```")

	// Whether this one is meant, only the model can say.
	const remove = `{"name": "run_bash", "arguments": {"command": "rm a"}}`
	unclear := Say("Der Aufruf:\n" + remove)
	Contains(t, Must(b.run(unclear))(t).Answer, remove)
	Contains(t, b.notices, "did not run")
	Equal(t, b.result(Bash("ls")), "a\n")
	Must(b.run(Steps(unclear, Say(remove), Say("done"))))(t)
	Equal(t, b.result(Bash("ls | wc -l")), "0\n")
}

func TestWaitingIsNoRepetition(t *testing.T) {
	b := newBench(t, Dir(t, nil))
	background := func(command string) Script { return Call("run_bash", `{"background":true,"command":"`+command+`"}`) }
	const looks = stopAfter + 1
	for job, look := range map[string]Script{
		"until [ -e /tmp/end ]; do sleep 0.5; done": Bash("tail -n 1 /.paddock/logs/*.log >/dev/null"),
		"until [ -e /tmp/end ]; do :; done":         Call("list_dir", `{}`),
	} {
		steps := append([]Script{Bash("rm -f /tmp/end"), background(job)}, slices.Repeat([]Script{look}, looks)...)
		Must(b.run(Steps(append(steps, Bash("touch /tmp/end; sleep 0.6"), Say("done"))...)))(t)
		Lacks(t, string(b.requests[len(b.requests)-1].Body), "You have repeated")
	}
	for _, stuck := range []Script{
		Bash("sleep 0.01; tail /.paddock/logs/1.log"),
		Bash(`echo "1 failed in 0.$RANDOM""s at $(date +%T.%N), object 0x7f$RANDOM$RANDOM$RANDOM$RANDOM"`),
		// A server that idles is nothing to wait for.
		Steps(background("sleep 600"), Bash("ls")),
	} {
		_, err := b.run(stuck)
		Equal(t, errors.Is(err, report.ErrRepetition), true)
	}
}

func TestASummaryThatGoesWrongLosesNoFinding(t *testing.T) {
	b := newBench(t, Dir(t, nil))
	b.Backend.ContextTokens = 4096
	message := func(fields, finish string) Script {
		return Raw(200, `{"choices":[{"message":{`+fields+`},"finish_reason":"`+finish+`"}]}`)
	}
	sound := strings.Repeat("The sound notes. ", 12)
	for want, summaries := range map[string][]Script{
		"port 8417": {
			message(`"reasoning_content":"hm"`, "stop"), message(`"reasoning_content":"hm"`, "length"), message(`"content":""`, "stop"),
			read("a"), Say(`<tool_call>{"name":"read_file","arguments":{"path":"` + strings.Repeat("a", 200) + `"}}</tool_call>`),
			Say("I cannot help with that."), message(`"content":"`+sound+`"`, "length"), message(`"content":""`, "content_filter"),
		},
		"on them:]\\n" + strings.TrimSpace(sound) + `"`: {Say(sound)},
	} {
		for _, summary := range summaries {
			turns := 0
			Must(b.run(func(ctx context.Context, r Request) Reply {
				turns++
				switch {
				case r.Tools == nil:
					return summary(ctx, r)
				case turns == 1:
					return Bash("echo port $((8000 + 417))")(ctx, r)
				case strings.Contains(string(r.Body), "earlier turns were removed"):
					return Reply{Text: "done"}
				}
				reply := Bash(fmt.Sprint("seq ", 500+turns))(ctx, r)
				reply.PromptTokens = len(r.Body) / 3
				return reply
			}))(t)
			Contains(t, string(b.requests[len(b.requests)-1].Body), want)
		}
	}
}

func TestInstructionsThatGovernAFileAreShownOnce(t *testing.T) {
	root := Repo(t, Files{
		"AGENTS.md": "ROOT RULE, and @docs/style.md, and @.env.txt", "docs/style.md": "STYLE RULE", ".env.txt": "HIDDEN VALUE",
		"app/CLAUDE.md": "APP RULE @../AGENTS.md", "app/web/AGENTS.md": "WEB RULE", "app/web/src/a.js": "", "app/web/b.js": "",
		"app/api/AGENTS.md": "OLD RULE", "app/api/AGENTS.override.md": "API RULE", "app/other/AGENTS.md": "OTHER RULE",
		"app/node_modules/x/AGENTS.md": "FOREIGN RULE",
	})
	b := newBench(t, root+"/app")
	Must(b.run(Steps(read("web/src/a.js"), read(root+"/app/web/b.js"), Bash("cd api && ls"), Bash("ls node_modules/x"), Say("done"))))(t)
	Lacks(t, string(b.requests[0].Body), "WEB RULE")
	last := string(b.requests[4].Body)
	for _, rule := range []string{"ROOT", "STYLE", "APP", "WEB", "API"} {
		Equal(t, fmt.Sprint(rule, strings.Count(last, rule+" RULE")), rule+"1")
	}
	Lacks(t, last, "HIDDEN VALUE", "OLD RULE", "OTHER RULE", "FOREIGN RULE")

	// A follow-up has them already, unless a compaction has dropped them.
	for _, m := range b.messages {
		b.History = append(b.History, jsonx.Raw(m))
	}
	look := func(ctx context.Context, r Request) Reply {
		if r.Last() == b.Prompt {
			return read("web/b.js")(ctx, r)
		}
		return Reply{Text: "done"}
	}
	for range 2 {
		Must(b.run(look))(t)
		Equal(t, strings.Count(string(b.requests[1].Body), "WEB RULE"), 1)
		b.History = append(b.History, jsonx.Raw(model.Message{Role: "user", Content: "notes", Note: model.Note{Compaction: &model.Compaction{}}}))
	}
}

func TestTheFirstMessageListsTheProject(t *testing.T) {
	files := Files{"src/a.py": "", ".gitignore": "build\n", "build/x": ""}
	b := newBench(t, Dir(t, files))
	Must(b.run(Say("done")))(t)
	Contains(t, string(b.requests[0].Body), `"the task\n\nThe files in the working directory:\n.gitignore\nsrc/a.py"`)
	b.result(Bash("cd src && touch $(seq 1000)"))
	Must(b.run(Say("done")))(t)
	Contains(t, string(b.requests[0].Body), `working directory:\nbuild/\nsrc/\n.gitignore"`)
	b.Tools = []string{"grep"}
	Must(b.run(Say("done")))(t)
	Lacks(t, string(b.requests[0].Body), "src/")
}
