package engine

import "time"

// Kubernetes holds the user's settings for a cluster. The public sandbox.Kubernetes describes the fields.
// They are here so that the configuration need not import the cluster's client.
type Kubernetes struct {
	Context, Namespace, Registry, RuntimeClass string
	NodeSelector                               map[string]string
	Tolerations                                []Toleration
	PullSecrets                                []string
	RequestShare                               float64
	StartTimeout, Deadline                     time.Duration
	AcceptUnenforcedNetwork                    bool
}

// Toleration lets a pod onto a node with a taint.
type Toleration = struct{ Key, Operator, Value, Effect string }
