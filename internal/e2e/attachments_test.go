package e2e

import (
	"bytes"
	"image"
	"image/png"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/paddock/paddock/internal/testenv"
	. "github.com/paddock/paddock/internal/testenv/scripted"
)

func (u *user) keptAttachments() []string {
	return Must(filepath.Glob(filepath.Join(u.state, "attachments", "*", "*")))(u.t)
}

func TestAttachments(t *testing.T) {
	t.Parallel()
	const key = "pay-7Kq2vX9mLp4RtZ81"
	const look = "touch made; cd /.paddock/attachments; ls; grep -h FATAL *; touch x prod.log; exit 0"
	for _, workspace := range []string{"auto", "mirror", "copy"} {
		u := newUser(t, obedient)
		Put(t, u.config, Files{"config.toml": "[sandbox]\nworkspace = '" + workspace + "'\n"})
		dir := Repo(t, Files{"a": ""})
		Put(t, dir, Files{".env": "PAY_KEY=" + key + "\n"})
		logs := Dir(t, Files{"prod.log": strings.Repeat("all is well\n", 100_000) + "FATAL with " + key + "\n"})
		r := u.pipe("FATAL piped\n", "run", "--cd", dir, "--mode=staged", "--attach", logs+"/prod.log",
			"--verify", "test ! -e /.paddock/attachments/prod.log && echo not in a check", look)
		Contains(t, r.stdout, "input.txt\nprod.log\n", "FATAL piped", "FATAL with [hidden: PAY_KEY in .env]", "'prod.log': Read-only file system")
		Lacks(t, r.stderr, "failed")
		first := string(u.model.Requests()[0].Body)
		Contains(t, first, "/.paddock/attachments/prod.log (1.2MB)")
		Lacks(t, first, "all is well")

		// A follow-up has the earlier files as they were, and its own beside them.
		Put(t, logs, Files{"prod.log": "FATAL later\n"})
		h, id := u.serve(), decode[[]struct {
			ID string `json:"session_id"`
		}](t, u.ok("ls", "--json"))[0].ID
		h.call("follow_up", args{"sessionId": id, "prompt": look, "attachments": []string{logs + "/prod.log"}})
		Contains(t, h.wait(id)[0].LastText, "prod-2.log", "FATAL later", "FATAL with [hidden")
		Equal(t, len(u.keptAttachments()), 3)
		h.call("forget", args{"sessionId": id, "discard_changes": true})
		Equal(t, len(u.keptAttachments()), 0)
	}
}

func TestAttachmentsThatAreRefused(t *testing.T) {
	t.Parallel()
	u := newUser(t, Say("done"))
	dir := Dir(t, Files{"ok.log": "x", ".env": "A=b", "private/a.log": "x", ".ssh/known_hosts": "x", ".paddock.toml": "hide = ['private']\n"})
	Check(t, os.Symlink(".env", dir+"/link.log"))
	Put(t, u.config, Files{"config.toml": "roots = ['" + dir + "']\n"})
	h := u.serve()
	for file, cause := range map[string]string{
		".env": "hidden", "link.log": "hidden", "private/a.log": "hides", ".ssh/known_hosts": "credentials", "private": "directory",
		"missing.log": "check the path", Dir(t, Files{"a.log": "x"}) + "/a.log": "outside the roots", u.config + "/config.toml": "Paddock's own",
	} {
		h.fail("spawn", args{"prompt": "x", "cwd": dir, "attachments": []string{"ok.log", file}}, "attachment", cause)
	}
	h.fail("spawn_batch", args{"cwd": dir, "attachments": []string{"ok.log"}, "tasks": []args{{"prompt": "x"}, {"prompt": " "}}}, "empty")
	redirected := u.command("run", "--cd", dir, "x")
	redirected.Stdin = Must(os.Open(dir + "/.env"))(t)
	said, _ := redirected.CombinedOutput()
	Contains(t, string(said), ".env, a hidden file")
	Equal(t, len(u.keptAttachments())+len(u.model.Requests()), 0)
}

func TestAnAttachedPicture(t *testing.T) {
	t.Parallel()
	var shot bytes.Buffer
	Check(t, png.Encode(&shot, image.NewGray(image.Rect(0, 0, 40, 30))))
	const key = "pay-7Kq2vX9mLp4RtZ81"
	u, dir := newUser(t, Say("done")), Dir(t, Files{"Screen Shot.png": shot.String(), ".env": "PAY_KEY=" + key, "a.log": "sent " + key})
	Equal(t, u.pipe(shot.String(), "run", "--cd", dir, "x").code, 0)
	h := u.serve()
	h.call("delegate_agentic_task", args{"task": "x", "working_dir": dir, "attachments": []string{"Screen Shot.png"}})
	h.call("delegate_task", args{"prompt": "x", "attachments": []string{dir + "/Screen Shot.png", dir + "/a.log"}})
	for i, want := range []string{"attachments/input.png", "attachments/Screen_Shot.png", `a.log:\nsent [hidden: PAY_KEY in .env]`} {
		Contains(t, string(u.model.Requests()[i].Body), want, "data:image/png;base64,")
	}
}

func TestALogFromElsewhereIsMaskedWithoutASandbox(t *testing.T) {
	t.Parallel()
	const key = "pay-7Kq2vX9mLp4RtZ81"
	u := newUser(t, Say("done"))
	u.workDir = Dir(t, Files{".env": "PAY_KEY=" + key})
	log := Dir(t, Files{"a.log": "sent " + key}) + "/a.log"
	Contains(t, u.serve().call("delegate_task", args{"prompt": "x", "attachments": []string{log}}), "were masked: PAY_KEY")
	Lacks(t, string(u.model.Requests()[0].Body), key)
}

func TestASlowPipeIsWaitedForAndAnUnusedOneIsNot(t *testing.T) {
	t.Parallel()
	u, dir := newUser(t, Say("done")), Dir(t, nil)
	pipeline := u.command("run", "--cd", dir, "x")
	pipeline.Args = append([]string{"sh", "-c", `(sleep 2; echo late) | "$@"`, "sh"}, pipeline.Args...)
	pipeline.Path = "/bin/sh"
	Must(pipeline.Output())(t)
	Contains(t, u.model.Requests()[0].Last(), "input.txt (5B)")

	unused := u.command("run", "--cd", dir, "x")
	Must(unused.StdinPipe())(t)
	Contains(t, string(Must(unused.CombinedOutput())(t)), "nothing is attached", "done")
}
