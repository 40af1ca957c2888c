package mask

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/host/env"
	"github.com/paddock/paddock/internal/project/pattern"
	. "github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/policy"
)

func TestMain(m *testing.M) { Main(m) }

func scanner(t *testing.T, dir string, private ...string) *Scanner {
	s := Must(NewScanner(dir, Rules{Private: private}, nil))(t)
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
	Put(t, dir, Files{".env.example": "", ".env.local.sample": "", "id_rsa.pub": "", "node_modules/m/ca.pem": "", "py/.env/bin/python": "",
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
	cache := &Cache{}
	t.Cleanup(cache.Close)
	next := func(rules Rules, inherits bool, want ...string) {
		t.Helper()
		s := Must(NewScanner(dir, rules, cache))(t)
		defer s.Close()
		Equal(t, s.listed, inherits)
		Equal(t, paths(t, s), want)
	}
	next(Rules{}, false)
	next(Rules{}, true)
	Host(t, dir, "sh", "-ec", "git rm --cached tracked.pem; git commit -m untracked")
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

func TestKindsOfSecretFile(t *testing.T) {
	for name := range strings.SplitSeq(`#.env#|.env copy|.env-prod|prod.env|.server.key.swp|server.key.bak|id_rsa.bak|id_ed25519_github|.envrc|`+
		`.dev.vars|terraform.tfvars|credentials.json|secrets.yml|kubeconfig|.kube/config|.docker/config.json|.pgpass|cert.pfx|`+
		`.claude/.credentials.json|.codex/auth.json|.env.swp|.#.env|.env_local|.env (1)|.ENV - Copy|prod.env.local|.netrc.swo|`+
		`tls.pem.2026-01-02|tls.pem.~3~|secrets copy 2.yaml|Copy of credentials.json|secrets.prod.yml.orig|.kube/config.bak|.ssh.old/work|`+
		`prod.auto.tfvars.json|.dev.vars.staging|.envrc.local|example.com.key|example.pem|prod.kubeconfig|.docker/.config.json.swp`, "|") {
		Equal(t, fmt.Sprint(name, SecretName(name)), fmt.Sprint(name, true))
	}
	for name := range strings.SplitSeq(`id_ed25519_github.pub|id_rsa.pub.bak|id_rsa-cert.pub|.ssh/id_rsa.pub|.env.example|.env.example.bak|.env-sample|`+
		`example.env|secrets.example.yml|terraform.tfvars.example|secrets.py|credentials.ts|kubeconfig.go|id_rsa_test.go|env.ts|src/.env.d.ts|`+
		`vite.env.ts|.environment|config.json|.docker/Dockerfile|auth.json|keys.bak|monkey|node_modules/m/credentials.json|.git/refs/heads/fix.env`, "|") {
		Equal(t, fmt.Sprint(name, SecretName(name)), fmt.Sprint(name, false))
	}
}

func TestOnlyWhatIsCommittedIsSpared(t *testing.T) {
	dir := Repo(t, Files{".env": "A=\n", "skipped/.env": "A=\n", "fixture.pem": "f\n", "crlf.pem": "f\n"})
	s := scanner(t, dir)
	Equal(t, paths(t, s), nil)
	Host(t, dir, "git", "update-index", "--skip-worktree", "skipped/.env")
	Put(t, dir, Files{".env": "A=1\n", "skipped/.env": "A=1\n", "added.key": "k", "crlf.pem": "f\r\n"})
	Host(t, dir, "git", "add", "added.key")
	Equal(t, paths(t, s), []string{".env", "added.key", "skipped/.env"})
}

func TestEverySpellingOfAHideEntry(t *testing.T) {
	dir := Dir(t, Files{"notes.txt": "", "notes.txt.bak": "", ".notes.txt.swp": "", "notes-2.txt": "", "cle\u0301s/a": "", "caf\u00e9": "",
		"by/path": "", "by/link": "", "tmp/own": "", "plain": ""})
	link := Dir(t, nil) + "/link"
	Check(t, os.Symlink(dir, link))
	p := policy.Default()
	for _, glob := range []string{"notes.txt", "cl\u00e9s/", "cafe\u0301", dir + "/by/path", link + "/by/l*", "/tmp/own", "missing"} {
		p.Hide = append(p.Hide, policy.Pattern{Dir: dir, Glob: glob})
	}
	s := Must(NewScanner(dir, Must(RulesFor(env.Process(), dir, p))(t), nil))(t)
	defer s.Close()
	Equal(t, paths(t, s), []string{".notes.txt.swp", "by/link", "by/path", "caf\u00e9", "cle\u0301s", "notes.txt", "notes.txt.bak", "tmp/own"})
	Equal(t, Must(Unmatched(env.Process(), dir, p))(t), []string{"missing"})
}

func TestBareRepositoryOfAnyName(t *testing.T) {
	dir := Dir(t, Files{"app/config": "password = not git's"})
	Host(t, dir, "sh", "-ec", "git init --bare mirror; git -C mirror remote add origin https://me:token@example.com/x")
	masks := Must(scanner(t, dir).Masks())(t)
	Equal(t, len(masks), 1)
	Equal(t, masks[0].Path, "mirror/config")
	Lacks(t, masks[0].Content, "token")
}

func TestWorktreesWithOnePolicyHaveTheSameRulesForNames(t *testing.T) {
	rulesOf := func(glob string) string {
		root := Dir(t, nil)
		rules := Rules{Hide: pattern.For(root, []policy.Pattern{{Dir: root, Glob: glob}}), Once: true}
		return Must(NewScanner(root, rules, nil))(t).NameRules()
	}
	Equal(t, rulesOf("/data/a.csv"), rulesOf("/data/a.csv"))
	Equal(t, rulesOf("/data/a.csv") == rulesOf("/data/b.csv"), false)
}
