package e2e

import (
	"bytes"
	"context"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"testing"

	. "github.com/paddock/paddock/internal/testenv"
	. "github.com/paddock/paddock/internal/testenv/scripted"
)

func TestBadCallsNameTheCauseAndTheServerLives(t *testing.T) {
	t.Parallel()
	u := newUser(t, Say("fine"))
	dead := Start(Echo)
	dead.Close()
	denied := Start(Raw(401, `{"error":{"message":"bad key `+apiKey+`"}}`))
	defer denied.Close()
	Put(t, u.config, Files{"models.json": `{"dead": {"base_url": "` + dead.URL + `", "model": "m"},
		"denied": {"base_url": "` + denied.URL + `", "model": "m", "api_key_env": "DELEGATE_API_KEY"}}`})
	h, dir := u.serve(), Dir(t, Files{"file": ""})
	for want, change := range map[string]args{
		"does not exist":                   {"working_dir": dir + "/missing"},
		"is relative":                      {"working_dir": "src"},
		"is not a directory":               {"working_dir": dir + "/file"},
		"root directory":                   {"working_dir": "/"},
		"Paddock's own":                    {"working_dir": u.state},
		`needs the argument "working_dir"`: {"working_dir": nil},
		"task is empty":                    {"task": " "},
		"limit of 2 MiB":                   {"task": strings.Repeat("x", 3<<20)},
		`unknown backend "nope"`:           {"backend": "nope"},
		dead.URL + " cannot be reached":    {"backend": "dead"},
		"check the backend's API key":      {"backend": "denied"},
		`the nearest is "max_iterations"`:  {"max_iteration": 3},
		`"max_iterations" must be a whole`: {"max_iterations": "many"},
		"timeout_seconds must be from 1":   {"timeout_seconds": 0},
		`unknown mode "rw"`:                {"mode": "rw"},
		`mode "read-write" is wider`:       {"mode": "read-write"},
		`claude_unavailable: it has no`:    {"agent": "claude"},
		"output_schema is not a valid":     {"output_schema": args{"type": "thing"}},
		".paddock.toml":                    {"working_dir": Dir(t, Files{".paddock.toml": "netwrok = 1"})},
	} {
		call := args{"task": "x", "working_dir": dir}
		maps.Copy(call, change)
		Lacks(t, h.fail("delegate_agentic_task", call, want), apiKey)
	}
	h.fail("get_delegation_transcript", args{"delegation_id": 99}, "no delegation 99")

	for name, content := range map[string]string{"models.json": "{\n\"a\": {},\n}", "pricing.json": `{"m": {"input": 1}}`, "config.toml": "[policy", ".env": "A=1\nDELEGATE_API_KEY='" + apiKey} {
		before, _ := os.ReadFile(u.config + "/" + name)
		Put(t, u.config, Files{name: content})
		Lacks(t, h.fail("delegate_task", args{"prompt": "x"}, u.config+"/"+name), apiKey)
		Check(t, os.Remove(u.config+"/"+name))
		if before != nil {
			Put(t, u.config, Files{name: string(before)})
		}
	}
	Contains(t, h.call("delegate_agentic_task", args{"task": "x", "working_dir": dir}), "fine")
}

func TestMissingEngineOrImage(t *testing.T) {
	t.Parallel()
	registry := httptest.NewServer(http.NotFoundHandler())
	defer registry.Close()
	image := strings.TrimPrefix(registry.URL, "http://") + "/absent:1"
	for variable, want := range map[string]string{
		"DOCKER_HOST=unix:///nonexistent/docker.sock": "no container engine answers at unix:///nonexistent/docker.sock; start Docker",
		"PADDOCK_IMAGE=" + image:                      "image " + image + " is not on the engine and could not be pulled",
		"PADDOCK_IMAGE=Not An Image":                  "is not an image name",
	} {
		u, dir := newUser(t, Steps(Bash("touch ran-on-the-host"), Echo)).with(variable), Dir(t, nil)
		h := u.serve()
		h.fail("delegate_agentic_task", args{"task": "x", "working_dir": dir}, want)
		Equal(t, len(h.statuses()), 1)
		Equal(t, len(u.model.Requests())+len(Must(os.ReadDir(dir))(t)), 0)
		Equal(t, u.run("exec", "--cd", dir, "true").code, 127)
		r := u.run("run", "--json", "--cd", dir, "x")
		Equal(t, r.code, 127)
		Contains(t, r.stdout, `"status": "sandbox_unavailable"`)
		Contains(t, u.run("doctor").stdout, "FAIL", want)
	}
}

// engineProxy serves the real engine on a new socket, and lets rewrite change its responses.
func engineProxy(t *testing.T, rewrite func(*http.Response) error) string {
	dir := Must(os.MkdirTemp("", "engine"))(t) //nolint:usetesting // A socket's path must be short.
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	server := httptest.NewUnstartedServer(&httputil.ReverseProxy{
		Rewrite:        func(r *httputil.ProxyRequest) { r.SetURL(&url.URL{Scheme: "http", Host: "engine"}) },
		ModifyResponse: rewrite,
		Transport: &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", strings.TrimPrefix(os.Getenv("DOCKER_HOST"), "unix://"))
		}},
	})
	Check(t, server.Listener.Close())
	server.Listener = Must(new(net.ListenConfig).Listen(t.Context(), "unix", dir+"/sock"))(t)
	Check(t, os.Chmod(dir+"/sock", 0o600))
	Check(t, os.Chmod(dir, 0o755))
	server.Start()
	t.Cleanup(server.Close)
	return "DOCKER_HOST=unix://" + dir + "/sock"
}

func TestDroppedLimitIsReported(t *testing.T) {
	t.Parallel()
	const warning = "Your kernel does not support pids limit capabilities"
	engine := engineProxy(t, func(r *http.Response) error {
		if !strings.HasSuffix(r.Request.URL.Path, "/containers/create") {
			return nil
		}
		body, err := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(bytes.Replace(body, []byte(`"Warnings":[]`), []byte(`"Warnings":["`+warning+`"]`), 1)))
		r.Header.Del("Content-Length")
		return err
	})
	h := newUser(t, Steps(Bash("true"), Echo)).with(engine).serve()
	Contains(t, h.call("delegate_agentic_task", args{"task": "x", "working_dir": Dir(t, nil)}), "[notice: The engine did not apply", warning)
}

func TestBrokenLogDoesNotFailTheDelegation(t *testing.T) {
	t.Parallel()
	u := newUser(t, Steps(Bash("echo worked"), Echo))
	Put(t, u.state, Files{"delegations.db": strings.Repeat("not a database", 100)})
	h := u.serve()
	answer := h.call("delegate_agentic_task", args{"task": "x", "working_dir": Dir(t, nil), "capture_transcript": true})
	Contains(t, answer, "worked", "cannot be resumed", "move it aside")
	h.call("follow_up", args{"sessionId": sessionOf(answer), "prompt": "in memory"})
	Contains(t, h.call("wait", args{"sessionIds": []string{sessionOf(answer)}}), `"lastText":"in memory"`)
	h.fail("list_recent_delegations", nil, "delegations.db")
}
