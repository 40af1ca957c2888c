package box

import (
	"context"
	"fmt"
	"net"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/paddock/paddock/internal/box/workspace"
	"github.com/paddock/paddock/internal/config"
	"github.com/paddock/paddock/internal/engine"
	. "github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/policy"
)

// caseless returns a directory on a file system that ignores letter case, as a Mac's does.
func caseless(t *testing.T, files Files) string {
	NeedRoot(t)
	base := Dir(t, Files{"mount/.keep": ""})
	Host(t, base, "sh", "-ec", "PATH=$PATH:/usr/sbin; truncate -s 16M disk; mkntfs -FQq disk 2>/dev/null; lowntfs-3g -o ignore_case,fmask=133,dmask=022 disk mount")
	t.Cleanup(func() { Host(t, base, "umount", "--lazy", "mount") })
	Put(t, base+"/mount/project", files)
	return base + "/mount/project"
}

func TestNoSpellingOpensAHiddenFile(t *testing.T) {
	t.Parallel()
	dir := caseless(t, Files{".env": canary, "conf/id_rsa": canary, "plain": "plain\n"})
	const script = "cat .ENV .Env CONF/ID_RSA conf/Id_rsa plain; getent hosts localhost"
	mounted := func(c *Config) { c.Policy.Mounts = []policy.Mount{{Source: dir, Target: "/data"}} }
	hides := func(b *testBox) {
		report := b.sh("cd /data 2>/dev/null; " + script)
		Contains(t, report, "plain\n", "localhost")
		Lacks(t, report, canary)
	}
	hides(open(t, dir))
	hides(openStaged(t, dir, "").testBox)
	hides(open(t, dir, withMode(policy.ReadWrite)))
	hides(open(t, Dir(t, nil), mounted, withMode(policy.ReadWrite)))
	needsLocal(t)
	// The control has the covers that a tree gets elsewhere, and nothing else.
	cover := Dir(t, Files{"cover": ""}) + "/cover"
	control := open(t, dir, func(c *Config) {
		c.unmasked = true
		c.adjust = func(spec *engine.Spec) {
			spec.Mounts = append(spec.Mounts, engine.Mount{Kind: engine.Bind, Source: cover, Target: dir + "/.env"})
		}
	})
	Equal(t, control.ok("cat .env .ENV"), canary)

	config := Config{Sandbox: config.Sandbox{Dir: dir, Policy: policy.Default()}}
	config.Workspace = workspace.BindKind
	_, err := Open(t.Context(), testHost, config)
	Fails(t, err, "ignores letter case", `workspace = "auto"`)
}

func TestRenameOfOnlyLetterCase(t *testing.T) {
	t.Parallel()
	files := Files{"button.tsx": "b\n", "edited.ts": tenLines, "parts/a": "a\n", "views/v": "v\n", "views/.env": canary}
	dir := caseless(t, files)
	s := openStaged(t, dir, "")
	s.ok("mv button.tsx Button.tsx; mv edited.ts Edited.ts; echo 11 >> Edited.ts; mv parts Parts; mv views Views")
	renames := []string{"R  button.tsx -> Button.tsx", "R  edited.ts -> Edited.ts", "R  parts/a -> Parts/a", "R  views/v -> Views/v"}
	s.reopen()
	s.ok("true")
	Equal(t, s.status(), renames)
	s.mustApply()
	// This file system lists every name in lower case.
	Equal(t, snapshot(t, dir), Files{"button.tsx": "b\n", "edited.ts": tenLines + "11\n", "parts/a": "a\n", "views/v": "v\n", "views/.env": canary})
	Must(s.layer.Undo())(t)
	Equal(t, snapshot(t, dir), files)

	s.ok("echo 1 > twin; echo 2 > Twin")
	Fails(t, s.apply(), "twin: this file system cannot tell it from Twin")
	Equal(t, snapshot(t, dir), files)
}

func TestLocalValuesOfATrackedFileAreHidden(t *testing.T) {
	everyMode(t, func(t *testing.T, mode option) {
		dir := Repo(t, Files{".env": "KEY=\n", "fixture.pem": "fixture\n", ".gitignore": ""})
		Put(t, dir, Files{".env.local": "stashed"})
		Host(t, dir, "sh", "-ec", "git stash -qu; git stash pop -q; git update-index --skip-worktree .env")
		Put(t, dir, Files{".env": "KEY=" + canary})
		b := open(t, dir, mode)
		report := b.sh("cat .env fixture.pem; git diff")
		Contains(t, report, "fixture\n")
		Lacks(t, report, canary)
		Contains(t, b.told(), "hold a copy of the hidden .env.local,", "No commit or stash has it, so `git gc")
		Lacks(t, b.told(), "drop")
	})
}

// churn calls change many times a second, as a development server might, until the test ends.
func churn(t *testing.T, change func(round int)) {
	var running sync.WaitGroup
	running.Go(func() {
		for round := 0; t.Context().Err() == nil; round++ {
			change(round)
			time.Sleep(20 * time.Millisecond)
		}
	})
	t.Cleanup(running.Wait)
}

func TestSecretThatIsRewrittenInPlaceStopsNothing(t *testing.T) {
	everyMode(t, func(t *testing.T, mode option) {
		dir := Dir(t, Files{".env": canary})
		churn(t, func(round int) { _ = os.WriteFile(dir+"/.env", fmt.Append(nil, canary, round), 0o644) })
		b := open(t, dir, mode)
		for range 5 {
			Equal(t, b.ok("sleep 0.1; grep -s canary .env || echo closed"), "closed\n")
		}
	})
}

func TestSocketsThatComeAndGoStopNothing(t *testing.T) {
	everyMode(t, func(t *testing.T, mode option) {
		dir := Must(os.MkdirTemp("", "sockets"))(t) //nolint:usetesting // A socket's path must be short.
		t.Cleanup(func() { _ = os.RemoveAll(dir) })
		lasting := Must(new(net.ListenConfig).Listen(t.Context(), "unix", dir+"/lasting"))(t)
		defer lasting.Close()
		churn(t, func(round int) {
			if listener, err := new(net.ListenConfig).Listen(context.Background(), "unix", fmt.Sprint(dir, "/", round)); err == nil {
				time.AfterFunc(60*time.Millisecond, func() { _ = listener.Close() })
			}
		})
		b := open(t, dir, mode)
		for range 5 {
			Contains(t, b.ok(`python3 -c 'import socket; print("open" if socket.socket(socket.AF_UNIX).connect_ex("lasting") == 0 else "closed")'`), "closed\n")
		}
	})
}

func TestSecretThatKeepsBeingReplacedLeadsToACopy(t *testing.T) {
	needsLocal(t)
	t.Parallel()
	dir := Dir(t, Files{".env": canary})
	churn(t, func(round int) {
		saving := fmt.Sprint(dir, "/.env.", round)
		_ = os.WriteFile(saving, []byte(canary), 0o644)
		_ = os.Rename(saving, dir+"/.env")
	})
	b := open(t, dir)
	for range 5 {
		Lacks(t, b.ok("cat .env* || true"), canary)
	}
	Contains(t, b.told(), "now has a copy")
}
