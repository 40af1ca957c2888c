package repo_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/host/env"
	"github.com/paddock/paddock/internal/project/repo"
	. "github.com/paddock/paddock/internal/testenv"
)

func TestMain(m *testing.M) { Main(m) }

// shapes are the forms in which git keeps one and the same repository.
var shapes = map[string]struct{ init, after string }{
	"plain":      {},
	"split":      {after: "git update-index --split-index; echo 2 >> docs/1; git rm -q docs/2; git add -f docs/1; git commit -qm more"},
	"sparse":     {after: "git sparse-checkout set --sparse-index gen"},
	"many files": {init: "-c feature.manyFiles=true", after: "git update-index --index-version 4"},
	"sha256":     {init: "--object-format=sha256", after: "git gc -q"},
	"packed":     {after: "git gc -q --aggressive"},
	"id deltas":  {after: "git -c repack.useDeltaBaseOffset=false repack -adfq"},
	"detached":   {after: "git checkout -q --detach; git update-index --skip-worktree gen/kept.out"},
}

func TestEveryShapeOfRepositoryIsRead(t *testing.T) {
	long := strings.Repeat("a line that deltas share\n", 200)
	for name, shape := range shapes {
		t.Run(name, func(t *testing.T) {
			files := Files{".gitignore": "*.out\nbuild/\n", "gen/kept.out": long + "and more\n", "build/deep/kept": "k\n"}
			for i := range 200 {
				files[fmt.Sprint("docs/", i)] = fmt.Sprint(long, i)
			}
			dir := Dir(t, files)
			init := "git init -q " + shape.init
			if strings.HasPrefix(shape.init, "-c") {
				init = "git " + shape.init + " init -q"
			}
			Host(t, dir, "sh", "-ec", init+"; git add -f .; git commit -qm one\n"+shape.after)

			repository, _ := repo.Find(dir)
			index := Must(repository.Index())(t)
			for _, file := range strings.Fields(Host(t, dir, "git", "ls-files")) {
				Equal(t, index.Has(file), true)
			}
			Equal(t, index.Has("docs/2"), name != "split")
			Equal(t, index.Has("doc"), false)

			ignores := repo.NewIgnores(dir, nil)
			Equal(t, ignores.Ignored("gen/kept.out", false), false)
			Equal(t, ignores.Ignored("build", true), false)
			Equal(t, ignores.Ignored("build/deep/kept", false), false)
			Equal(t, ignores.Ignored("gen/new.out", false), true)

			var commits repo.Commits
			for _, file := range []string{"gen/kept.out", "docs/7", "docs/150"} {
				Equal(t, string(commits.Content(dir+"/"+file)), files[file])
				Equal(t, commits.Holds(dir+"/"+file, []byte(strings.ReplaceAll(files[file], "\n", "\r\n"))), true)
				Equal(t, commits.Holds(dir+"/"+file, []byte(long)), false)
			}
			Equal(t, commits.Has(dir+"/docs"), false)
			Equal(t, commits.Has(dir+"/docs/new"), false)
		})
	}
}

func TestDamagedIndexNeverMeansThatNothingIsTracked(t *testing.T) {
	dir := Repo(t, Files{".gitignore": "*.out\n"})
	Put(t, dir, Files{"kept.out": ""})
	Host(t, dir, "sh", "-ec", "git add -f kept.out; git update-index --index-version 4")
	whole := string(Must(os.ReadFile(dir + "/.git/index"))(t))
	for length := range len(whole) {
		Put(t, dir, Files{".git/index": whole[:length]})
		Equal(t, repo.NewIgnores(dir, nil).Ignored("kept.out", false), false)
		Equal(t, repo.NewIgnores(dir, nil).Ignored("new.out", false), true)
	}
}

func TestOuterRulesStopAtASubmodule(t *testing.T) {
	dir := Repo(t, Files{".gitignore": "*.c\nthird/\n"})
	module := Repo(t, Files{"a.c": "a\n", ".gitignore": "*.o\n"})
	Host(t, dir, "git", "-c", "protocol.file.allow=always", "submodule", "add", "--force", module, "third/lib")
	Host(t, dir, "git", "clone", "-q", module, "third/cloned")
	ignores := repo.NewIgnores(dir, nil)
	for file, want := range map[string]bool{"third/lib/a.c": false, "third/lib/new.c": false, "third/lib/a.o": true, "b.c": true, "third/cloned/a.c": true} {
		Equal(t, fmt.Sprint(file, ignores.Ignored(file, false)), fmt.Sprint(file, want))
	}
	Equal(t, new(repo.Commits).Holds(dir+"/third/lib/a.c", []byte("a\n")), true)
}

func TestDigestFollowsWhatIsStaged(t *testing.T) {
	dir := Repo(t, Files{"a": "a\n", "b": "", "c": "", "d": "", "e": "", "f": "", "g": "", "h": ""})
	digest := func() string {
		repository, _ := repo.Find(dir)
		return Must(repository.Index())(t).Digest()
	}
	before := digest()
	Host(t, dir, "sh", "-ec", "touch -d @1 a; git status")
	Equal(t, digest(), before)
	Host(t, dir, "git", "update-index", "--split-index")
	Equal(t, digest(), before)
	Host(t, dir, "sh", "-ec", "echo b > a; git add a")
	split := digest()
	Equal(t, split == before, false)
	Host(t, dir, "git", "update-index", "--no-split-index")
	Equal(t, digest(), split)
}

func TestSettings(t *testing.T) {
	dir := Repo(t, Files{"tools/watch": "", "shared.gitconfig": "[core]\n\thooksPath = tools/hooks\n[include]\n\tpath = shared.gitconfig\n"})
	home := Dir(t, Files{
		".gitconfig": "\uFEFF[Core]\r\n\tautoCRLF = input\r\n[includeIf \"gitdir:" + dir + "/\"]\r\n\tpath = here\r\n[includeIf \"gitdir:/elsewhere/\"]\r\n\tpath = there\r\n",
		"here":       "[core]\n\tautocrlf\n", "there": "[core]\n\tautocrlf = false\n", ".config/git/ignore": ".DS_Store\n",
	})
	t.Setenv("HOME", home)
	Host(t, dir, "git", "config", "core.fsmonitor", "sh tools/watch --quiet")
	Host(t, dir, "git", "config", "include.path", "../shared.gitconfig")
	repository, _ := repo.Find(dir)
	Equal(t, repository.UserSettings(env.Process()).Get("core.autocrlf"), "true")
	Equal(t, repository.UserSettings(env.Process()).UserFile(env.Process(), "core.excludesfile", "ignore"), ".DS_Store\n")
	files, hookDirs := repository.Obeyed(env.Process())
	Equal(t, slices.Contains(files, dir+"/tools/watch") && slices.Contains(files, dir+"/shared.gitconfig"), true)
	Equal(t, slices.Compact(hookDirs), []string{dir + "/.git/hooks", dir + "/tools/hooks"})
}

func TestOddSettingsHideNoOthers(t *testing.T) {
	dir := Repo(t, Files{})
	Put(t, dir, Files{".git/config": "[user]\n\tname = Ren\xe9\n[color.diff]\n\told = red\n[credential \"\"]\n\tx = 1\n[url \"a]b\"]\n\tx = 1\n[core] hooksPath = hooks\n"})
	Equal(t, Host(t, dir, "git", "config", "core.hooksPath"), "hooks\n")
	repository, _ := repo.Find(dir)
	_, hookDirs := repository.Obeyed(env.Process())
	Equal(t, hookDirs, []string{dir + "/.git/hooks", dir + "/hooks"})
}
