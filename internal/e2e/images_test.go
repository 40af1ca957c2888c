package e2e

import (
	"crypto/rand"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	. "github.com/paddock/paddock/internal/testenv"
	. "github.com/paddock/paddock/internal/testenv/scripted"
)

// freshImage returns an image that Paddock has never seen. It goes, with all that is built on it, after the test.
func freshImage(t testing.TB) string {
	id := strings.ToLower(rand.Text())
	name := "paddock-test:fresh-" + id
	container := strings.TrimSpace(Host(t, "", "docker", "create", "--network=none", "--label=fresh="+id, Debian, "true"))
	Host(t, "", "docker", "commit", container, name)
	Host(t, "", "docker", "rm", container)
	t.Cleanup(func() {
		built := strings.Fields(Host(t, "", "docker", "images", "--filter=label=fresh="+id, "--filter=dangling=false", "--format={{.Repository}}:{{.Tag}}"))
		Host(t, "", "docker", append([]string{"rmi", "--force"}, built...)...)
	})
	return name
}

func TestImageIsBuiltOnceHoweverManyAsk(t *testing.T) {
	t.Parallel()
	var builds atomic.Int32
	engine := engineProxy(t, func(r *http.Response) error {
		if strings.HasSuffix(r.Request.URL.Path, "/build") {
			builds.Add(1)
		}
		return nil
	})
	u, dir := newUser(t, Steps(Bash("echo ready"), Echo)).with(engine, "PADDOCK_IMAGE="+freshImage(t)), Dir(t, nil)
	var calls sync.WaitGroup
	for _, h := range []*host{u.serve(), u.serve()} {
		for range 3 {
			calls.Go(func() { Contains(t, h.call("delegate_agentic_task", args{"task": "x", "working_dir": dir}), "ready") })
		}
	}
	calls.Wait()
	Equal(t, builds.Load(), 1)
	Contains(t, u.ok("image", "ls"), strings.TrimSpace(u.ok("image", "build")))
}

// The binary runs far from the checkout, so the Dockerfile and the guest must come from inside it.
func TestDefaultImage(t *testing.T) {
	t.Parallel()
	u := newUser(t, capable).with("PADDOCK_IMAGE=")
	u.ok("exec", "--cd", Dir(t, nil), "--", "bash", "-ec", "type git rg python3 curl jq awk sed diff; test -s /etc/ssl/certs/ca-certificates.crt; test ! -e /paddock-test-image")
	Contains(t, u.ok("doctor"), "ok    engine", "ok    image", "ok    sandbox", "ok    staging  overlay", "ok    backend")
}

func TestGuestWithoutGoNamesTheRemedy(t *testing.T) {
	t.Parallel()
	r := newUser(t, capable).with("PATH=/nonexistent", "XDG_CACHE_HOME="+t.TempDir(), "PADDOCK_IMAGE="+freshImage(t)).run("exec", "--cd", Dir(t, nil), "true")
	Contains(t, r.stderr, "Adding the guest", "go is not on PATH; run `paddock image build`")
}

func TestEngineIsFoundThroughTheDockerContext(t *testing.T) {
	t.Parallel()
	config := Dir(t, nil)
	Host(t, "", "docker", "--config", config, "context", "create", "mine", "--docker", "host="+os.Getenv("DOCKER_HOST"))
	Put(t, config, Files{"config.json": `{"currentContext": "mine"}`})
	u := newUser(t, capable).with("DOCKER_HOST=", "DOCKER_CONFIG="+config)
	Contains(t, u.ok("doctor"), os.Getenv("DOCKER_HOST"))
	Contains(t, u.with("DOCKER_CONTEXT=absent").run("doctor").stdout, `"absent"`, "docker context ls")
}

func TestPublicPackagesFromAnotherModule(t *testing.T) {
	t.Parallel()
	root := Must(filepath.Abs("../.."))(t)
	module := strings.Replace(string(Must(os.ReadFile(root+"/go.mod"))(t)), "module github.com/paddock/paddock", "module example.com/outside", 1)
	dir := Dir(t, Files{
		"go.mod":  module + "require github.com/paddock/paddock v0.0.0\nreplace github.com/paddock/paddock => " + root + "\n",
		"go.sum":  string(Must(os.ReadFile(root + "/go.sum"))(t)),
		"main.go": string(Must(os.ReadFile("testdata/outside/main.go"))(t)),
	})
	model := Start(Steps(Call("read_file", `{"path":"go.mod","limit":1}`), Echo))
	defer model.Close()
	Contains(t, Host(t, dir, "go", "run", ".", model.URL, dir), "1\tmodule example.com/outside")
}
