package sandbox

import (
	"time"

	"github.com/paddock/paddock/internal/box"
	"github.com/paddock/paddock/internal/config"
	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/policy"
)

// Config describes a sandbox.
type Config struct {
	// Dir is the working directory: an absolute path, which it keeps inside the sandbox.
	Dir    string
	Policy policy.Policy
	// Layer is the directory that keeps the changes in mode staged, for Diff, Apply and later sandboxes.
	// It is made if needed. If it is empty, the changes go with the sandbox.
	Layer string
	// Workspace is how the container gets the directory: "bind" mounts it, "mirror" has the engine keep a copy that
	// later sandboxes only update, and "copy" sends all of it each time. Empty binds where that is safe and fast,
	// and else mirrors. A tree whose file system ignores letter case is never mounted.
	Workspace string
	// Kubernetes, if set, runs the sandbox as a pod.
	Kubernetes *Kubernetes
	// Runtime names one of the engine's runtimes, such as "runsc".
	Runtime string
	// SELinuxLabel is the container's label option, such as "disable".
	SELinuxLabel string
	// Network, if set, is told of each request to the proxy: the host, and why it was refused, or "".
	Network func(host, refusal string)
	// Progress, if set, is told about pulls, builds and the first fill of a mirror.
	Progress func(line string)
	// Notify, if set, is told once each what the caller should know, such as a limit that the engine
	// dropped or a write that the mode refused. It may be called from any goroutine.
	Notify func(notice string)
}

// Kubernetes says how to run sandboxes as pods, with the usual kubeconfig or a pod's own credentials.
// Images are still built by a Docker engine.
type Kubernetes struct {
	// Context and Namespace default to the kubeconfig's. Registry is the repository to which images are pushed.
	Context, Namespace, Registry, RuntimeClass string
	NodeSelector                               map[string]string
	Tolerations                                []Toleration
	PullSecrets                                []string
	// RequestShare is the part of its limits that a pod requests. Zero is a quarter.
	RequestShare float64
	// StartTimeout bounds each wait for quota, a node or an image, and Deadline a pod's life. Zeros are 5 minutes and a day.
	StartTimeout, Deadline time.Duration
	// AcceptUnenforcedNetwork lets pods run without proof that they have no network.
	AcceptUnenforcedNetwork bool
}

// Toleration lets a pod onto a node with a taint.
type Toleration = struct{ Key, Operator, Value, Effect string }

func (c Config) inner() box.Config {
	return box.Config{
		Sandbox: config.Sandbox{
			Dir:          c.Dir,
			Policy:       c.Policy,
			Workspace:    c.Workspace,
			Kubernetes:   (*engine.Kubernetes)(c.Kubernetes),
			Runtime:      c.Runtime,
			SELinuxLabel: c.SELinuxLabel,
		},
		Layer:    c.Layer,
		Network:  c.Network,
		Progress: c.Progress,
		Notify:   c.Notify,
	}
}
