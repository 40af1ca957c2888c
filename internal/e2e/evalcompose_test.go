package e2e

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	. "github.com/paddock/paddock/internal/testenv"
	. "github.com/paddock/paddock/internal/testenv/scripted"
)

// withCompose returns a task's Compose file, in which IMAGE is the test image.
func withCompose(content string) Files {
	return Files{"environment/docker-compose.yaml": strings.ReplaceAll(content, "IMAGE", Debian)}
}

// composeTask has a store that the agent cannot reach, and a job that must end before the API starts.
// The agent is to make the API keep a word.
func composeTask() Files {
	const api = `
import http.server, os, urllib.request

class Handler(http.server.SimpleHTTPRequestHandler):
    def do_POST(self):
        word = urllib.request.urlopen("http://store:9000/word").read().decode().strip()
        open("kept", "w").write(os.environ["GREETING"] + " " + word + " " + open("/built").read())
        self.send_response(200)
        self.end_headers()

http.server.HTTPServer(("", 8000), Handler).serve_forever()
`
	const check = `[ "$(curl -sf backend:8000/kept)" = "hello world so" ]; [ $WHERE = main ]; curl -sfm 2 store:9000 && exit 1; true`
	return harborTask("compose", "", check, together(solved("curl -sf -X POST api:8000"), withCompose(`
services:
  main:
    environment: [WHERE=main]
    depends_on: {api: {condition: service_healthy}}
  api:
    build: {context: api, args: {HOW: so}}
    environment: {GREETING: "${GREETING:-hello}"}
    networks: {default: {aliases: [backend]}, inner: {}}
    depends_on: {job: {condition: service_completed_successfully}}
    healthcheck: {test: [CMD, curl, -sf, "localhost:8000"], interval: 1s, retries: 60}
  job:
    image: IMAGE
    command: curl -sf store:9000/word
    networks: [inner]
    depends_on: {store: {condition: service_healthy}}
  store:
    image: IMAGE
    working_dir: /data
    volumes: ["data:/data"]
    command: sh -c "sleep 0.5; echo world >word; exec python3 -m http.server 9000"
    networks: [inner]
    healthcheck: {test: "curl -sf localhost:9000", interval: 1s, retries: 60}
networks: {inner: {}}
volumes: {data: {}}
`), Files{
		"environment/api/api.py":     api,
		"environment/api/Dockerfile": "FROM " + Debian + "\nARG HOW\nRUN echo $HOW >/built\nWORKDIR /srv\nCOPY api.py /\nCMD python3 /api.py\n",
	}))
}

func TestComposeTask(t *testing.T) {
	t.Parallel()
	u := newUser(t, Echo).with("GREETING=of the host")
	tasks := suite(t, composeTask())
	u.evaluate(tasks, "--agent", "oracle", "--repeat", "2").wants(t, 0, "pp")
	u.evaluate(tasks, "--agent", "nop").wants(t, 0, "f")
	Equal(t, u.leftovers(), nil)
}

func TestAServiceThatNeverStartsIsAnError(t *testing.T) {
	t.Parallel()
	u := newUser(t, Echo)
	waitingFor := func(name, condition, keys string) Files {
		return harborTask(name, "", "true", withCompose(
			"services: {main: {depends_on: {db: {condition: "+condition+"}}}, db: {image: IMAGE, "+keys+"}}"))
	}
	e := u.evaluate(suite(t,
		waitingFor("a", "service_healthy", "command: sleep 600, healthcheck: {test: 'echo not yet; false', interval: 10ms}"),
		waitingFor("b", "service_completed_successfully", "command: sh -c 'echo no such table; exit 7'"),
		waitingFor("c", "service_started", "command: no-such-program"),
		harborTask("d", "", "true", withCompose("services: {main: {}, db: {image: IMAGE, command: /etc/passwd, restart: always}}")),
	))
	e.wants(t, 3, "eeee")
	Contains(t, e.Trials[2].Error, "db", `no program "no-such-program"`)
	Contains(t, e.Trials[3].Error, "db", `no program "/etc/passwd"`)
	Contains(t, e.Trials[0].Error, "db", "not yet")
	Contains(t, e.Trials[1].Error, "db", "no such table")
	Equal(t, len(u.model.Requests()), 0)
	Equal(t, u.leftovers(), nil)
}

// probeBoundary prints what a container has of the things that no service may have.
func probeBoundary(site string) string {
	return `[ $(grep -c : /proc/net/dev) = 1 ] || echo network; grep -q "NoNewPrivs:.1" /proc/self/status || echo privileges; ` +
		`curl -sfm 2 --noproxy "*" ` + site + ` && echo direct; curl -sfm 2 --noproxy "" ` + site + ` && echo proxied; echo probed`
}

func TestServicesOfATaskAreInsideTheBoundary(t *testing.T) {
	t.Parallel()
	site := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer site.Close()
	probe := probeBoundary(site.URL)
	toml := "artifacts = [{ source = '/tmp/seen', service = 'db' }]\n[verifier]\nenvironment_mode = 'separate'\n" +
		"[[verifier.collect]]\nservice = 'db'\ncommand = '{ " + probe + "; } >/tmp/seen'\n"
	task := harborTask("a", toml, "cp /tmp/seen /logs/verifier", together(
		withCompose("services: {db: {image: IMAGE, command: sleep 600}}"),
		Files{"tests/Dockerfile": "FROM " + Debian + "\nCOPY . /tests/\n"}))
	e := newUser(t, Echo).evaluate(suite(t, task), "--agent", "nop")
	e.wants(t, 0, "p")
	Equal(t, e.report(t, e.Trials[0].Logs+"/seen"), "probed\n")

	loosened := Host(t, "", "docker", "run", "--rm", "--network=host", Debian, "sh", "-c", probe)
	Contains(t, loosened, "network", "privileges", "direct", "proxied")
}
