//go:build harbor

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	. "github.com/paddock/paddock/internal/testenv"
	. "github.com/paddock/paddock/internal/testenv/scripted"
)

// harbor runs the real Harbor, with Compose as a plug-in and nothing sent home.
func harbor(t testing.TB, args ...string) {
	plugins := filepath.Join(os.Getenv("HOME"), ".docker", "cli-plugins")
	Check(t, os.MkdirAll(plugins, 0o755))
	_ = os.Symlink(installed("harbor/bin/docker-compose"), plugins+"/docker-compose") // an earlier call may have
	command := exec.CommandContext(t.Context(), installed("harbor/bin/harbor"), args...)
	command.Env = append(os.Environ(), "HARBOR_TELEMETRY=0", "LITELLM_LOCAL_MODEL_COST_MAP=True")
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("harbor: %v\n%s", err, output)
	}
}

func edit(t testing.TB, path, pattern, replacement string) {
	Check(t, os.WriteFile(path, regexp.MustCompile(pattern).ReplaceAll(Must(os.ReadFile(path))(t), []byte(replacement)), 0o755))
}

// prebuilt copies the bundled suite with its images built. Harbor's own network control needs a registry, so an overlay turns the network off.
func prebuilt(t testing.TB) (dir, overlay string) {
	dir = t.TempDir()
	Check(t, os.CopyFS(dir, os.DirFS(bundled)))
	for _, file := range Must(filepath.Glob(dir + "/*/task.toml"))(t) {
		image := "paddock-test:" + filepath.Base(filepath.Dir(file))
		Host(t, "", "env", "DOCKER_BUILDKIT=0", "docker", "build", "--quiet", "--network=host", "--build-arg=PADDOCK_BASE_IMAGE", "--tag", image, filepath.Dir(file)+"/environment")
		edit(t, file, `network_mode = .*`, `docker_image = "`+image+`"`)
	}
	return dir, Dir(t, Files{"offline.yaml": "services: {main: {network_mode: none}}\n"}) + "/offline.yaml"
}

// harborRewards runs the tasks one at a time, and returns their rewards in the order of their names.
func harborRewards(t testing.TB, tasks, overlay, agent string) (rewards string) {
	jobs := t.TempDir()
	harbor(t, "run", "--path", tasks, "--agent", agent, "--jobs-dir", jobs, "--extra-docker-compose", overlay, "--n-concurrent", "1", "--quiet", "--no-delete")
	for _, file := range Must(filepath.Glob(jobs + "/*/*/result.json"))(t) {
		result := decode[struct {
			Verifier  struct{ Rewards struct{ Reward *float64 } } `json:"verifier_result"`
			Exception struct {
				Message string `json:"exception_message"`
			} `json:"exception_info"`
		}](t, string(Must(os.ReadFile(file))(t)))
		if result.Verifier.Rewards.Reward == nil {
			t.Fatal(result.Exception.Message)
		}
		rewards += map[float64]string{0: "f", 1: "p"}[*result.Verifier.Rewards.Reward]
	}
	return rewards
}

func TestHarborAgrees(t *testing.T) {
	Equal(t, Host(t, "", installed("harbor/bin/python"), "-c",
		"import sys, pathlib; from harbor.models.task.task import Task; print(len([Task(p.parent) for p in pathlib.Path(sys.argv[1]).glob('*/task.toml')]))", bundled), "12\n")
	tasks, overlay := prebuilt(t)
	for _, agent := range []string{"oracle", "nop"} {
		newUser(t, Echo).evaluate(tasks, "--agent", agent).wants(t, 0, harborRewards(t, tasks, overlay, agent))
	}
}

func TestHarborAgreesOnComposeAndSteps(t *testing.T) {
	all := append(ordinaryTasks(), composeTask(), stepsTask())
	tasks := suite(t, all...)
	noOverlay := Dir(t, Files{"none.yaml": "services: {main: {}}\n"}) + "/none.yaml"
	for agent, outcome := range map[string]string{"oracle": "p", "nop": "f"} {
		want := strings.Repeat(outcome, len(all))
		Equal(t, harborRewards(t, tasks, noOverlay, agent), want)
		newUser(t, Echo).evaluate(tasks, "--agent", agent).wants(t, 0, want)
	}
}

func TestHarborTemplate(t *testing.T) {
	for _, mode := range []string{"separate", "shared"} {
		dir := t.TempDir()
		harbor(t, "task", "init", "example/made", "--tasks-dir", dir, "--verifier-mode", mode, "--no-pytest", "--include-canary-strings")
		for _, file := range Must(filepath.Glob(dir + "/made/*/Dockerfile"))(t) {
			edit(t, file, `FROM \S+`, "FROM "+Debian)
		}
		edit(t, dir+"/made/solution/solve.sh", `$`, "\ntouch /logs/artifacts/done\n")
		edit(t, dir+"/made/tests/test.sh", `$`, "\nls /logs/artifacts | wc -l >/logs/verifier/reward.txt\n")
		newUser(t, Echo).evaluate(dir, "--agent", "oracle").wants(t, 0, "p")
		newUser(t, Echo).evaluate(dir, "--agent", "nop").wants(t, 0, "f")
	}
}

// BenchmarkHarbor runs the oracle on the bundled suite, one trial at a time, on images that are built.
func BenchmarkHarbor(b *testing.B) {
	u := newUser(b, Echo)
	tasks, overlay := prebuilt(b)
	ours := func() { u.evaluate(tasks, "--agent", "oracle", "--parallel", "1").wants(b, 0, strings.Repeat("p", 12)) }
	ours()
	millis := Medians(b, 1, "paddock harbor", ours, func() { Equal(b, harborRewards(b, tasks, overlay, "oracle"), strings.Repeat("p", 12)) })
	b.ReportMetric(millis[0]/12, "paddock-ms/trial")
	b.ReportMetric(millis[1]/millis[0], "harbor/paddock")
}

// actionScripts returns the two long scripts of the action: the one that trusts the policy, and the one that evaluates.
func actionScripts(t *testing.T) (scripts []string) {
	for _, rest := range strings.Split(read(t, "../../action.yml"), "run: |\n")[1:] {
		script, _, _ := strings.Cut(rest, "\n    - ")
		scripts = append(scripts, script)
	}
	return scripts
}

func TestActionTrustsThePolicy(t *testing.T) {
	dir := Repo(t, Files{
		".paddock.toml":     "[image]\nsetup = ['touch /made']\n",
		"paddock-eval.toml": "[[tasks]]\nname = 'a'\nprompt = 'x'\nverify = 'test -e /made'\n",
	})
	u := newUser(t, Echo).with("RUNNER_TEMP="+filepath.Dir(Must(binary())(t)), "TASKS="+dir+"/paddock-eval.toml")
	Contains(t, u.run("eval", dir, "--out-dir", t.TempDir()).stderr, "trust")
	step := exec.CommandContext(t.Context(), "bash", "-eo", "pipefail", "-c", actionScripts(t)[0])
	step.Env = u.env
	Check(t, step.Run())
	u.evaluate(dir).wants(t, 0, "p")
}

func TestAction(t *testing.T) {
	Host(t, "../..", installed("actionlint/bin/actionlint"))
	// Actionlint checks the action's metadata and inputs. Its script is run here as a runner would.
	script := actionScripts(t)[1]
	u, out := newUser(t, Steps(Bash("echo 2.7.1 >VERSION"), Say("done"))), t.TempDir()
	step := exec.CommandContext(t.Context(), "bash", "-eo", "pipefail", "-c", script)
	step.Env = u.with("RUNNER_TEMP="+filepath.Dir(Must(binary())(t)), "GITHUB_STEP_SUMMARY="+out+"/summary", "TASKS="+bundled, "BACKENDS=default default/large",
		"AGENT=builtin", "REPEAT=1", "RATE=0.8", "BASELINE=", "BUDGET=0", "OUT="+out, "ARGUMENTS=--task shell-*").env
	Fails(t, step.Run(), "exit status 1")
	Contains(t, string(Must(os.ReadFile(out+"/summary"))(t)), "default/large passed 50%")
}

func TestFiveHundredTrials(t *testing.T) {
	u, peaks := newUser(t, Steps(Bash("seq 5000; seq 900 >file"), Say("done"))), map[int]int64{}
	// The first run may have to compile the guest.
	for _, trials := range []int{1, 50, 500} {
		run := u.command("eval", bundled, "--task", "shell-quoting", "--repeat", fmt.Sprint(trials), "--out-dir", t.TempDir())
		Contains(t, string(Must(run.Output())(t)), fmt.Sprint("0 of ", trials))
		peaks[trials] = run.ProcessState.SysUsage().(*syscall.Rusage).Maxrss >> 10
	}
	t.Log("peak memory in MiB, by trials:", peaks)
	Equal(t, peaks[500] <= peaks[50]*5/4, true)
	Equal(t, u.leftovers(), nil)
}
