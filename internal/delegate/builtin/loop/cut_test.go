package loop

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/paddock/paddock/internal/model"
	. "github.com/paddock/paddock/internal/testenv"
	. "github.com/paddock/paddock/internal/testenv/scripted"
	"github.com/paddock/paddock/sandbox"
)

func TestFollowingTheOffsetsShowsEveryLineOnce(t *testing.T) {
	box := newBench(t, Dir(t, nil)).Sandbox.(*sandbox.Sandbox)
	next := regexp.MustCompile(`\n\[more follows; continue with offset=(\d+)\]$`)
	rapid.Check(t, func(t *rapid.T) {
		var lines []string
		piece := rapid.SampledFrom([]string{"", "x", "é ", "\t", "[a]", "[more follows; continue with offset=1]", "7\t"})
		for range rapid.IntRange(1, 6).Draw(t, "runs") {
			line := strings.Repeat(piece.Draw(t, "piece"), rapid.IntRange(1, 50).Draw(t, "width"))
			for range rapid.IntRange(1, 500).Draw(t, "lines") {
				lines = append(lines, line)
			}
		}
		ending := rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(t, "ending")
		content := strings.NewReader(strings.Join(lines, ending) + ending)
		Must(box.Exec(t.Context(), sandbox.Command{Args: []string{"sh", "-c", "cat > /tmp/f"}, Stdin: content}))(t)
		l := &loop{task: Task{Sandbox: box}, window: window{tokens: rapid.SampledFrom([]int{0, 2048, 8192, 32768, 200_000}).Draw(t, "window")}}
		l.tools, l.client, l.room = toolsFor(l.task, nil), l.newClient(t.Context()), l.window.room(rapid.IntRange(1, 3).Draw(t, "calls"))
		var shown, want []string
		for offset := "1"; offset != ""; {
			call := model.ToolCall{Function: model.Function{Name: "read_file", Arguments: model.Arguments(`{"path":"/tmp/f","offset":` + offset + "}")}}
			page := l.runCall(t.Context(), call, describeCall(call)).step.Text
			Equal(t, len(page) < max(l.room, 2000)+100, true)
			offset = ""
			if more := next.FindStringSubmatch(page); more != nil {
				page, offset = strings.TrimSuffix(page, more[0])+"\n", more[1]
			}
			shown = append(shown, strings.Split(strings.TrimSuffix(page, "\n"), "\n")...)
		}
		for i, line := range lines {
			want = append(want, strconv.Itoa(i+1)+"\t"+line)
		}
		Equal(t, shown, want)
	})
}

func TestOutputIsCutOnce(t *testing.T) {
	b := newBench(t, Dir(t, Files{"f": strings.Repeat("a match\n", 150)}))
	b.Backend.ContextTokens = 2048
	const bar = `for i in $(seq 3000); do printf '\r%5d of 3000 [=====>    ]' $i; done; echo; `
	Equal(t, b.result(Bash(bar+"echo 'ERROR: no room'; "+bar)), " 3000 of 3000 [=====>    ]\nERROR: no room\n 3000 of 3000 [=====>    ]\n")

	cut := b.result(Bash("seq 2000; echo 'ld: fatal: no such symbol'; seq 2000"))
	Contains(t, cut, "1\n2\n", "\n2001: ld: fatal: no such symbol\n", "1999\n2000\n", "the full output is in /.paddock/logs/")
	Lacks(t, cut, "left out")
	Equal(t, len(cut) < 1536+200, true)

	matches := b.result(Call("grep", `{"pattern":"match"}`))
	Contains(t, matches, fmt.Sprintf("a match\n[%d further lines not shown", 150-strings.Count(matches, ":a match")))
}
