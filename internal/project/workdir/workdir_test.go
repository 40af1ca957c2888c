package workdir

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/paddock/paddock/internal/host/env"
	. "github.com/paddock/paddock/internal/testenv"
)

func TestMain(m *testing.M) { Main(m) }

func TestResolve(t *testing.T) {
	top := Dir(t, Files{"me/code/f": "", "me/.ssh/keys/f": "", "me/.config/gh/f": "", "me/.config/nvim/f": "", "me/.codex/worktrees/w/f": "",
		"dotfiles/aws/f": "", "other/.GnuPG/f": "", "state/layers/f": ""})
	t.Setenv("HOME", top+"/me")
	t.Setenv("PADDOCK_STATE_DIR", top+"/state")
	Check(t, os.Symlink(top+"/me", top+"/me/code/up"))
	Check(t, os.Symlink(top+"/dotfiles/aws", top+"/me/.aws"))
	for dir, want := range map[string]string{
		"/": "root directory", "/etc": "system directory", "/proc/self": "system directory",
		top: "home directory", top + "/me/": "home directory", top + "/me/code/..": "home directory", top + "/me/code/up": "home directory",
		top + "/me/.ssh/keys": "credentials", top + "/me/.config": "credentials", top + "/me/.config/gh": "credentials", top + "/me/.codex": "credentials",
		top + "/dotfiles": "credentials", top + "/other/.GnuPG": "credentials",
		top + "/state/layers": "Paddock's own", "": "relative", "~/code": "relative",
	} {
		_, err := Resolve(env.Process(), dir)
		Fails(t, err, want)
	}
	for _, dir := range []string{"me/code", "me/.config/nvim", "me/.codex/worktrees/w"} {
		Equal(t, Must(Resolve(env.Process(), top+"/me/code/up/../"+dir))(t), filepath.Join(top, dir))
	}
}

func TestAStateDirectoryThatCannotBeMadeIsNotBlamedOnTheProject(t *testing.T) {
	dir := Dir(t, nil)
	t.Chdir(dir)
	t.Setenv("PADDOCK_STATE_DIR", Dir(t, Files{"file": ""})+"/file/state")
	_, err := Resolve(env.Process(), dir)
	Fails(t, err, "set PADDOCK_STATE_DIR")
	Lacks(t, err.Error(), "refusing")
}

func TestCheckFile(t *testing.T) {
	home := Dir(t, Files{".config/gh/hosts.yml": ""})
	t.Setenv("HOME", home)
	for _, file := range []string{home + "/prod.log", home + "/Desktop/a.png", "/tmp/a.png", "/var/log/syslog"} {
		Check(t, CheckFile(env.Process(), file))
	}
	for _, file := range []string{home + "/.bash_history", home + "/.ssh/config", home + "/.config/gh/state", "/etc/shadow", "/proc/1/environ"} {
		Fails(t, CheckFile(env.Process(), file), "refusing")
	}
}

func TestInside(t *testing.T) {
	Equal(t, Inside(`C:\Users\me\my code`), "/c/Users/me/my code")
	Equal(t, Inside("/:odd"), "/:odd")
}
