//go:build kubernetes

package e2e

import (
	"net"
	"os"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/eval"
	. "github.com/paddock/paddock/internal/testenv"
	. "github.com/paddock/paddock/internal/testenv/scripted"
)

// node is the node's address within the cluster's network namespace.
const node = "10.230.0.1"

// openNode lets pods reach the API's service, which no kube-proxy serves, and further ports of the node.
func openNode(t *testing.T, listeners ...net.Listener) {
	ports := "6443"
	for _, listener := range listeners {
		ports += ", " + strings.TrimPrefix(listener.Addr().String(), node+":")
	}
	Host(t, "", "nft", "add chain inet deny service { type nat hook prerouting priority 0; }; add rule inet deny service ip daddr 10.232.0.1 tcp dport 443 dnat ip to "+node+":6443;"+
		"insert rule inet deny input tcp dport { "+ports+" } accept")
	t.Cleanup(func() {
		Host(t, "", "nft", "delete table inet deny")
		Host(t, "", "nft", "--file", os.Getenv("PADDOCK_TEST_RULES"))
	})
}

// TestClusterJob supplies what the shipped Job asks for, and runs it with its pod's own credentials.
func TestClusterJob(t *testing.T) {
	const namespace = "paddock-eval"
	u, registry := newUser(t, Steps(Bash("echo 2.7.1 >VERSION"), Say("done"))), os.Getenv("PADDOCK_TEST_REGISTRY")
	engine, model := Listener(t, node+":0"), Listener(t, node+":0")
	address, certificates := TLSEngine(t, engine)
	Forward(model, "tcp"+strings.TrimSuffix(strings.TrimPrefix(u.model.URL, "http"), "/v1"))
	openNode(t, engine, model)

	// This binary has no guest inside, so the image gets the one that it has compiled.
	u.with("PADDOCK_IMAGE="+freshImage(t)).ok("image", "build")
	build := Dir(t, Files{"Dockerfile": "FROM " + Debian + "\nCOPY paddock /usr/bin/\nCOPY --chown=1000 cache /tmp/.cache/paddock\nCOPY shell-version-file /tasks/a\n"})
	Host(t, build, "cp", "-r", Must(binary())(t), bundled+"/shell-version-file", ".")
	Host(t, build, "cp", "-r", os.Getenv("XDG_CACHE_HOME")+"/paddock", "cache")
	Host(t, build, "env", "DOCKER_BUILDKIT=0", "docker", "build", "--network=none", "--tag", registry+":job", ".")
	Host(t, "", "docker", "push", registry+":job")

	results := t.TempDir()
	Check(t, os.Chmod(results, 0o777))
	kubectl(t, namespace, "create", "secret", "generic", "docker", "--from-file="+certificates)
	kubectl(t, namespace, "create", "secret", "generic", "paddock", "--from-literal=DOCKER_HOST="+address, "--from-literal=DELEGATE_MODEL=small",
		"--from-literal=DELEGATE_BASE_URL=http://"+model.Addr().String()+"/v1", "--from-literal=PADDOCK_BASE_IMAGE="+os.Getenv("PADDOCK_BASE_IMAGE"))
	kubectl(t, namespace, "delete", "job", "evaluation")
	kubectl(t, namespace, "apply", "--filename", Dir(t, Files{
		"job.yaml": strings.NewReplacer("registry.example.com/team/evaluation", registry+":job", "registry.example.com/team/paddock", registry, "suspend: true", "suspend: false").
			Replace(kubectl(t, namespace, "kustomize", "../../deploy/kubernetes/eval")),
		"claim.yaml": "apiVersion: v1\nkind: PersistentVolume\nmetadata: {name: results}\nspec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], hostPath: {path: " + results + "}}\n---\n" +
			"apiVersion: v1\nkind: PersistentVolumeClaim\nmetadata: {name: results}\nspec: {volumeName: results, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}",
	}))
	defer kubectl(t, namespace, "delete", "job", "evaluation", "--cascade=foreground")
	kubectl(t, namespace, "wait", "job/evaluation", "--for=jsonpath={.status.completionTime}", "--timeout=3m")
	Contains(t, kubectl(t, namespace, "logs", "job/evaluation"), "[1/1] passed")
	Equal(t, decode[eval.Results](t, Host(t, results, "cat", "results.json")).Summary.Backends[0].Passed, 1)
	Equal(t, pods(t, namespace, "--selector=paddock.role"), []string{})
}
