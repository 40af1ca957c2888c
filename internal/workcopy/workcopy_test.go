package workcopy_test

import (
	"context"
	"fmt"
	"io"
	"os"
	"testing"
	"time"

	"github.com/paddock/paddock/internal/box"
	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/delegate"
	"github.com/paddock/paddock/internal/host"
	"github.com/paddock/paddock/internal/host/env"
	. "github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/internal/testenv/memcopy"
	"github.com/paddock/paddock/internal/wire"
	"github.com/paddock/paddock/internal/workcopy"
	"github.com/paddock/paddock/policy"
)

func TestMain(m *testing.M) { Main(m, testHost.Close) }

var testHost = host.New(env.Process(), io.Discard)

const command = "grep -qx 42 answer"

// A project is one delegation's, of any kind.
type project interface {
	workcopy.Project
	workcopy.Checker
	Kept() (workcopy.Copy, error)
}

// A session makes the project of each delegation, and does a delegate's work in a copy.
type session struct {
	next func() project
	// write leaves the copy closed. With lost, its record misses a last write.
	write func(c workcopy.Copy, files Files, lost bool)
}

func inMemory(*testing.T) session {
	p := &memcopy.Project{Files: Files{"answer": "0\n", "other": "o\n"}}
	p.Command = func(_ context.Context, files memcopy.Files) (int, string) {
		if files["answer"] == "42\n" {
			return 0, ""
		}
		return 1, ""
	}
	write := func(c workcopy.Copy, files Files, lost bool) {
		c.(*memcopy.Copy).Write(files)
		if lost {
			c.(*memcopy.Copy).LoseRecord()
		}
		_ = c.Close()
	}
	return session{next: func() project { return p }, write: write}
}

func onDisk(t *testing.T, kind string, mode policy.Mode) session {
	NeedEngine(t)
	config := box.Config{Layer: t.TempDir()}
	config.Dir, config.Workspace, config.Policy = Dir(t, Files{"answer": "0\n", "other": "o\n"}), kind, policy.Default()
	config.Policy.Mode, config.Policy.MaxMode = mode, mode
	var delegation int64
	next := func() project {
		delegation++
		return &workcopy.Stored{Host: testHost, Config: config, Delegation: delegation}
	}
	write := func(c workcopy.Copy, files Files, lost bool) {
		sandbox := Must(c.Open(t.Context(), delegate.Needs{}))(t)
		for name, content := range files {
			script := fmt.Sprintf("printf %%s '%s' > %s; test -s %[2]s || rm %[2]s", content, name)
			_, _, err := sandbox.Shell(t.Context(), script, 0)
			Check(t, err)
		}
		if !lost {
			Check(t, c.Close())
			return
		}
		// Without that directory a layer takes no content, as on a full disk.
		objects := Must(changes.LayersAt(testHost.Env, config.Layer).Kept())(t).Dir + "/objects"
		Check(t, os.Rename(objects, objects+"-away"))
		Contains(t, Must(sandbox.WriteFile(t.Context(), "last", "lost\n"))(t), "could not be recorded")
		Fails(t, c.Close(), "record the last changes")
		Check(t, os.Rename(objects+"-away", objects))
	}
	return session{next: next, write: write}
}

// everyKind holds the copies in memory and those on disk to the same behaviour, in the given modes.
func everyKind(t *testing.T, test func(*testing.T, session), modes ...policy.Mode) {
	t.Parallel()
	t.Run("memory", func(t *testing.T) { test(t, inMemory(t)) })
	for _, mode := range modes {
		for _, kind := range []string{"", "mirror", "copy"} {
			t.Run(fmt.Sprint(mode, " ", kind), func(t *testing.T) {
				t.Parallel()
				test(t, onDisk(t, kind, mode))
			})
		}
	}
}

func contents(work workcopy.Work) Files {
	files := Files{}
	for _, edit := range work.Edits {
		files[edit.Path] = edit.Before.Content + "→" + edit.After.Content
	}
	return files
}

// begin returns the first try's copy, which the session then keeps.
func begin(t *testing.T, p project, several bool) (workcopy.Work, workcopy.Copy) {
	start := Must(p.Begin(t.Context(), several))(t)
	first := Must(p.Fork(1))(t)
	Check(t, p.Keep(first))
	return start, first
}

func TestEachTryHasItsOwnCopyAndOneIsKept(t *testing.T) {
	everyKind(t, func(t *testing.T, s session) {
		p := s.next()
		_, earlier := begin(t, p, false)
		s.write(earlier, Files{"earlier": "e\n"}, false)
		Check(t, p.End())

		p = s.next()
		start, first := begin(t, p, true)
		Equal(t, contents(start), Files{"earlier": "→e\n"})
		s.write(first, Files{"earlier": "", "answer": "41\n"}, false)
		second := Must(p.Fork(2))(t)
		Equal(t, Must(second.Work())(t).Revision, start.Revision)
		s.write(second, Files{"answer": "42\n"}, false)
		Equal(t, contents(Must(Must(p.Kept())(t).Work())(t)), Files{"answer": "0\n→41\n"})
		Check(t, p.Keep(second))
		Check(t, p.End())

		p = s.next()
		_, later := begin(t, p, false)
		s.write(later, Files{"other": ""}, false)
		Check(t, p.End())
		Equal(t, contents(Must(Must(p.Kept())(t).Work())(t)), Files{"answer": "0\n→42\n", "earlier": "→e\n", "other": "o\n→"})
		Equal(t, contents(Must(first.Work())(t)), Files{"answer": "0\n→41\n"})
		Equal(t, contents(Must(second.Work())(t)), Files{"answer": "0\n→42\n", "earlier": "→e\n"})
	}, policy.Staged)
}

func TestChecksRunOnVariationsOfACopy(t *testing.T) {
	everyKind(t, func(t *testing.T, s session) {
		p := s.next()
		_, c := begin(t, p, false)
		Equal(t, p.ReadFile("answer")+p.ReadFile("missing"), "0\n")
		Equal(t, Must(p.Baseline(t.Context(), command, nil, func() {}))(t).Code, 1)
		s.write(c, Files{"answer": "42\n", "new": "n\n", "other": ""}, false)
		code := func(v changes.Variation) int {
			return Must(p.Test(t.Context(), c, workcopy.Check{Command: command, Variation: v}))(t).Code
		}
		Equal(t, code(changes.Variation{}), 0)
		Equal(t, code(changes.Variation{Without: map[wire.Path]bool{"answer": true}}), 1)
		Equal(t, code(changes.Variation{With: []patch.File{{Path: "answer", Mode: patch.Regular, Content: "7\n"}}}), 1)
		Equal(t, contents(Must(c.Work())(t)), Files{"answer": "0\n→42\n", "new": "→n\n", "other": "o\n→"})
		var listed []string
		for _, change := range Must(c.Changes())(t).Files {
			listed = append(listed, change.Porcelain())
		}
		Equal(t, listed, []string{" M answer", "?? new", " D other"})
		Check(t, p.End())
	}, policy.Staged, policy.ReadWrite)
}

func TestWorkThatIsNotAllOnRecordCannotBeChecked(t *testing.T) {
	everyKind(t, func(t *testing.T, s session) {
		p := s.next()
		_, c := begin(t, p, false)
		s.write(c, Files{"answer": "42\n"}, true)
		_, err := c.Work()
		Equal(t, err, workcopy.ErrIncomplete)
		Equal(t, Must(c.Changes())(t).Incomplete, true)
		Check(t, p.End())
	}, policy.Staged, policy.ReadWrite)
}

func TestOneDelegationAtATimeHasASession(t *testing.T) {
	everyKind(t, func(t *testing.T, s session) {
		p := s.next()
		begin(t, p, true)
		impatient, giveUp := context.WithTimeout(t.Context(), 30*time.Millisecond)
		defer giveUp()
		_, err := s.next().Begin(impatient, false)
		Equal(t, err, context.DeadlineExceeded)
		Check(t, p.End())
		p = s.next()
		begin(t, p, false)
		Check(t, p.End())
	}, policy.Staged)
}
