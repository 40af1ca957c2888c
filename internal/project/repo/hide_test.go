package repo_test

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/paddock/paddock/internal/project/repo"
	. "github.com/paddock/paddock/internal/testenv"
)

const stub = "the stub, which is longer than sixteen bytes\n"

func isSecret(file string) bool {
	return strings.HasPrefix(file, "customers/") || path.Base(file) == ".env" || path.Ext(file) == ".pem"
}

func hidingOf(t testing.TB, r repo.Repo, hidden ...string) repo.Hiding {
	h := repo.Hiding{Search: repo.Search{Picks: isSecret, Memory: t.TempDir() + "/memory"}, WorkTrees: []repo.Repo{r}, Stub: stub}
	for _, file := range hidden {
		h.Hidden = append(h.Hidden, filepath.Join(r.Root, file))
	}
	return h
}

func viewOf(t testing.TB, r repo.Repo, hidden ...string) repo.View {
	return Must(hidingOf(t, r, hidden...).View(t.Context()))(t)
}

// enter turns a repository into what a sandbox would have of it.
func enter(t testing.TB, dir string, hidden ...string) {
	r, _ := repo.At(dir)
	Put(t, r.CommonDir, viewOf(t, r, hidden...).Files)
	for _, file := range hidden {
		Check(t, os.RemoveAll(filepath.Join(dir, file)))
	}
}

const history = `mkdir customers gen docs; echo leak-1 >customers/a; echo leak-2 >.env; echo same >customers/twin; echo same >twin
	for i in 1 2 3 4 5 6 7 8 9; do echo $i >docs/$i; done; echo kept >gen/kept.out; echo fixture >gen/test.pem
	git add .; git commit -qm one; git tag -am tag tag
	git checkout -qb side; echo leak-3 >customers/side; git add .; git commit -qm side; git checkout -q -
	echo leak-4 >>customers/a; git commit -qam gone; git reset -q --hard HEAD~
	echo leak-5 >>.env; git stash -q; echo leak-6 >new.pem; git stash -qu
	echo leak-7 >customers/added; git add customers; git rm -q --cached .env; echo leak-8 >>customers/a
	`

const ordinaryCommands = `git status --short; git diff; git diff HEAD; git log -p --all --reflog; git stash show -p 'stash@{1}'
	git show 'stash@{0}^3' tag:customers/a side:customers/side; git grep leak side || true; git archive side | tar xO
	git blame HEAD -- customers/a; git show HEAD:twin HEAD:gen/test.pem; git fsck --no-dangling`

func checkOutput(t *testing.T, output string) {
	Lacks(t, output, "leak-", "error", "warning")
	Contains(t, output, stub, "same\nfixture\n")
}

func TestGitPrintsNoVersionOfAHiddenFile(t *testing.T) {
	for name, shape := range shapes {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := Dir(t, nil)
			init := "git init -q " + shape.init
			if strings.HasPrefix(shape.init, "-c") {
				init = "git " + shape.init + " init -q"
			}
			after := strings.Replace(shape.after, "--sparse-index gen", "--sparse-index gen customers", 1)
			Host(t, dir, "sh", "-ec", init+"\n"+history+after)
			Contains(t, Host(t, dir, "sh", "-ec", ordinaryCommands), "leak-1", "leak-3", "leak-4", "leak-5", "leak-6")
			enter(t, dir, ".env", "customers")
			checkOutput(t, Host(t, dir, "sh", "-ec", ordinaryCommands))
			Equal(t, Host(t, dir, "git", "status", "--short"), "")
		})
	}
}

func TestGitPrintsNoVersionFromAReftable(t *testing.T) {
	t.Parallel()
	for _, hash := range []string{"sha1", "sha256"} {
		dir := Dir(t, nil)
		RecentGit(t, dir, "git init -q --ref-format=reftable --object-format="+hash+"\n"+history)
		enter(t, dir, ".env", "customers")
		RecentGit(t, dir, "(\n"+ordinaryCommands+"\ngit branch another; git pack-refs --all; git show HEAD:.env) >.git/output 2>&1")
		checkOutput(t, Host(t, dir, "cat", ".git/output"))
	}
}

func TestAHiddenDirectoryThatHasBecomeALinkHasNoVersionToShow(t *testing.T) {
	dir := Repo(t, Files{"customers/a": "rows\n"})
	Host(t, dir, "sh", "-ec", `mv customers "$0"; ln -s "$0/customers" customers`, Dir(t, nil))
	r, _ := repo.At(dir)
	Equal(t, len(viewOf(t, r).Replaced), 1)
}

func TestRepositoryWithoutHiddenFilesNeedsNoView(t *testing.T) {
	dir := Repo(t, Files{".gitignore": ".env\n", ".env": "KEY=\n", ".env.example": "KEY=\n", "fixture.pem": "fixture\n"})
	r, _ := repo.At(dir)
	view := viewOf(t, r, ".env")
	Equal(t, len(view.Files)+len(view.Replaced)+len(view.Copies), 0)
}

func TestEachCopyInGitHasItsPlace(t *testing.T) {
	for script, want := range map[string][]repo.Copy{
		"git stash -qu; git stash apply -q":                          {{Path: ".env", Place: repo.InStash}},
		"git add .env":                                               {{Path: ".env", Place: repo.InIndex}},
		"git add .env; git reset -q":                                 {{Path: ".env", Place: repo.Loose}},
		"git add .env; git commit -qm 1":                             nil,
		"git add .env; git commit -qm 1; git reset -q HEAD~":         {{Path: ".env", Place: repo.InCommit}},
		"git add .env; git commit -qm 1; echo 2 >a; git stash -q":    nil,
		"git add .env; git commit -qm 1; echo 2 >.env; git stash -q": {{Path: ".env", Place: repo.InStash}},
	} {
		dir := Repo(t, Files{"a": "a\n"})
		Host(t, dir, "sh", "-ec", "echo KEY=1 >.env; "+script)
		r, _ := repo.At(dir)
		Equal(t, fmt.Sprint(script, viewOf(t, r, ".env").Copies), fmt.Sprint(script, want))
	}
}

// The walk skips what it has seen, so it is compared with git's own list, after each step of a random history.
func TestEveryVersionIsFoundStepByStep(t *testing.T) {
	files := []string{".env", "a", "customers/a", "customers/b/c", "d/.env", "d/e", "d/z.pem", "z"}
	for seed := range 4 {
		dir := Repo(t, nil)
		r, _ := repo.At(dir)
		hiding := hidingOf(t, r)
		for step := range 12 {
			example := seed*100 + step
			script := rapid.SampledFrom([]string{"", "", "git checkout -q HEAD~ || true", "git gc -q", "git rm -rq --ignore-unmatch d"}).Example(example)
			for _, file := range rapid.SliceOfN(rapid.SampledFrom(files), 1, 3).Example(example) {
				script += fmt.Sprintf("\nmkdir -p %s; echo %s %d >%[2]s", path.Dir(file), file, step)
			}
			Host(t, dir, "sh", "-ec", script+"\ngit add .; git commit -qm step")
			want := map[string]string{}
			for line := range strings.Lines(Host(t, dir, "git", "log", "--all", "--reflog", "--raw", "--no-abbrev", "--no-renames", "--format=")) {
				if fields := strings.Fields(line); len(fields) == 6 && isSecret(fields[5]) && fields[4] != "D" {
					want[fields[3]] = fields[5]
				}
			}
			hiding.Hidden = []string{dir + "/.env", dir + "/customers", dir + "/d/.env", dir + "/d/z.pem"}
			Equal(t, Must(hiding.View(t.Context()))(t).Replaced, want)
		}
	}
}

func TestALaterSearchReadsOnlyNewCommits(t *testing.T) {
	dir := Repo(t, Files{"old/.env": "1\n"})
	Host(t, dir, "sh", "-ec", "git rm -rq old; git commit -qm two")
	r, _ := repo.At(dir)
	hiding := hidingOf(t, r)
	var asked []string
	hiding.Picks = func(file string) bool {
		if file != "old/any" { // that asks about the directory, at each view
			asked = append(asked, file)
		}
		return isSecret(file)
	}
	Must(hiding.View(t.Context()))(t)
	Must(hiding.View(t.Context()))(t)
	Host(t, dir, "sh", "-ec", "echo 2 >new; git add new; git commit -qm three")
	Equal(t, len(Must(hiding.View(t.Context()))(t).Replaced), 1)
	Equal(t, asked, []string{"old/.env", "new"})

	Check(t, os.WriteFile(hiding.Memory, []byte("damaged"), 0o600))
	Equal(t, len(Must(hiding.View(t.Context()))(t).Replaced), 1)
}

func TestAShallowCloneIsSearchedAgainOnceItIsDeeper(t *testing.T) {
	origin := Repo(t, Files{".env": "1\n"})
	Host(t, origin, "sh", "-ec", "git rm -q .env; git commit -qm two")
	dir := Dir(t, nil)
	Host(t, dir, "git", "clone", "-q", "--depth=1", "file://"+origin, ".")
	r, _ := repo.At(dir)
	hiding := hidingOf(t, r)
	Equal(t, len(Must(hiding.View(t.Context()))(t).Replaced), 0)
	Host(t, dir, "git", "fetch", "-q", "--unshallow")
	Equal(t, len(Must(hiding.View(t.Context()))(t).Replaced), 1)
}
