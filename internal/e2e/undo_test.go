package e2e

import (
	"os"
	"regexp"
	"testing"

	. "github.com/paddock/paddock/internal/testenv"
	. "github.com/paddock/paddock/internal/testenv/scripted"
)

func (u *user) stage(dir, script string) string {
	return sessionOf(u.run("run", "--cd", dir, "--mode", "staged", script).stderr)
}

func TestUndoOverMCPAndTheCommandLine(t *testing.T) {
	t.Parallel()
	u, dir := newUser(t, obedient), Repo(t, Files{"tracked": "t\n"})
	Put(t, dir, Files{"tracked": "t\nmine\n", "notes": "only copy\n"})
	h := u.serve()
	answer := h.call("delegate_agentic_task", args{"task": "git stash -qu", "working_dir": dir, "mode": "staged"})
	Contains(t, answer, "uncommitted work discarded in 2 files", " D notes (check: discards uncommitted work)")
	session := args{"sessionId": sessionOf(answer)}
	h.fail("undo_changes", session, "nothing to undo")
	Contains(t, h.call("apply_changes", session), `"discarded":["notes","tracked"]`)
	Equal(t, Host(t, dir, "git", "status", "--short"), "")
	Contains(t, h.call("undo_changes", session), `"undone":["notes","tracked"]`)
	Equal(t, read(t, dir+"/notes")+read(t, dir+"/tracked"), "only copy\nt\nmine\n")

	Contains(t, u.run("apply", "1").stderr, "notes lost content that no commit holds; `paddock undo ")
	Equal(t, u.ok("undo", "1"), "undone notes\nundone tracked\n")
	Contains(t, u.ok("diff", "1"), "-only copy\n")
}

func TestForgettingKeepsTheOnlyCopy(t *testing.T) {
	t.Parallel()
	u := newUser(t, obedient)
	applied := func() string {
		dir := Repo(t, Files{"committed": "c\n"})
		Put(t, dir, Files{"d/notes": "only copy\n", "moved": "still there\n"})
		id := u.stage(dir, "rm -r d committed; mv moved elsewhere")
		u.ok("apply", id)
		return id
	}
	const want = "./1/d/notes:only copy\n"
	kept := regexp.MustCompile(u.state + `/kept/[\w-]+`)
	Equal(t, Host(t, kept.FindString(u.run("rm", applied()).stderr), "grep", "-r", "", "."), want)
	Equal(t, Host(t, kept.FindString(u.serve().call("forget", args{"sessionId": applied()})), "grep", "-r", "", "."), want)
	Equal(t, len(Must(os.ReadDir(u.state+"/layers"))(t)), 0)
}

func TestReviewIsTrackedForEachFile(t *testing.T) {
	t.Parallel()
	u, dir := newUser(t, obedient), Dir(t, nil)
	id := u.stage(dir, "echo 1 | tee a z")
	u.ok("diff", id, "a")
	u.ok("run", "--session", id, `printf 'caf\xe9\n' > a`)
	u.ok("diff", id, "z")
	Contains(t, u.run("apply", id).stderr, "stale", "again: a")
	Equal(t, Host(t, dir, "ls"), "")

	Contains(t, u.serve().call("get_changes", args{"sessionId": id}), `+caf\\xe9\n`, "not UTF-8")
	Contains(t, u.ok("diff", id), "+caf\xe9\n")
	u.ok("apply", id)
}

func TestJSONSteersNoTerminal(t *testing.T) {
	t.Parallel()
	u := newUser(t, Say("a\u009b2J\u202eb"))
	for _, output := range []string{u.ok("run", "--cd", Dir(t, nil), "--json", "x"), u.ok("ls", "--json"), u.ok("logs", "--json", "1")} {
		Contains(t, output, `a\u009b2J\u202eb`)
		Lacks(t, output, "\u009b", "\u202e")
	}
}

func TestPolicyCheckNamesWhatHidesNothing(t *testing.T) {
	t.Parallel()
	dir := Dir(t, Files{"private/a": ""})
	Put(t, dir, Files{".paddock.toml": "hide = ['" + dir + "/private', 'privat/']"})
	said := newUser(t, Echo).run("policy", "check", "--cd", dir)
	Equal(t, said.code, 0)
	Contains(t, said.stderr, `hide has "privat/", which matches no file`)
	Lacks(t, said.stderr, "/private\"")
}
