//go:build interop || model

package e2e

import (
	"os"
	"os/exec"
	"testing"

	. "github.com/paddock/paddock/internal/scripted"
	. "github.com/paddock/paddock/internal/testenv"
)

// sdkDelegate returns what the official TypeScript SDK saw of a delegation on Go's standard library.
func (u *user) sdkDelegate(task string) string {
	node := exec.CommandContext(u.t.Context(), "node", "testdata/interop/client.mjs", Must(binary())(u.t), GoSource(u.t), task)
	node.Env, node.Stderr = u.env, os.Stderr
	return string(Must(node.Output())(u.t))
}

func TestInteropTypeScriptDelegation(t *testing.T) {
	u := newUser(t, Steps(
		Call("list_dir", `{"path":"container"}`), Call("find_files", `{"pattern":"heap.go"}`), Bash("wc -l container/heap/heap.go"),
		Call("read_file", `{"path":"container/heap/heap.go"}`), Say("It is in container/heap.")))
	Contains(t, u.sdkDelegate("Where is the heap?"), "progress: run_bash wc -l", "delegate_agentic_task: It is in container/heap.\n\n[session: ", `"success":1`)
	Contains(t, string(u.model.Requests()[4].Body), `heap/\nlist/\nring/`, `"container/heap/heap.go\n`, "package heap")
}
