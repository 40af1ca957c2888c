//go:build kubernetes

package e2e

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	. "github.com/paddock/paddock/internal/testenv"
	. "github.com/paddock/paddock/internal/testenv/scripted"
)

// onCluster gives the user the shipped rights in one of the two namespaces.
func (u *user) onCluster(context, more string) *user {
	Put(u.t, u.config, Files{"config.toml": fmt.Sprintf("[sandbox]\nengine = 'kubernetes'\n[kubernetes]\ncontext = %q\nregistry = %q\nrequest_share = 0.02\n%s", context, os.Getenv("PADDOCK_TEST_REGISTRY"), more)})
	return u
}

func kubectl(t testing.TB, namespace string, args ...string) string {
	return Host(t, "", "kubectl", append([]string{"--context=admin", "--namespace=" + namespace}, args...)...)
}

func pods(t testing.TB, namespace string, more ...string) []string {
	return strings.Fields(kubectl(t, namespace, append([]string{"get", "pods", "--output=name"}, more...)...))
}

// TestClusterWithoutEnforcement comes first, and leaves the rule enforced for all that follows.
func TestClusterWithoutEnforcement(t *testing.T) {
	u, dir := newUser(t, Echo).onCluster("paddock", ""), Dir(t, nil)
	refused := u.run("exec", "--cd", dir, "echo", "ran")
	Equal(t, fmt.Sprint(refused.code, refused.stdout), "127")
	Contains(t, refused.stderr, "does not enforce NetworkPolicy", "accept_unenforced_network")
	accepted := newUser(t, Echo).onCluster("paddock", "accept_unenforced_network = true").run("exec", "--cd", dir, "echo", "ran")
	Contains(t, accepted.stdout+accepted.stderr, "ran\n", "may reach any network")

	Host(t, "", "nft", "--file", os.Getenv("PADDOCK_TEST_RULES"))
	Equal(t, u.ok("exec", "--cd", dir, "echo", "ran"), "ran\n")
	Equal(t, pods(t, "paddock"), []string{})
}

func TestClusterDoctor(t *testing.T) {
	u := newUser(t, capable).onCluster("paddock", "")
	Contains(t, u.ok("doctor"), "Pod Security is restricted", "ok    staging  copy")
	Contains(t, u.ok("doctor", "--boundary"), "checks passed")
	Contains(t, u.onCluster("paddock", "namespace = 'default'").run("doctor").stdout, "you may not create pods")
	Contains(t, u.onCluster("admin", "namespace = 'default'").run("doctor").stdout, "no Pod Security level", "has no NetworkPolicy")
}

func TestClusterErrors(t *testing.T) {
	dir := Dir(t, nil)
	fails := func(u *user, want string) {
		t.Helper()
		r := u.run("exec", "--cd", dir, "true")
		Equal(t, r.code, 127)
		Contains(t, r.stderr, want)
	}
	on := func(more string) *user { return newUser(t, Echo).onCluster("paddock", "start_timeout = '8s'\n"+more) }
	fails(on("node_selector = { pool = 'absent' }"), "no node takes it")
	fails(on("runtime_class = 'absent'"), `RuntimeClass "absent" not found`)

	kubectl(t, "paddock", "create", "quota", "none", "--hard=pods=0")
	fails(on(""), "quota")
	kubectl(t, "paddock", "delete", "quota", "none")

	u := on("")
	scope := fmt.Sprintf("%.8x", sha256.Sum256([]byte(Must(os.Hostname())(t)+"\x00"+u.state+"/owners")))
	for _, selector := range []string{"{}", "{matchLabels: {paddock.scope: '" + scope + "'}}"} {
		open := Dir(t, Files{"p.yaml": "apiVersion: networking.k8s.io/v1\nkind: NetworkPolicy\nmetadata: {name: open}\nspec: {podSelector: " + selector + ", egress: [{}]}"})
		kubectl(t, "paddock", "apply", "--filename", open)
		fails(u, "the NetworkPolicy open allows traffic")
		kubectl(t, "paddock", "delete", "--filename", open)
	}

	silent := Dir(t, Files{"config": strings.ReplaceAll(Host(t, "", "cat", os.Getenv("KUBECONFIG")), ":6443", ":6444")})
	fails(on("").with("KUBECONFIG="+silent+"/config"), "does not answer")

	// That port is served only outside the cluster's namespace.
	unpulled := on("").with("PADDOCK_IMAGE=" + freshImage(t))
	Put(t, unpulled.config, Files{"config.toml": strings.NewReplacer(":31500", ":31501", "8s", "60s").Replace(Host(t, unpulled.config, "cat", "config.toml"))})
	fails(unpulled, "ImagePullBackOff")

	Contains(t, on("").evaluate(bundled, "--agent", "nop", "--task", "shell-quoting").Trials[0].Error, "baseline level")
	Equal(t, pods(t, "paddock"), []string{})
}

func TestClusterBrokerAndLog(t *testing.T) {
	u, _ := standInUser(t)
	agents := Host(t, u.config, "cat", "config.toml")
	Put(t, u.config, Files{"config.toml": agents + Host(t, u.onCluster("paddock", "").config, "cat", "config.toml")})
	h := u.serve()
	h.call("spawn", args{"id": "s", "agent": "claude", "cwd": Dir(t, nil), "prompt": "ask hi"})
	Contains(t, h.wait("s")[0].LastText, "from the model")

	// The node logs a pod's output, which must give nothing away.
	h.call("spawn", args{"id": "log", "agent": "claude", "cwd": Dir(t, Files{"AGENTS.md": strings.Repeat("words of the project\n", 1000)}), "prompt": "sleep 600"})
	var log string
	Eventually(t, patience, "the pod has a log", func() bool {
		output, _ := exec.CommandContext(t.Context(), "kubectl", "--context=admin", "--namespace=paddock", "logs", "--selector=paddock.role=sandbox", "--tail=-1").Output()
		log = string(output)
		return len(log) > 200
	})
	Lacks(t, log, "words of the project", `"type"`)
}

func TestClusterEvaluation(t *testing.T) {
	u := newUser(t, Echo).onCluster("paddock-eval", "")
	u.evaluate(bundled, "--agent", "oracle", "--repeat", "2", "--parallel", "16").wants(t, 0, strings.Repeat("p", 24))
	u.evaluate(bundled, "--agent", "nop", "--parallel", "16").wants(t, 0, strings.Repeat("f", 12))

	var once sync.Once
	disturbed := newUser(t, Steps(Bash("echo 2.7.1 >VERSION"), func(context.Context, Request) Reply {
		once.Do(func() { kubectl(t, "paddock-eval", "delete", "pods", "--selector=paddock.role=sandbox") })
		return Reply{Text: "done"}
	})).onCluster("paddock-eval", "").evaluate(bundled, "--task", "shell-version-file")
	disturbed.wants(t, 0, "p")
	Contains(t, disturbed.Trials[0].Notes(), "was run again", "was deleted")
	Equal(t, pods(t, "paddock-eval"), []string{})
}

func TestClusterAfterSIGKILL(t *testing.T) {
	u, dir := newUser(t, puppet).onCluster("paddock", ""), Dir(t, nil)
	h := u.serve()
	h.call("spawn", args{"id": "running", "cwd": dir, "prompt": "sleep 600"})
	Eventually(t, patience, "a sandbox runs", func() bool { return len(pods(t, "paddock", "--field-selector=status.phase=Running")) == 2 })
	h.call("spawn", args{"id": "starting", "cwd": dir, "mode": "staged", "prompt": "sleep 600"})
	Eventually(t, patience, "another has been created", func() bool { return len(pods(t, "paddock")) == 3 })
	h.kill()
	Eventually(t, 2*time.Minute, "no pod runs", func() bool {
		return len(pods(t, "paddock", "--field-selector=status.phase!=Succeeded,status.phase!=Failed")) == 0
	})
	newUser(t, Echo).onCluster("paddock", "").ok("exec", "--cd", dir, "true")
	Equal(t, pods(t, "paddock"), []string{})
}

// BenchmarkClusterCost measures what idle pods cost the Paddock process.
func BenchmarkClusterCost(b *testing.B) {
	const sandboxes = 32
	for b.Loop() {
		h, dir := newUser(b, Steps(Bash("true"), Hang)).onCluster("paddock", "").with("DELEGATE_MAX_CONCURRENCY=100").serve(), Dir(b, nil)
		before := h.idle(dir, 1).footprint()
		after := h.idle(dir, sandboxes).footprint()
		b.ReportMetric(float64(after.kibibytes-before.kibibytes)/sandboxes, "KiB/sandbox")
		b.ReportMetric(float64(after.descriptors-before.descriptors)/sandboxes, "descriptors/sandbox")
	}
}
