package e2e

import (
	"database/sql"
	"io/fs"
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	. "github.com/paddock/paddock/internal/testenv"
)

// TestFormatOneOpensWhole takes up a state directory as the first release wrote it. Its files never change.
func TestFormatOneOpensWhole(t *testing.T) {
	t.Parallel()
	u, dir := newUser(t, obedient), Dir(t, Files{"edited": "old\n", "removed": "gone\n"})
	u.inherit("testdata/format1", dir)

	Contains(t, u.ok("show", "kept"), "completed", "Answer:    finished")
	Contains(t, u.ok("usage", "--by=project"), dir+"  1 ")
	Contains(t, u.ok("diff", "kept"), "-old\n+new\n", "-gone\n", "+made\n")
	Contains(t, u.ok("run", "--session", "kept", "cat edited added"), "new\nmade")
	Contains(t, string(u.model.Requests()[0].Body), "echo finished")
	u.ok("apply", "kept")
	Equal(t, Host(t, dir, "grep", "-r", "", "added", "edited")+Host(t, dir, "ls"), "added:made\nedited:new\nadded\nedited\n")
}

// TestFormatTwoOpensWhole does so for the second release. The session made two attempts, was applied, and had a follow-up.
func TestFormatTwoOpensWhole(t *testing.T) {
	t.Parallel()
	u, dir := newUser(t, obedient), Dir(t, Files{"edited": "new\n"})
	u.inherit("testdata/format2", dir)

	Contains(t, u.ok("show", "1"), "verdict: passed", "try 2: ")
	Contains(t, u.ok("usage"), "2 of 2 (100%)", "1 of 2 (50%)")
	Contains(t, u.run("rm", "kept").stderr, "not applied")
	Equal(t, u.ok("undo", "kept"), "undone edited\nundone removed\n")
	Equal(t, Host(t, dir, "grep", "-r", "", "edited", "removed"), "edited:old\nremoved:only copy\n")
	Contains(t, u.ok("diff", "kept"), "-old\n+new\n", "-only copy\n", "+made\n")
	Contains(t, u.ok("run", "--session", "kept", "--attempts=2", "cat edited added"), "new\nmade")
	Contains(t, string(u.model.Requests()[0].Body), "echo finished", "echo followed")
	u.ok("apply", "kept")
	Equal(t, Host(t, dir, "sh", "-c", "grep -r '' * | sort"), "added:made\nedited:new\n")
}

// inherit gives the user a state directory that a release wrote for a project.
func (u *user) inherit(fixture, project string) {
	t := u.t
	copyFixture(t, fixture, u.state, project)
	db := Must(sql.Open("sqlite", u.state+"/delegations.db"))(t)
	Must(db.ExecContext(t.Context(), string(Must(os.ReadFile(u.state+"/delegations.sql"))(t))))(t)
	Check(t, db.Close())
}

func copyFixture(t testing.TB, from, to, project string) {
	Check(t, fs.WalkDir(os.DirFS(from), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			Put(t, to, Files{name: strings.ReplaceAll(read(t, from+"/"+name), "/PROJECT", project)})
		}
		return err
	}))
}

// TestOverlayOfFormatOne takes up the layer of `mv app svc; echo new > edited; mkdir out; echo built > out/o`,
// as the first release left it after a delegation, and after a kill in a later call.
func TestOverlayOfFormatOne(t *testing.T) {
	t.Parallel()
	NeedRoot(t)
	for _, killed := range []bool{false, true} {
		u := newUser(t, obedient)
		dir := Dir(t, Files{"app/main": "main\n", "app/sub/deep": "deep\n", "edited": "old\n", ".gitignore": "out/\n"})
		id := sessionOf(u.run("run", "--cd", dir, "--mode", "staged", "true").stderr)
		layer := u.state + "/layers/" + id
		Check(t, os.RemoveAll(layer))
		copyFixture(t, "testdata/format1-overlay", layer, dir)
		// Git cannot hold the whiteout, the empty directory and the attributes of the upper layer.
		Check(t, unix.Mknod(layer+"/upper/app", unix.S_IFCHR, 0))
		Check(t, os.Mkdir(layer+"/upper/svc", 0o755))
		Check(t, unix.Setxattr(layer+"/upper/svc", "trusted.overlay.redirect", []byte("app"), 0))
		Check(t, unix.Setxattr(layer+"/upper/out", "trusted.overlay.opaque", []byte("y"), 0))
		record := strings.Replace(read(t, layer+"/layer.json"), "2026-12-26T20:31:13.671183036Z", time.Now().Format(time.RFC3339Nano), 1)
		want := ""
		if killed {
			record = strings.Replace(record, `"files"`, `"unsettled":true,"files"`, 1)
			Put(t, layer, Files{"upper/late": "late\n"})
			want = "late:late\n"
		}
		Put(t, layer, Files{"layer.json": record})

		Contains(t, u.ok("diff", id), "rename from app/sub/deep\nrename to svc/sub/deep\n", "-old\n+new\n")
		Contains(t, u.ok("run", "--session", id, "cat svc/main svc/sub/deep edited out/o; test ! -e app"), "main\ndeep\nnew\nbuilt\n")
		u.ok("apply", id)
		Contains(t, u.ok("run", "--session", id, "cat svc/sub/deep"), "deep\n")
		u.ok("apply", id)
		Equal(t, Host(t, dir, "sh", "-c", "grep -r '' * | sort"), "edited:new\n"+want+"svc/main:main\nsvc/sub/deep:deep\n")
	}
}
