package trust

import (
	"fmt"
	"sync"
	"testing"

	"github.com/paddock/paddock/internal/host/env"
	. "github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/policy"
)

func TestMain(m *testing.M) { Main(m) }

func newEnv(t *testing.T) env.Env { return env.Process().With("PADDOCK_STATE_DIR", Dir(t, nil)) }

func TestGrantHoldsForJustThoseWideningsOfThatFile(t *testing.T) {
	e := newEnv(t)
	allow := func(file, hosts string, line int) []policy.Widening {
		return []policy.Widening{{File: file, Line: line, Key: "network.allow", Value: hosts}}
	}
	Equal(t, Granted(e, allow("/a", "one", 1)), false)
	Check(t, Grant(e, allow("/a", "one", 1)))
	Equal(t, Granted(e, allow("/a", "one", 9)), true)
	Equal(t, Granted(e, allow("/a", "two", 1)), false)
	Equal(t, Granted(e, allow("/b", "one", 1)), false)

	Check(t, Grant(e, allow("/a", "two", 1)))
	Equal(t, Granted(e, allow("/a", "one", 1)), false)
}

func TestChangedFilesStayMarkedUntilCleared(t *testing.T) {
	e := newEnv(t)
	files := []string{"/z", "/with\nline", "/a"}
	Check(t, MarkChanged(e, files[:2]))
	Equal(t, Must(Changed(e, files))(t), files[:2])
	Check(t, Clear(e, []string{"/z"}))
	Equal(t, Must(Changed(e, files))(t), files[1:2])
}

func TestMarksAtOnceAreAllKept(t *testing.T) {
	e := newEnv(t)
	var files []string
	var marking sync.WaitGroup
	for i := range 8 {
		file := fmt.Sprint("/", i)
		files = append(files, file)
		marking.Go(func() { Equal(t, MarkChanged(e, []string{file}), nil) })
	}
	marking.Wait()
	Equal(t, Must(Changed(e, files))(t), files)
}

func TestTrustFollowsARepositoryIntoItsWorktrees(t *testing.T) {
	e := env.Process().With("PADDOCK_STATE_DIR", t.TempDir())
	main := Repo(t, Files{"a": ""})
	linked := Dir(t, nil) + "/linked"
	clone := Dir(t, nil) + "/clone"
	Host(t, main, "git", "worktree", "add", "--quiet", linked)
	Host(t, main, "git", "clone", "--quiet", ".", clone)
	widenings := func(dir, verify string) []policy.Widening {
		file := dir + "/" + policy.FileName
		return []policy.Widening{{File: file, Key: "verify", Value: verify}, {File: file, Key: "image.dockerfile", Value: dir + "/Dockerfile"}}
	}
	Check(t, Grant(e, widenings(main, "make")))
	Equal(t, Granted(e, widenings(linked, "make")), true)
	Equal(t, Granted(e, widenings(linked, "other")), false)
	Equal(t, Granted(e, widenings(clone, "make")), false)

	Check(t, Grant(e, widenings(linked, "other")))
	Equal(t, Granted(e, widenings(main, "make")), true)
	Equal(t, Granted(e, widenings(main, "other")), false)

	Check(t, MarkChanged(e, []string{main + "/a"}))
	Equal(t, Must(Changed(e, []string{linked + "/a"}))(t), []string{linked + "/a"})
	Put(t, main, Files{"a": "only here"})
	Check(t, Clear(e, []string{linked + "/a"}))
	Equal(t, len(Must(Changed(e, []string{linked + "/a"}))(t)), 0)
	Equal(t, Must(Changed(e, []string{main + "/a"}))(t), []string{main + "/a"})
}
