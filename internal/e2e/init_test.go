package e2e

import (
	"crypto/rand"
	"os"
	"strings"
	"testing"

	. "github.com/paddock/paddock/internal/testenv"
)

// inDevcontainer is a Go project whose image has, in place of go, a script that prints the file "outcome" and ends as that says.
func inDevcontainer() Files {
	return Files{
		"go.mod": "module m\n", "a_test.go": "", "outcome": "echo 'ok  m 0.1s'",
		"tools/go":                 `[ "$1" = mod ] || { touch litter; echo "$ZONE"; . ./outcome; }`,
		".devcontainer/Dockerfile": "FROM " + Debian + "\nARG ZONE\nENV ZONE=$ZONE\nCOPY tools/go /usr/local/bin/\nRUN chmod +x /usr/local/bin/go\n",
		".devcontainer/devcontainer.json": `{"features": {"example.com/jq:1": {}},
			"build": {"dockerfile": "Dockerfile", "context": "..", "args": {"ZONE": "${localEnv:ZONE:UTC}"}}}`,
	}
}

func TestInitProvesThePolicyAndVerifyRunsItAgain(t *testing.T) {
	t.Parallel()
	u := newUser(t, obedient).with("ZONE=the user's own")
	dir := Dir(t, inDevcontainer())
	first := u.run("init", "--yes", "--cd", dir)
	Equal(t, first.code, 0)
	Contains(t, first.stdout, `verify = "go test ./..."`, "Trusted.", "UTC\nok  m", "The project is set up")
	Contains(t, first.stderr, "features are left out", "The tests passed in")
	Contains(t, u.run("policy", "check", "--cd", dir).stderr, "does not get the devcontainer's features")
	Contains(t, u.ok("init", "--yes", "--cd", dir), "exists already", "The project is set up")

	for outcome, want := range map[string]string{
		"echo '\x1b]0;title\a'; exit 7": "with exit code 7. The command is verify, at " + dir + "/.paddock.toml:4",
		"echo '? m [no test files]'":    "found no tests",
	} {
		Put(t, dir, Files{"outcome": outcome})
		r := u.run("verify", "--cd", dir)
		Equal(t, r.code, 1)
		Contains(t, r.stderr, want)
		Lacks(t, r.stdout, "\x1b")
	}
	_, err := os.Stat(dir + "/litter")
	Equal(t, os.IsNotExist(err), true)
	Equal(t, u.with("DOCKER_HOST=unix://"+dir+"/none").run("verify", "--cd", dir).code, 127)
}

func TestInitNamesTheLineThatFailed(t *testing.T) {
	t.Parallel()
	u := newUser(t, obedient)
	files := inDevcontainer()
	files["tools/go"] = "echo no such module; exit 1"
	dir := Dir(t, files)
	r := u.run("init", "--yes", "--cd", dir)
	Equal(t, r.code, 1)
	Contains(t, r.stderr, "no such module", "The line to change is image.setup, at "+dir+"/.paddock.toml:")

	empty := Dir(t, nil)
	Contains(t, u.run("init", "--yes", "--cd", empty).stderr, "no tests were found", "The line to change is verify")
	Equal(t, u.run("verify", "--cd", empty).code, 2)

	// No line of the policy can give the host a compiler.
	r = u.with("PATH=/nonexistent", "XDG_CACHE_HOME="+t.TempDir()).run("init", "--yes", "--cd", dir)
	Contains(t, r.stderr, "go is not on PATH")
	Lacks(t, r.stderr, "The line to change")
}

func TestInitTrustsOnlyWhatItWroteAndOnlyIfAsked(t *testing.T) {
	t.Parallel()
	u := newUser(t, obedient)
	dir := Dir(t, inDevcontainer())
	Contains(t, u.ok("init", "--cd", dir), "paddock policy trust && paddock verify")
	Equal(t, u.run("verify", "--cd", dir).code, 2)
	Contains(t, u.run("init", "--cd", dir).stderr, "exists already")

	Put(t, dir, Files{".paddock.toml": "max_mode = 'read-write'\nverify = 'true'"})
	Contains(t, u.run("init", "--yes", "--cd", dir).stderr, "not one that init wrote")
	Equal(t, u.run("verify", "--cd", dir).code, 2)

	for answer, want := range map[string]string{"n": "When you are ready", "y": "The project is set up"} {
		terminal := u.command()
		terminal.Args = []string{"script", "--quiet", "--command", terminal.Path + " init --cd " + Dir(t, inDevcontainer()), "/dev/null"}
		terminal.Path = "/usr/bin/script"
		terminal.Stdin = strings.NewReader(answer + "\n")
		Contains(t, string(Must(terminal.Output())(t)), "[y/N]", want)
	}
}

func TestInitOffersToWriteKnownFailures(t *testing.T) {
	t.Parallel()
	u := newUser(t, obedient)
	const outcome = `[ "$1" = test ] || exit
		echo '{"Action":"pass","Package":"m","Test":"TestA"}'; echo '{"Action":"fail","Package":"m","Test":"TestMail"}'; exit 1`
	project := together(inDevcontainer(), Files{"outcome": outcome})
	ran := u.run("init", "--yes", "--cd", Dir(t, project))
	Contains(t, ran.stderr, `known_failures = ["m::TestMail"]`)
	Equal(t, ran.code, 1)

	dir := Dir(t, project)
	terminal := u.command()
	terminal.Args = []string{"script", "--quiet", "--command", terminal.Path + " init --cd " + dir, "/dev/null"}
	terminal.Path = "/usr/bin/script"
	terminal.Stdin = strings.NewReader("y\ny\n")
	Contains(t, string(Must(terminal.Output())(t)), "Write them to known_failures", "The project is set up")
	Contains(t, u.run("verify", "--cd", dir).stderr, "do not count: m::TestMail", "The tests passed")
}

func TestSetupGetsSourcesOnlyWithConsent(t *testing.T) {
	t.Parallel()
	u := newUser(t, obedient)
	tools := "localhost/paddock-test:" + strings.ToLower(t.Name())
	Host(t, Dir(t, Files{"Dockerfile": "FROM " + Busybox + "\nENV PATH=/usr/local/x:/bin:/usr/bin GREETING='a b'\nCOPY Dockerfile /usr/local/x/\n"}),
		"env", "DOCKER_BUILDKIT=0", "docker", "build", "--network=none", "--tag", tools, ".")
	dir := Repo(t, Files{"manifest": "1", "source": "mine\n", ".gitignore": "output\n", "output": "", ".paddock.toml": `[image]
		toolchains = ["` + tools + `"]
		inputs = ["manifest"]
		sources = true
		setup = ["ls -A > /had; cat source >> /had; ls /usr/local/x >> /had; echo $GREETING ${PATH%%:*} >> /had"]`})
	Put(t, dir, Files{".env": apiKey})
	u.ok("policy", "trust", "--yes", "--cd", dir)
	const had = ".gitignore\n.paddock.toml\nmanifest\nsource\n%s\nDockerfile\na b /usr/local/x\n"
	Equal(t, u.ok("exec", "--cd", dir, "--", "cat", "/had"), strings.Replace(had, "%s", "mine", 1))

	u.ok("apply", sessionOf(u.run("run", "--cd", dir, "--mode", "staged", "echo theirs > source").stderr))
	Contains(t, u.ok("exec", "--cd", dir, "--", "cat", "/had"), "mine")
	Put(t, dir, Files{"manifest": rand.Text()}) // for which the engine has no image from an earlier run
	Contains(t, u.run("image", "build", "--cd", dir).stderr, "The image stays as it is", "paddock policy trust")
	Contains(t, u.ok("exec", "--cd", dir, "--", "cat", "/had"), "mine")
	Contains(t, u.run("policy", "trust", "--yes", "--cd", dir).stderr, "A delegate changed")
	Contains(t, u.ok("exec", "--cd", dir, "--", "cat", "/had"), "theirs")
}
