package box

import (
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/box/workspace"
	. "github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/policy"
)

func TestCommandsSeeTheLimitOnCPUs(t *testing.T) {
	// Not parallel: sandboxes get their processors in turn.
	withCPUs := func(cpus float64) *testBox {
		return open(t, Dir(t, nil), withLimits(func(l *policy.Limits) { l.CPUs = cpus }))
	}
	if testCluster() == nil && Must(testHost.Docker(t.Context()))(t).Info().CPUs < 2 {
		t.Skip("needs an engine with two processors")
	}
	Equal(t, withCPUs(1.1).ok("nproc"), "2\n")
	const count = `nproc; python3 -c 'import os; print(len(os.sched_getaffinity(0)), os.environ["PYTHON_CPU_COUNT"])'`
	used := map[string]bool{}
	for range 3 {
		b := withCPUs(0.5)
		Equal(t, b.ok(count), "1\n1 1\n")
		used[b.ok("grep Cpus_allowed_list /proc/self/status")] = true
	}
	Equal(t, len(used) > 1, true)
}

func TestGitWorksWhereTheRepositoryItselfRequiresLFS(t *testing.T) {
	t.Parallel()
	large := strings.Repeat("\x00large", 100_000)
	for _, kind := range []string{workspace.CopyKind, workspace.MirrorKind} {
		if onlyMirrors() && kind != workspace.MirrorKind {
			continue
		}
		dir := Repo(t, Files{"notes": "one\n"})
		Host(t, dir, "sh", "-ec", `git lfs install --local; git lfs track '*.png'
			git config filter.lfs.process "/opt/elsewhere/git-lfs filter-process"`)
		Put(t, dir, Files{"picture.png": large, "empty.png": "", "a b.png": "small"})
		Host(t, dir, "git", "-c", "filter.lfs.process=git-lfs filter-process", "add", ".")
		Host(t, dir, "git", "-c", "filter.lfs.process=git-lfs filter-process", "commit", "-qm", "pictures")
		// The files must be read again to be compared.
		Host(t, dir, "touch", "-d", "@1", "picture.png", "empty.png", "a b.png")

		readOnly := open(t, dir, withKind(kind))
		Equal(t, readOnly.ok("git status --short; git diff"), "")
		s := openStaged(t, dir, kind)
		Equal(t, s.ok("test ! -e /usr/bin/git-lfs; git status --short; git diff"), "")
		Contains(t, s.ok("echo x >>picture.png; git status --short; git diff"), " M picture.png", "-size 600000\n", "+size 600002\n")
		// The checkout and the commit run the hooks of Git LFS.
		Equal(t, s.ok("git commit -qam more; git checkout -q HEAD~; wc -c <picture.png; git status --short"), "600000\n")
		Contains(t, s.sh("git lfs pull"), "needs the real git-lfs", "image.setup")
	}
}

func TestOverlayNoticesASwitchOfBranchInAReftable(t *testing.T) {
	t.Parallel()
	if onlyMirrors() {
		t.Skip("a mirror's view never changes")
	}
	dir := Dir(t, nil)
	RecentGit(t, dir, "git init -q --ref-format=reftable; git commit -q --allow-empty -m first; git branch other")
	s := openStaged(t, dir, workspace.OverlayKind)
	s.ok("true")
	before := s.told()
	// Only the refs come back, since a replaced directory would be a reason of its own.
	change := func(command string) {
		copied := Dir(t, nil)
		Host(t, dir, "cp", "-r", ".git", copied)
		RecentGit(t, copied, command)
		Host(t, dir, "cp", "-r", copied+"/.git/reftable", ".git")
		s.ok("true")
	}
	change("git tag tag")
	Equal(t, s.told(), before)
	change("git switch -q other")
	Contains(t, s.told(), "the user switched the project's branch")
}
