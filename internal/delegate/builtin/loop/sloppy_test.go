package loop

import (
	"context"
	"errors"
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

func TestOtherHarnessesWords(t *testing.T) {
	cases := []struct{ tool, arguments, want string }{
		{"bash", `{"cmd":"cat g","workdir":"it's here"}`, "inner\n"},
		{"shell", `{"command":["bash","-c","echo $((1 + 1))"],"timeout_ms":"5000"}`, "2\n"},
		{"Bash", `{"command":"echo a","description":"Says a"}`, "a\n[run_bash has no argument \"description\", so that had no effect;*"},
		{"bash", `{"cmd":"echo ran","workdir":"nowhere"}`, "*No such file or directory\n[exit code 1]"},
		{"read_file", `{"file_path":"f","start_line":2,"end_line":3}`, "2\tb\n3\tC\n[more follows*"},
		{"Read", `{"filePath":"f","view_range":"[4, -1]"}`, "4\t42\n"},
		{"read_file", `{"arguments":{"path":"f","limit":1}}`, "1\ta\n[more follows*"},
		{"grep", `{"pattern":"^c","ignore_case":true}`, "f:3:C\n"},
		{"grep", `{"query":"^c","-i":"True","include":"f"}`, "f:3:C\n"},
		{"find_files", `{"function":"find_files","arguments":{"pattern":"f"}}`, "f\n"},
		{"grep", `{"path":"f","content":"x"}`, "*those are the arguments of write_file*"},
		{"grep", `{"pattern":42}`, "f:4:42\n"},
		{"grep", `{"pattern":".","literal":true}`, "(no matches)"},
		{"write_file", `{"path":"p.json","content":{"z":1,"a":[]}}`, "Wrote*"},
		{"edit_file", `{"path":"f","old_text":"\n","new_text":"","replace_all":"false"}`, "*is in it 4 times*"},
		{"Edit", `{"file_path":"f","old_string":"b","newString":"B"}`, "Made 1 replacement in f."},
		// Where the meaning is not clear, nothing is guessed.
		{"write_file", `{"path":"f","content":["a","b"]}`, `Error: "content" must be a string*`},
		{"write_file", `{"path":"f","content":"x","append":true}`, "*cannot honour append*"},
		{"write_file", `{"path":"f","content":"x","position":"end"}`, "*cannot honour position*"},
		{"run_bash", `{"command":"rm f","dryRun":true}`, "*cannot honour dryRun*"},
		{"run_bash", `{"command":"echo ran","dry_run":false}`, "ran\n*"},
		{"write_file", `{"path":"f","file_path":"g","content":"x"}`, "*disagree*"},
		{"run_bash", `{"command":["rm f","ls"]}`, `Error: "command" must be a string`},
		{"run_bash", `{"command":"cat f p.json"}`, "a\nB\nC\n42\n{\n  \"z\": 1,\n  \"a\": []\n}\n"},
	}
	var steps []Script
	for _, c := range cases {
		steps = append(steps, Call(c.tool, c.arguments))
	}
	NeedEngine(t)
	server := Start(Steps(append(steps, Say("done"))...))
	defer server.Close()
	rules := policy.Default()
	rules.Mode = policy.Staged
	dir := Dir(t, Files{"f": "a\nb\nC\n42\n", "it's here/g": "inner\n"})
	box := Must(sandbox.Open(t.Context(), sandbox.Config{Dir: dir, Policy: rules}))(t)
	defer func() { Check(t, box.Close()) }()
	result := Must(Run(t.Context(), Task{Prompt: "x", Sandbox: box, Backend: model.Backend{BaseURL: server.URL}}))(t)
	Equal(t, result.MalformedCalls, 7)
	for i, c := range cases {
		if got := server.Requests()[i+1].Last(); strings.Contains(c.want, "*") {
			Contains(t, got, strings.Trim(c.want, "*"))
		} else {
			Equal(t, got, c.want)
		}
	}
	Lacks(t, string(jsonx.Raw(server.Requests()[0].Tools)), "workdir", "end_line", "ignore_case", "append")
}

func TestALongRequestThatIsRefusedWithoutACauseIsCompactedOnce(t *testing.T) {
	const longest = 20_000
	files := Files{"long": strings.Repeat("a line of some length\n", 1500)}
	for _, refusal := range []string{
		"InternalError.Algo.InvalidParameter: Range of input length should be [1, 6000]",
		"max_tokens must be at least 1, got -186.",
		"",
	} {
		task, _ := newTask(t, files, func(ctx context.Context, r Request) Reply {
			switch {
			case len(r.Body) > longest:
				return Reply{Status: 400, Body: refusal}
			case strings.Contains(r.Last(), "your notes") || r.Tools == nil:
				return Reply{Text: "done"}
			}
			return Call("read_file", `{"path":"long"}`)(ctx, r)
		})
		Equal(t, Must(Run(t.Context(), task))(t).Answer, "done")
	}

	for file, requests := range map[string]int{"long": 4, "missing": 2} {
		task, server := newTask(t, files, func(ctx context.Context, r Request) Reply {
			if r.Tools != nil && r.Last() == "the task" {
				return Call("read_file", `{"path":"`+file+`"}`)(ctx, r)
			}
			return Reply{Status: 400, Body: "never"}
		})
		task.Observe = func(step report.Step, _ report.Usage) { Equal(t, step.Kind == report.Compacted, false) }
		_, err := Run(t.Context(), task)
		Fails(t, err, "400 Bad Request: never")
		Equal(t, errors.Is(err, report.ErrEndpoint), true)
		Equal(t, len(server.Requests()), requests)
	}
}

func TestARequestOverTheMinutesLimitIsNotSentAgain(t *testing.T) {
	task, server := newTask(t, nil, Raw(429, "Request too large on tokens per min (TPM): Limit 500, Requested 900"))
	_, err := Run(t.Context(), task)
	Fails(t, err, "limit on tokens in a minute, so waiting cannot help")
	Equal(t, len(server.Requests()), 1)
}
