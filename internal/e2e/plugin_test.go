//go:build agents

package e2e

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	. "github.com/paddock/paddock/internal/testenv"
	. "github.com/paddock/paddock/internal/testenv/scripted"
	"github.com/paddock/paddock/internal/text/jsonx"
)

// TestAgentAppliesAFixInTwoCallsThroughThePlugin installs the plug-in as the manual says, in a new home.
func TestAgentAppliesAFixInTwoCallsThroughThePlugin(t *testing.T) {
	eachCLI(t, func(t *testing.T, name string) {
		u, dir := ladderUser(t, map[string]Script{"default": rightLater})
		u.ok("image", "build")
		marketplace := t.TempDir()
		Host(t, "../..", "cp", "-r", ".claude-plugin", "plugin", marketplace)
		tool := map[string]string{"claude": "mcp__plugin_paddock_paddock__", "codex": "mcp__paddock__"}[name]
		next := regexp.MustCompile(`revision (\w+), for sessionId ([\w-]+)`)
		apply := func(ctx context.Context, r Request) Reply {
			named := next.FindStringSubmatch(r.Last())
			if named == nil {
				return Echo(ctx, r)
			}
			return Call(tool+"apply_changes", string(jsonx.Raw(args{"revision": named[1], "sessionId": named[2]})))(ctx, r)
		}
		task := args{"task": "x", "working_dir": dir, "mode": "staged", "verify": checkAnswer}
		p := newProvider(t, Steps(Call(tool+"delegate_agentic_task", string(jsonx.Raw(task))), apply, Echo))
		home := t.TempDir()
		cli := func(stdin string, arguments ...string) string {
			command := exec.CommandContext(t.Context(), installed("agents/node_modules/.bin/"+name), arguments...)
			command.Dir = dir
			command.Stdin = strings.NewReader(stdin)
			command.Env = []string{
				"PATH=" + filepath.Dir(Must(binary())(t)) + ":" + os.Getenv("PATH"), "HOME=" + home,
				"ANTHROPIC_BASE_URL=" + p.URL, "ANTHROPIC_API_KEY=" + vendorKey, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1",
				"PADDOCK_CONFIG_DIR=" + u.config, "PADDOCK_STATE_DIR=" + u.state, "PADDOCK_IMAGE=" + Debian,
				"DOCKER_HOST=" + os.Getenv("DOCKER_HOST"), "XDG_CACHE_HOME=" + os.Getenv("XDG_CACHE_HOME"),
			}
			output, err := command.CombinedOutput()
			if err != nil {
				t.Fatalf("%s %q: %v\n%s", name, arguments, err, output)
			}
			return string(output)
		}
		cli("", "plugin", "marketplace", "add", marketplace)
		var said string
		if name == "claude" {
			cli("", "plugin", "validate", marketplace, "--strict")
			cli("", "plugin", "validate", marketplace+"/plugin", "--strict")
			cli("", "plugin", "install", "paddock@paddock")
			said = cli("/paddock:delegate fix the answer", "--print", "--allowedTools=mcp__plugin_paddock_paddock")
			Contains(t, string(p.last().Body), "Delegate this task with Paddock")
		} else {
			cli("", "plugin", "add", "paddock@paddock")
			said = cli("fix the answer", "exec", "--dangerously-bypass-approvals-and-sandbox", "--disable=apps", "-c", "analytics.enabled=false",
				"-c", "model_provider=x", "-c", `model_providers.x={name="x",base_url="`+p.URL+`/v1",env_key="ANTHROPIC_API_KEY"}`, "-")
		}
		Contains(t, said, "applied")
		Contains(t, string(p.last().Body), "paddock-delegate")
		Equal(t, p.last().Turn(), 2)
		Equal(t, read(t, dir+"/answer"), "42\n")
	})
}

func TestAgentRepairsAndTakesOver(t *testing.T) {
	eachCLI(t, func(t *testing.T, name string) {
		u, p := agentUser(t, name, rightLater)
		dir := Repo(t, Files{"answer": "0\n"})
		got := u.fix(dir, "--agent", name, "--attempts=2")
		Equal(t, string(got.Verify.Verdict)+got.FinalMessage, "passedrepaired")
		Contains(t, string(p.requests()[0].Body), "grep -qx 42 answer")
		Contains(t, string(p.last().Body), "FAIL: the answer is 41")

		got = u.fix(dir, "--escalate", map[string]string{"claude": "claude_code", "codex": "codex"}[name])
		Equal(t, string(got.Verify.Verdict)+got.Model, "passed"+vendorModels[name])
		Contains(t, u.ok("run", "--session", got.SessionID, "go on"), "repaired")
		Contains(t, string(p.last().Body), "Another model has tried", "go on")
		Equal(t, len(Must(os.ReadDir(u.state+"/agents"))(t)), 2)
	})
}
