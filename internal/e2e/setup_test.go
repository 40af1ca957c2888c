package e2e

import (
	"crypto/rand"
	"strings"
	"testing"

	. "github.com/paddock/paddock/internal/testenv"
)

// imageFrom builds an image for one test.
func imageFrom(t *testing.T, name string, files Files) string {
	tag := "localhost/paddock-test:" + strings.ToLower(t.Name()) + "-" + name
	Host(t, Dir(t, files), "env", "DOCKER_BUILDKIT=0", "docker", "build", "--network=none", "--tag", tag, ".")
	return tag
}

func (u *user) trusted(dir, policy string) string {
	Put(u.t, dir, Files{".paddock.toml": policy})
	u.ok("policy", "trust", "--yes", "--cd", dir)
	return dir
}

func TestOnlyAVariableOfSetupRunsItAgain(t *testing.T) {
	t.Parallel()
	u := newUser(t, obedient)
	dir := Dir(t, nil)
	build := func(variables string) string {
		u.trusted(dir, "image.setup = ['echo $NAMED "+dir+"']\n[env]\n"+variables)
		return u.run("image", "build", "--cd", dir).stderr
	}
	Contains(t, build("A = '1'"), "Running image.setup")
	Lacks(t, build("A = '2'\nDATABASE_URL = 'x'"), "Running image.setup")
	Contains(t, build("NAMED = '1'"), "Running image.setup")
	Contains(t, build("NAMED = '1'\nPIP_PRE = '1'"), "Running image.setup")
}

func TestPathThatSetupNotedLeadsToTheProject(t *testing.T) {
	t.Parallel()
	u := newUser(t, obedient)
	dir := u.trusted(Dir(t, Files{"source": "old\n"}), `[image]
		sources = true
		caches = ["installed"]
		setup = ["mkdir installed && echo cat $PWD/source >installed/launcher # `+rand.Text()+`"]`)
	Equal(t, u.ok("exec", "--cd", dir, "--", "sh", "installed/launcher"), "old\n")
	Contains(t, u.ok("run", "--cd", dir, "--mode", "staged", "echo new >source; sh installed/launcher"), "new")
}

func TestSuiteRunsOnceWhileCachesAreWarmed(t *testing.T) {
	t.Parallel()
	u := newUser(t, obedient)
	dir := u.trusted(Dir(t, nil), "verify = 'echo run >>/cache/runs; echo runs: $(wc -l </cache/runs)'\nimage.caches = ['/cache']")
	Contains(t, u.ok("verify", "--cd", dir), "runs: 1")
}

func TestAddedImageBringsItsLibrariesAndItsJava(t *testing.T) {
	t.Parallel()
	const library = "/usr/lib/*-linux-*/libjq.so*"
	base := imageFrom(t, "base", Files{"Dockerfile": "FROM " + Debian + "\nRUN rm /usr/bin/jq " + library + "\n"})
	tools := imageFrom(t, "tools", Files{"Dockerfile": "FROM " + Debian + "\nENV JAVA_HOME=/opt/jdk\n" +
		"RUN cp /usr/bin/jq /usr/local/bin && mkdir -p /opt/jdk/bin && echo 'echo java' >/opt/jdk/bin/java && chmod +x /opt/jdk/bin/java\n"})
	u := newUser(t, obedient)
	dir := u.trusted(Dir(t, nil), "image.name = '"+base+"'\nimage.toolchains = ['"+tools+"']")
	Equal(t, u.ok("exec", "--cd", dir, "--", "sh", "-c", "jq -n 1+1 && java"), "2\njava\n")
}

func TestServiceStartsAsOfficialImagesDo(t *testing.T) {
	t.Parallel()
	// The first server is the start-up script's own. The real one has a file capability, NET_BIND_SERVICE.
	image := imageFrom(t, "server", Files{
		"start": "cd /first && timeout 3 python3 -m http.server --bind 127.0.0.1 8000\ncd /real && exec /real/python -m http.server 8000\n",
		"Dockerfile": "FROM " + Debian + "\nCOPY start /\nCMD [\"sh\", \"/start\"]\n" +
			"RUN mkdir /first /real && echo first >/first/which && echo real >/real/which && cp -L /usr/bin/python3 /real/python && " +
			`python3 -c "import os, struct; os.setxattr('/real/python', 'security.capability', struct.pack('<5I', 0x2000001, 1 << 10, 0, 0, 0))"` + "\n",
	})
	u := newUser(t, obedient)
	dir := u.trusted(Dir(t, nil), "[services.web]\nport = 8000\nimage = '"+image+"'")
	Equal(t, u.ok("exec", "--cd", dir, "--", "curl", "-sS", "http://localhost:8000/which"), "real\n")
}

func TestGitWorksInACloneThatBorrowsObjects(t *testing.T) {
	t.Parallel()
	u := newUser(t, obedient)
	origin := Repo(t, Files{"a": "committed\n"})
	clone := Dir(t, nil)
	Host(t, origin, "git", "clone", "--quiet", "--shared", ".", clone)
	for _, mode := range []string{"read-only", "staged"} {
		Contains(t, u.ok("run", "--cd", clone, "--mode", mode, "git show HEAD:a; ls "+origin+"/a"), "committed", "No such file")
	}

	// A repository cannot have another's objects mounted just by naming them.
	other := Repo(t, Files{"b": "other\n"})
	Put(t, other, Files{".git/objects/info/alternates": origin + "/.git/objects\n"})
	ran := u.run("run", "--cd", other, "ls "+origin+"/.git/objects")
	Contains(t, ran.stdout, "No such file")
	Contains(t, ran.stderr, "git repack")
}
