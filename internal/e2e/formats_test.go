package e2e

import (
	"database/sql"
	"io/fs"
	"os"
	"strings"
	"testing"

	. "github.com/paddock/paddock/internal/testenv"
)

// TestFormatOneOpensWhole takes up a state directory as the first release wrote it. Its files never change.
func TestFormatOneOpensWhole(t *testing.T) {
	t.Parallel()
	u, dir := newUser(t, obedient), Dir(t, Files{"edited": "old\n", "removed": "gone\n"})
	Check(t, fs.WalkDir(os.DirFS("testdata/format1"), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			Put(t, u.state, Files{name: strings.ReplaceAll(read(t, "testdata/format1/"+name), "/PROJECT", dir)})
		}
		return err
	}))
	db := Must(sql.Open("sqlite", u.state+"/delegations.db"))(t)
	Must(db.ExecContext(t.Context(), read(t, u.state+"/delegations.sql")))(t)
	Check(t, db.Close())

	Contains(t, u.ok("show", "kept"), "completed", "Answer:    finished")
	Contains(t, u.ok("diff", "kept"), "-old\n+new\n", "-gone\n", "+made\n")
	Contains(t, u.ok("run", "--session", "kept", "cat edited added"), "new\nmade")
	Contains(t, string(u.model.Requests()[0].Body), "echo finished")
	u.ok("apply", "kept")
	Equal(t, Host(t, dir, "grep", "-r", "", "added", "edited")+Host(t, dir, "ls"), "added:made\nedited:new\nadded\nedited\n")
}
