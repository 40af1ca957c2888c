package e2e

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	. "github.com/paddock/paddock/internal/testenv"
)

func (u *user) mirroring() *user {
	Put(u.t, u.config, Files{"config.toml": "[sandbox]\nworkspace = ' Mirror'\n"})
	return u
}

// mirrorsOf names the volumes that the engine keeps for a project.
func mirrorsOf(t *testing.T, dir string) []string {
	return strings.Fields(Host(t, "", "docker", "volume", "ls", "--quiet", "--filter=label=paddock.project="+dir))
}

func TestMirrorFromProcessToProcess(t *testing.T) {
	t.Parallel()
	u, dir := newUser(t, obedient).mirroring(), Repo(t, Files{"a": "1\n2\n3\n4\n5\n", "gone": ""})
	Contains(t, u.run("doctor", "--cd", dir).stdout, "ok    workspace mirror, since the settings ask for a mirror", "ok    staging  mirror")
	Equal(t, len(mirrorsOf(t, dir)), 0)

	first := u.run("run", "--cd", dir, "--mode", "staged", "--verify", "grep delegate a", "echo delegate >> a")
	Contains(t, first.stderr, "Sending "+dir+" to the engine, once", "exit code 0")
	Host(t, dir, "sh", "-ec", "sed -i 1iuser a; rm gone")
	second := u.run("run", "--session", sessionOf(first.stderr), "cat a; ls")
	Contains(t, second.stdout, "user\n1\n2\n3\n4\n5\ndelegate\na\n")
	Lacks(t, second.stdout+second.stderr, "gone", "Sending")
	u.ok("apply", sessionOf(first.stderr))
	Equal(t, u.ok("exec", "--cd", dir, "cat", "a"), read(t, dir+"/a"))
	Equal(t, len(mirrorsOf(t, dir)), 1)
	Equal(t, u.leftovers(), nil)

	Check(t, os.RemoveAll(dir))
	u.ok("exec", "--cd", Dir(t, nil), "true")
	Eventually(t, time.Minute, "the mirror of a project that is gone has gone too", func() bool { return len(mirrorsOf(t, dir)) == 0 })

	Put(t, u.config, Files{"config.toml": "[sandbox]\nworkspace = 'mirorr'\n"})
	Contains(t, u.run("exec", "true").stderr, `sandbox.workspace is "mirorr"`, `"mirror"`)
}

func TestProcessThatIsKilledWhileItSendsLeavesNoHalfMirror(t *testing.T) {
	t.Parallel()
	u, dir := newUser(t, obedient).mirroring(), Dir(t, nil)
	const sum = "cat * | cksum"
	// The first round is killed while it fills the mirror, and the second while it updates it.
	for round := range 2 {
		for i := range 40 {
			Put(t, dir, Files{fmt.Sprint(i): strings.Repeat(fmt.Sprint(round, i), 1<<18)})
		}
		command := u.command("exec", "--cd", dir, "true")
		command.Env = append(command.Env, "PADDOCK_LOG=debug")
		log := bufio.NewScanner(Must(command.StderrPipe())(t))
		Check(t, command.Start())
		for sending := round == 1; log.Scan(); {
			sending = sending || strings.Contains(log.Text(), "Sending")
			if sending && strings.Contains(log.Text(), "call=start about=/ ") {
				break
			}
		}
		time.Sleep(30 * time.Millisecond)
		Check(t, command.Process.Kill())
		Fails(t, command.Wait(), "killed")
		Equal(t, u.ok("exec", "--cd", dir, "--", "sh", "-c", sum), Host(t, dir, "sh", "-c", sum))
	}
}

func TestPrune(t *testing.T) {
	t.Parallel()
	u, other := newUser(t, obedient).mirroring(), newUser(t, obedient).mirroring()
	idle, busy, others := Dir(t, Files{"notes": "only copy\n"}), Dir(t, nil), Dir(t, nil)
	foreign := strings.TrimSpace(Host(t, "", "docker", "volume", "create"))
	defer Host(t, "", "docker", "volume", "rm", foreign)
	other.ok("exec", "--cd", others, "true")
	waiting, applied := u.stage(idle, "echo work > new"), u.stage(idle, "rm notes")
	u.ok("apply", applied)
	// A running session also keeps the images, which other tests need.
	running := u.command("run", "--cd", busy, "touch /tmp/started; sleep 600")
	progress := bufio.NewScanner(Must(running.StderrPipe())(t))
	Check(t, running.Start())
	defer func() { _, _ = running.Process.Signal(os.Interrupt), running.Wait() }()
	for progress.Scan() {
		if strings.Contains(progress.Text(), "sleep 600") {
			break
		}
	}
	Eventually(t, time.Minute, "it has a container", func() bool {
		return Host(t, "", "docker", "ps", "--quiet", "--filter=volume="+mirrorsOf(t, busy)[0]) != ""
	})
	prune := func(args ...string) string {
		r := u.run(append([]string{"prune"}, args...)...)
		Equal(t, r.code, 0)
		return regexp.MustCompile(` +[\d.]+[kMG]?B +|  +`).ReplaceAllString(r.stdout+r.stderr, " ")
	}

	Contains(t, prune("--dry-run"), "mirror "+idle+" would be removed", "sessions 1 of 3 kept: recent", "kept: a sandbox is running")
	Contains(t, prune("--dry-run", "--keep-days=0"), "sessions 1 of 3 would be removed")
	Equal(t, len(mirrorsOf(t, idle)), 1)
	u.ok("show", applied)

	Contains(t, prune("--keep-days=0"), "mirror "+idle+" removed", "mirror "+busy+" kept: in use", "mirror "+others+" kept: belongs to another",
		"sessions 1 of 3 removed", "sessions 1 of 3 kept: running", "sessions 1 of 3 kept: has changes that were not applied", "is yours to delete")
	Equal(t, []int{len(mirrorsOf(t, idle)), len(mirrorsOf(t, busy)), len(mirrorsOf(t, others))}, []int{0, 1, 1})
	Equal(t, Host(t, u.state, "grep", "-rh", "", "kept"), "only copy\n")
	Host(t, "", "docker", "volume", "inspect", foreign)
	Contains(t, u.ok("run", "--session", waiting, "cat new"), "work")

	Contains(t, u.run("prune", "--keep-days=-1").stderr, "give 0 to")
	Contains(t, u.with("DOCKER_HOST=unix://"+idle+"/none").run("prune").stderr, "images were left", "no container engine answers")
}

// In a dev container, the engine has other files than Paddock at the same path.
func TestDirectoryThatTheEngineDoesNotSeeIsMirrored(t *testing.T) {
	NeedRoot(t)
	t.Parallel()
	for _, private := range []string{"project", "project and state"} {
		u, dir := newUser(t, obedient), Dir(t, Files{"f": "the engine's\n"})
		mounts := "mount -t tmpfs tmpfs " + dir
		if private != "project" {
			mounts += "; mount -t tmpfs tmpfs " + u.state
		}
		script := fmt.Sprintf(`%s; cd %s; echo ours > f; "$0" exec cat f; "$0" exec --mode staged cat f; "$0" doctor || true`, mounts, dir)
		command := u.command()
		command.Args = []string{"unshare", "--mount", "--propagation=private", "sh", "-ec", script, command.Path}
		command.Path = Must(exec.LookPath("unshare"))(t)
		said := string(Must(command.Output())(t))
		Contains(t, said, "ours\nours\n", "ok    workspace mirror, since the engine does not see", "ok    sandbox", "ok    staging")
	}
}
