package repo_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/project/repo"
	. "github.com/paddock/paddock/internal/testenv"
)

func TestReftableAndRelativeWorktreesAreRead(t *testing.T) {
	t.Parallel()
	root := Dir(t, nil)
	RecentGit(t, root, `for hash in sha1 sha256; do
		git init -q --ref-format=reftable --object-format=$hash $hash; cd $hash
		echo one >file; git add file; git commit -qm one; git tag -am tag tag
		seq 3000 | sed 's|.*|create refs/heads/a& HEAD|' | git update-ref --stdin
		git worktree add -q --relative-paths -b side ../$hash-side
		echo two >file; git commit -qam two; git branch -qD a7
		for name in old dropped new; do echo x >$name.pem; git stash -qu; done; git stash drop -q 'stash@{1}'
		echo secret >.env; git add .env
		git rev-parse main side >../$hash.ids; cd ..
	done`)
	for _, hash := range []string{"sha1", "sha256"} {
		dir := filepath.Join(root, hash)
		main, _ := repo.Find(dir)
		side, _ := repo.Find(dir + "-side")
		Equal(t, side.CommonDir, dir+"/.git")
		Equal(t, []string{main.HeadFile(), side.HeadFile()}, []string{"ref: refs/heads/main", "ref: refs/heads/side"})
		Equal(t, []string{main.Head(), side.Head()}, strings.Fields(string(Must(os.ReadFile(dir+".ids"))(t))))
		Equal(t, viewOf(t, side).Copies, []repo.Copy{{Path: "new.pem", Place: repo.InStash}, {Path: "old.pem", Place: repo.InStash}})
		var commits repo.Commits
		Equal(t, string(commits.Content(dir+"/file"))+string(commits.Content(dir+"-side/file")), "two\none\n")
		// What is only added does not count as committed, which would show it to the delegate.
		Equal(t, commits.Has(dir+"/.env"), false)

		tables := strings.Fields(string(Must(os.ReadFile(main.ReftableList()))(t)))
		last := filepath.Join(dir, ".git", "reftable", tables[len(tables)-1])
		content := Must(os.ReadFile(last))(t)
		for at := range min(len(content), 300) {
			damaged := slices.Clone(content)
			damaged[at] ^= 0xff
			Check(t, os.WriteFile(last, damaged, 0o644))
			hidingOf(t, main).Stamp() // must not panic
		}
		Check(t, os.WriteFile(last, content[:40], 0o644))
		Equal(t, main.Head(), "")
		Equal(t, new(repo.Commits).Has(dir+"/file"), false)
	}
}
