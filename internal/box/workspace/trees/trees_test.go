package trees

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"testing"

	"github.com/paddock/paddock/internal/host"
	"github.com/paddock/paddock/internal/host/env"
	. "github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/policy"
)

func TestMain(m *testing.M) { Main(m) }

func TestACopyIsCheckedAfterItIsSent(t *testing.T) {
	p := &Project{Host: host.New(env.Process(), io.Discard)}
	defer p.Host.Close()
	Check(t, p.Open(Dir(t, Files{"a": ""}), policy.Default()))
	defer p.Close()
	Check(t, p.Scan(t.Context()))
	main := p.Main()
	sent := func(file string) bool { return file == "a" }
	Check(t, p.CheckSent(main, sent))

	Check(t, os.Symlink("a", main.Dir+"/.env"))
	Equal(t, errors.Is(p.CheckSent(main, sent), ErrMasksMoved), true)

	Check(t, os.RemoveAll(main.Dir))
	Equal(t, errors.Is(p.CheckSent(main, sent), fs.ErrNotExist), true)
}

func TestWorktreeFromWindowsFindsItsGitDirectory(t *testing.T) {
	for pointer, want := range map[string]string{
		"gitdir: C:/Users/me/app/.git/worktrees/w\r\n": "gitdir: /c/Users/me/app/.git/worktrees/w\n",
		"gitdir: /home/me/app/.git/worktrees/w\n":      "",
		"gitdir: ../app/.git/worktrees/w\n":            "",
	} {
		standIn := ""
		for _, m := range gitPointer(&Tree{Dir: Dir(t, Files{".git": pointer})}) {
			standIn += m.Content
		}
		Equal(t, standIn, want)
	}
}
