package mask

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"testing"

	"github.com/paddock/paddock/internal/pattern"
	. "github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/policy"
)

func TestMain(m *testing.M) { Main(m) }

func scanner(t *testing.T, dir string, private ...string) *Scanner {
	s := Must(NewScanner(dir, Rules{Private: private}))(t)
	t.Cleanup(s.Close)
	return s
}

func paths(t *testing.T, s *Scanner) (all []string) {
	for _, m := range Must(s.Masks())(t) {
		all = append(all, m.Path)
	}
	return all
}

func TestBuiltInList(t *testing.T) {
	hidden := Files{".env": "", "a/.ENV.local": "", ".env~": "", "id_rsa": "", "k/tls.PEM": "", "x.key": "", "x.p12": "", ".netrc": "", ".pypirc": "",
		".git-credentials": "", ".aws/sso/cache.json": "", "b/.ssh/config": "", "terraform.tfstate": "", "terraform.tfstate.backup": "",
		"node_modules/m/.env": "", "token/.npmrc": "//example.com/:_authToken=abc\r\n", "url/.npmrc": "registry=https://u:p@example.com/"}
	dir := Repo(t, Files{"testdata/cert.pem": "", ".env.test": ""})
	Put(t, dir, hidden)
	Put(t, dir, Files{".env.example": "", ".env.local.sample": "", ".envrc": "", "id_rsa.pub": "", "node_modules/m/ca.pem": "", "py/.env/bin/python": "",
		".npmrc": "ignore-scripts=true\n//example.com/:_authToken=${TOKEN}\n", "own/models.json": "", "conf/real": "", "linked/f": ""})
	Check(t, os.Symlink("../conf/real", dir+"/linked/.env"))
	Check(t, os.Symlink("/etc/hostname", dir+"/linked/.netrc"))
	want := append(slices.Collect(maps.Keys(hidden)), "own", "conf/real")
	slices.Sort(want)
	Equal(t, paths(t, scanner(t, dir, dir+"/own", "/elsewhere")), want)
}

func TestFollowsChangesWithAndWithoutWatches(t *testing.T) {
	for _, watch := range []bool{true, false} {
		dir := Dir(t, Files{".env": "", "a/b/f": ""})
		s := scanner(t, dir)
		if !watch {
			s.watcher.close()
		}
		before := Must(s.Masks())(t)[0]
		Put(t, dir, Files{"a/b/c/x.key": "", "new": ""})
		Equal(t, paths(t, s), []string{".env", "a/b/c/x.key"})
		Equal(t, Must(s.Masks())(t)[0].Same(before), true)
		Check(t, os.Rename(dir+"/a", dir+"/z"))
		Check(t, os.Rename(dir+"/new", dir+"/.env"))
		Equal(t, paths(t, s), []string{".env", "z/b/c/x.key"})
		Equal(t, Must(s.Masks())(t)[0].Same(before), false)
	}
}

func TestNextScannerMissesNothing(t *testing.T) {
	repository := Repo(t, Files{"p/tracked.pem": "", "p/a/b/f": "", "p/data": ""})
	dir := repository + "/p"
	next := func(rules Rules, inherits bool, want ...string) {
		t.Helper()
		s := Must(NewScanner(dir, rules))(t)
		defer s.Close()
		Equal(t, s.listed, inherits)
		Equal(t, paths(t, s), want)
	}
	next(Rules{}, false)
	next(Rules{}, true)
	Host(t, dir, "git", "rm", "--cached", "tracked.pem")
	next(Rules{}, true, "tracked.pem")
	Put(t, dir, Files{"a/b/.env": ""})
	next(Rules{}, true, "a/b/.env", "tracked.pem")
	next(Rules{Hide: pattern.For(dir, []policy.Pattern{{Glob: "data"}})}, false, "a/b/.env", "data", "tracked.pem")
	Check(t, os.Rename(repository, t.TempDir()+"/moved"))
	Put(t, dir, Files{"other.key": ""})
	next(Rules{}, false, "other.key")
}

func TestTooManyMasksAreRefused(t *testing.T) {
	files := Files{}
	for i := range MaxMasks + 1 {
		files[fmt.Sprintf("%d.pem", i)] = ""
	}
	_, err := scanner(t, Dir(t, files)).Masks()
	Fails(t, err, "1001 files to hide", "narrower")
}
