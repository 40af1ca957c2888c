package e2e

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"
	"time"

	. "github.com/paddock/paddock/internal/testenv"
	. "github.com/paddock/paddock/internal/testenv/scripted"
)

// project returns a trusted project with that policy and those files.
func (u *user) project(policy string, files Files) string {
	u.t.Helper()
	dir := Dir(u.t, files)
	Put(u.t, dir, Files{".paddock.toml": policy})
	u.ok("policy", "trust", "--yes", "--cd", dir)
	return dir
}

// runIn builds a Dockerfile, which no earlier run has built, and runs a script in the result.
func (u *user) runIn(dockerfile, script string) result {
	u.t.Helper()
	files := Files{"Dockerfile": dockerfile + "\nLABEL run=" + rand.Text() + "\n", "input": "from the context\n"}
	dir := u.project("[image]\ndockerfile = 'Dockerfile'\ninputs = ['input']\n", files)
	return u.run("exec", "--cd", dir, "--", "sh", "-c", script)
}

func engineIsPodman(t *testing.T) bool {
	return strings.Contains(Host(t, "", "docker", "version", "--format={{json .Server}}"), "Podman")
}

func engineHasHeredocs(t *testing.T) bool {
	version := Host(t, "", "docker", "version", "--format={{.Server.Version}}")
	if engineIsPodman(t) {
		return version >= "4.8"
	}
	return version >= "23"
}

const (
	modernDockerfile = "FROM --platform=$BUILDPLATFORM " + Busybox + ` AS first
ARG TARGETARCH
RUN echo "$TARGETARCH" >/arch
FROM ` + Busybox + `
COPY --chmod=751 input /copied
RUN --mount=type=cache,target=/cache --mount=from=first,target=/first --mount=source=input,target=/bound cat /first/arch /bound >/made
`
	heredocDockerfile = "FROM " + Busybox + "\nRUN <<END\necho ran >/made\nEND\nCOPY <<END /written\ntext\nEND\n"
)

func TestBuildHasBuildKitsFeatures(t *testing.T) {
	t.Parallel()
	r := newUser(t, Echo).runIn(modernDockerfile, "cat /made; stat -c %a /copied")
	Equal(t, r.stdout, runtime.GOARCH+"\nfrom the context\n751\n")
}

func TestBuildRunsAHeredocOrRefusesIt(t *testing.T) {
	t.Parallel()
	r := newUser(t, Echo).runIn(heredocDockerfile, "cat /made /written")
	if engineHasHeredocs(t) {
		Equal(t, r.stdout, "ran\ntext\n")
	} else {
		Contains(t, r.stderr, "line 2 of the Dockerfile uses a heredoc, which", "cannot build; upgrade")
	}
}

func TestBuildOfATaskHasBuildKitsFeatures(t *testing.T) {
	t.Parallel()
	dockerfile := strings.ReplaceAll(modernDockerfile, Busybox, Debian) + "RUN echo answer >/root/answer; useradd agent\n"
	// A task's image keeps from its other users what it has closed.
	check := "grep -x " + runtime.GOARCH + " /made; test $(stat -c %a /root) = 700"
	files := Files{"environment/Dockerfile": dockerfile, "environment/input": "x", "solution/solve.sh": "#!/bin/sh\n"}
	newUser(t, Echo).evaluate(suite(t, harborTask("modern", "", check, files)), "--agent", "oracle").wants(t, 0, "p")
}

func TestBuildByTheClassicBuilderRefusesWhatItWouldSkip(t *testing.T) {
	t.Parallel()
	if engineIsPodman(t) {
		t.Skip("Podman has one builder")
	}
	u := newUser(t, Echo).with("DOCKER_BUILDKIT=0")
	from := "FROM " + Busybox + "\n"
	for dockerfile, want := range map[string]string{
		heredocDockerfile:                          "line 2 of the Dockerfile uses a heredoc",
		modernDockerfile:                           "line 1 of the Dockerfile uses BUILDPLATFORM",
		from + "\narg A=1 TARGETOS":                "line 3 of the Dockerfile uses TARGETOS",
		from + "run \\\n --network=none true":      "line 2 of the Dockerfile uses RUN --network",
		from + "COPY --exclude=input . /":          "uses COPY --exclude",
		"# syntax=localhost/own-frontend\n" + from: "names the frontend localhost/own-frontend",
	} {
		Contains(t, u.runIn(dockerfile, "true").stderr, want, "classic builder", "unset DOCKER_BUILDKIT")
	}
	Contains(t, u.runIn(from+"RUN <<END\ntrue", "true").stderr, "line 2 of the Dockerfile: unterminated heredoc")
	named := newUser(t, Echo).with("PADDOCK_BUILD_NETWORK=mine")
	Contains(t, named.runIn(modernDockerfile, "true").stderr, "joins no named network")
	// BuildKit would look for this image in a registry.
	id := Host(t, "", "docker", "inspect", "--format={{.Id}}", Busybox)
	Equal(t, newUser(t, Echo).runIn("FROM "+id+"COPY --chown=0 input /", "cat /input").stdout, "from the context\n")
}

// withoutRegistries returns the variable for an engine that is asked nothing about a registry's images, and reaches none.
func withoutRegistries(t *testing.T) string {
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", strings.TrimPrefix(os.Getenv("DOCKER_HOST"), "unix://"))
	}
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: "engine"})
	forward.Transport = &http.Transport{DialContext: dial}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.URL.Path, "docker/dockerfile") {
			http.NotFound(w, r)
			return
		}
		// Podman answers while it still reads the context.
		_ = http.NewResponseController(w).EnableFullDuplex()
		forward.ServeHTTP(w, r)
	}))
	dir := Must(os.MkdirTemp("", "engine"))(t) //nolint:usetesting // A socket's path must be short.
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	Check(t, server.Listener.Close())
	server.Listener = Must(new(net.ListenConfig).Listen(t.Context(), "unix", dir+"/sock"))(t)
	server.Start()
	t.Cleanup(server.Close)
	return "DOCKER_HOST=unix://" + dir + "/sock"
}

func TestBuildGoesOnWithoutTheStandardFrontend(t *testing.T) {
	t.Parallel()
	u := newUser(t, Echo).with(withoutRegistries(t))
	const directives = "\uFEFF# syntax=docker/dockerfile:1\r\n# escape=`\r\n"
	dir := u.project("image.dockerfile = 'Dockerfile'", Files{
		"Dockerfile": directives + "FROM " + Busybox + "\r\nRUN --mount=type=tmpfs,target=/t `\r\n echo " + rand.Text() + " >/made\r\n",
	})
	u.ok("image", "build", "--cd", dir)
	if !engineHasHeredocs(t) && !engineIsPodman(t) {
		Contains(t, u.runIn(directives+heredocDockerfile, "true").stderr, "line 4", "a heredoc", "let it pull docker/dockerfile:1")
	}
}

func TestBuildForAnotherPlatform(t *testing.T) {
	t.Parallel()
	if runtime.GOARCH != "amd64" {
		t.Skip("needs a machine that runs a second architecture without emulation")
	}
	u := newUser(t, Echo)
	dir := u.project("[image]\ndockerfile = 'Dockerfile'\nplatform = 'linux/386'\nsetup = ['echo set up >>/arch']", Files{
		"Dockerfile": "FROM --platform=$BUILDPLATFORM " + Busybox + " AS tools\nFROM scratch\nCOPY --from=tools /bin /bin\n" +
			"ARG TARGETARCH\nRUN echo $TARGETARCH >/arch",
	})
	r := u.run("exec", "--cd", dir, "--mode", "staged", "--", "sh", "-c", "cat /arch; "+guestsWordSize)
	Equal(t, r.stdout, "386\nset up\n1\n")
	Lacks(t, r.stderr, "does not match", "Error")
}

// guestsWordSize prints the guest's fifth byte, which is 1 in a program of 32 bits, and 2 for 64.
const guestsWordSize = "od -An -tu1 -j4 -N1 /.paddock/guest | tr -d ' '"

func TestBuildShowsProgressAndTheFailedStep(t *testing.T) {
	t.Parallel()
	r := newUser(t, Echo).runIn("FROM "+Busybox+"\nRUN echo $((6*7)) so far; sleep 2; printf 'the %s' reason >&2; exit 3", "true")
	progress, failure, _ := strings.Cut(r.stderr, "Error: ")
	Contains(t, progress, "42 so far")
	Contains(t, failure, "build the project's image", "\n  42 so far\n  the reason")
}

func TestBuildOfATaskEndsAtItsTimeLimit(t *testing.T) {
	t.Parallel()
	seconds := fmt.Sprint(100000 + os.Getpid())
	files := Files{"environment/Dockerfile": "FROM " + Busybox + "\nRUN [\"sleep\", \"" + seconds + "\"]\n", "solution/solve.sh": ""}
	tasks := suite(t, harborTask("slow", "[environment]\nbuild_timeout_sec = 5", "true", files))
	e := newUser(t, Echo).evaluate(tasks, "--agent", "oracle")
	Contains(t, e.report(t, "results.json"), "the image was not ready in 5s")
	Eventually(t, patience, "the step has ended", func() bool {
		time.Sleep(200 * time.Millisecond)
		return exec.CommandContext(t.Context(), "pgrep", "-xf", "sleep "+seconds).Run() != nil
	})
}

func TestBuildUsesDockersProxies(t *testing.T) {
	t.Parallel()
	password := "pw" + rand.Text()
	config := Dir(t, Files{"config.json": `{"proxies": {"default": {"httpProxy": "http://me:` + password + `@127.0.0.1:9", "noProxy": "direct"}}}`})
	u := newUser(t, Echo).with("DOCKER_CONFIG="+config, "PADDOCK_LOG=debug")
	const note = `echo ${#HTTP_PROXY} ${#http_proxy} $no_proxy >>/seen`
	dir := u.project("[image]\ndockerfile = 'Dockerfile'\nsetup = ['"+note+"']", Files{
		"Dockerfile": "FROM " + Busybox + "\nRUN " + note + " # " + rand.Text(),
	})
	r := u.run("exec", "--raw", "--cd", dir, "--", "sh", "-c", "cat /seen; env")
	Contains(t, r.stdout, "50 50 direct\n50 50 direct\n")
	name := strings.TrimSpace(u.ok("image", "build", "--cd", dir))
	Lacks(t, r.stdout+r.stderr+Host(t, "", "docker", "history", "--no-trunc", name)+Host(t, "", "docker", "inspect", name), password)
	Equal(t, strings.TrimSpace(u.with("DOCKER_CONFIG="+Dir(t, nil)).ok("image", "build", "--cd", dir)), name)

	failed := u.with("DOCKER_CONFIG="+config).runIn("FROM "+Busybox+"\nRUN echo cannot reach $http_proxy; false", "true")
	Contains(t, failed.stderr, "cannot reach [proxy]")
	Lacks(t, failed.stderr, password)
}
