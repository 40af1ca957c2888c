//go:build model

package e2e

import (
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/paddock/paddock/internal/model"
	. "github.com/paddock/paddock/internal/scripted"
	. "github.com/paddock/paddock/internal/testenv"
)

// freeAddress returns a loopback address that nothing listens on.
func freeAddress() string {
	server := httptest.NewServer(nil)
	defer server.Close()
	return server.Listener.Addr().String()
}

// daemon runs a server until the test ends, and returns once url answers.
func daemon(t *testing.T, command *exec.Cmd, url string) {
	log := Must(os.Create(t.TempDir() + "/log"))(t)
	command.Stdout, command.Stderr = log, log
	Check(t, command.Start())
	t.Cleanup(func() {
		_, _ = command.Wait(), log.Close()
		if content := Must(os.ReadFile(log.Name()))(t); t.Failed() {
			t.Logf("%s", content[max(len(content)-3000, 0):])
		}
	})
	Eventually(t, 3*time.Minute, url+" answers", func() bool {
		response, err := http.DefaultClient.Do(Must(http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil))(t))
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	})
}

func startLlama(t *testing.T) (baseURL string) {
	address := freeAddress()
	host, port, _ := strings.Cut(address, ":")
	daemon(t, exec.CommandContext(t.Context(), os.Getenv("PADDOCK_TEST_LLAMA_SERVER"), "--model", os.Getenv("PADDOCK_TEST_MODEL"),
		"--host", host, "--port", port, "--api-key", apiKey, "--ctx-size", "8192", "--parallel", "1", "--temp", "0", "--n-predict", "300"), "http://"+address+"/health")
	return "http://" + address + "/v1"
}

func TestModelDelegation(t *testing.T) {
	u := newUser(t, Echo).with("DELEGATE_BASE_URL=" + startLlama(t))
	u.drive("TypeScript", Must(binary())(t), step{"delegate_agentic_task", args{"task": "Read the file go.mod and tell me which Go version it names.", "working_dir": GoSource(t), "max_iterations": 5}, "[tokens: "})
	transcript := decode[[]model.Message](t, u.serve().call("get_delegation_transcript", args{"delegation_id": 1}))
	Check(t, CheckPairing(transcript))
	t.Log(u.ok("logs", "1"))
	Equal(t, slices.ContainsFunc(transcript, func(m model.Message) bool {
		return m.Role == "tool" && strings.Contains(string(m.Content), "module std")
	}), true)
	Contains(t, u.ok("show", "1"), "completed", "tokens: ")
}
