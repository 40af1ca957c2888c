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

// hostWithMarketplace returns a function that runs a real CLI in a project, on a scripted provider and in a new home,
// and the marketplace that has been added to it.
func hostWithMarketplace(u *user, name, dir string, p *provider) (cli func(stdin string, arguments ...string) string, marketplace string) {
	t := u.t
	home := Dir(t, Files{".gitconfig": "[user]\nname = Test\nemail = test@example.com\n"})
	cli = func(stdin string, arguments ...string) string {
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
	marketplace = t.TempDir()
	Host(t, "../..", "cp", "-r", ".claude-plugin", "plugin", marketplace)
	cli("", "plugin", "marketplace", "add", marketplace)
	return cli, marketplace
}

// TestAgentAppliesAFixInTwoCallsThroughThePlugin installs the plug-in as the manual says, in a new home.
func TestAgentAppliesAFixInTwoCallsThroughThePlugin(t *testing.T) {
	eachCLI(t, func(t *testing.T, name string) {
		u, dir := ladderUser(t, map[string]Script{"default": rightLater})
		u.ok("image", "build")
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
		cli, marketplace := hostWithMarketplace(u, name, dir, p)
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

// TestAgentLandsFiveTasksThroughTheSkill has Claude Code load the skill, and then make the three calls that it names.
func TestAgentLandsFiveTasksThroughTheSkill(t *testing.T) {
	u, dir := newUser(t, following), calcProject(t)
	ids := []string{"rename", "caller", "top", "end", "new"}
	call := func(tool string, arguments args) Script {
		return Call("mcp__plugin_paddock_paddock__"+tool, string(jsonx.Raw(arguments)))
	}
	p := newProvider(t, Steps(
		Call("Skill", `{"skill":"paddock:paddock-delegate"}`),
		call("spawn_batch", args{"tasks": fiveTasks, "cwd": dir, "mode": "staged", "verify": calcCheck}),
		call("wait", args{"sessionIds": ids, "all": true, "timeout_seconds": 600}),
		call("apply_changes", args{"sessionIds": ids, "branch": "five", "repair": true}),
		Echo,
	))
	cli, _ := hostWithMarketplace(u, "claude", dir, p)
	cli("", "plugin", "install", "paddock@paddock")
	said := cli("delegate these five tasks", "--print", "--allowedTools=Skill,mcp__plugin_paddock_paddock")
	Contains(t, string(p.last().Body), "Many tasks, in three calls")
	Contains(t, said, `"repaired":true`)
	Equal(t, p.last().Turn(), 4)
	Equal(t, Host(t, dir, "git", "rev-list", "--count", "main..five"), "5\n")
	Contains(t, Host(t, dir, "git", "show", "five:test_second.py"), "calc.plus(1, 2)")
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
