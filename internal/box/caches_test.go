package box

import (
	"os"
	"testing"

	"github.com/paddock/paddock/internal/changes"
	. "github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/policy"
)

const modulesPolicy = `[image]
sources = true
setup = ["mkdir -p node_modules packages/a/node_modules; cp version node_modules/dep; echo inner > packages/a/node_modules/dep; ln -s ../packages/a node_modules/a"]
caches = ["node_modules", "packages/*/node_modules"]`

func TestCachesTakeThePlaceOfTheProjectsDirectories(t *testing.T) {
	everyMode(t, func(t *testing.T, mode option) {
		dir := Dir(t, Files{policy.FileName: modulesPolicy, "version": "linux\n", "packages/a/index": "old\n",
			"node_modules/dep": "darwin\n", "node_modules/.env": canary})
		Equal(t, open(t, dir, mode, withPolicy(t)).ok("cat node_modules/dep; echo poison > node_modules/dep"), "linux\n")

		// No source is an input, so the image stays. The link leads to the tree, and setup's copy of that is gone.
		Put(t, dir, Files{"version": "newer\n", "packages/a/index": "new\n"})
		b := open(t, dir, mode, withPolicy(t))
		const look = "cat node_modules/dep node_modules/a/index packages/a/node_modules/dep; test ! -e node_modules/.env; " +
			"test ! -e /.paddock/installed/packages/a/index"
		Equal(t, b.ok(look), "linux\nnew\ninner\n")

		Check(t, os.RemoveAll(dir+"/node_modules"))
		Put(t, dir, Files{"node_modules/dep": "darwin\n", "node_modules/.env": canary})
		Contains(t, b.ok(look), "linux\nnew\ninner\n")
		Equal(t, string(Must(os.ReadFile(dir+"/node_modules/dep"))(t)), "darwin\n")
		_, err := os.Stat(dir + "/packages/a/node_modules")
		Equal(t, os.IsNotExist(err), true)
	})
}

func TestWritesToSuchCachesAreNoChanges(t *testing.T) {
	t.Parallel()
	for _, kind := range stagings() {
		dir := Dir(t, Files{policy.FileName: modulesPolicy + "\ninputs = ['version']", "version": "linux\n", "packages/a/index": "old\n", "elsewhere/dep": "darwin\n"})
		Check(t, os.Symlink("elsewhere", dir+"/node_modules"))
		layer := Dir(t, nil)
		b := open(t, dir, withMode(policy.Staged), withKind(kind), withPolicy(t), func(c *Config) { c.Layer = layer })
		Equal(t, b.ok("cat node_modules/dep elsewhere/dep; touch node_modules/new packages/a/node_modules/new packages/a/added"), "linux\ndarwin\n")
		Check(t, b.Close())
		review := Must(changes.At(testHost.Env, layer).Review(nil))(t)
		var listed []string
		for _, change := range review.Files {
			listed = append(listed, change.Porcelain())
		}
		Equal(t, listed, []string{"?? packages/a/added"})
		Equal(t, len(review.Withheld), 0)
	}
}
