package config

import (
	"errors"
	"fmt"
	"strings"

	"github.com/distribution/reference"

	"github.com/paddock/paddock/internal/engine"
)

// kubernetesSettings is the table [kubernetes].
type kubernetesSettings struct {
	Context, Namespace, Registry, Deadline string
	RuntimeClass                           string            `toml:"runtime_class"`
	NodeSelector                           map[string]string `toml:"node_selector"`
	Tolerations                            []engine.Toleration
	PullSecrets                            []string `toml:"pull_secrets"`
	RequestShare                           float64  `toml:"request_share"`
	StartTimeout                           string   `toml:"start_timeout"`
	Accept                                 bool     `toml:"accept_unenforced_network"`
}

func (k kubernetesSettings) parse() (*engine.Kubernetes, error) {
	registry := strings.TrimSpace(k.Registry)
	repository, err := reference.ParseNormalizedNamed(registry)
	if err != nil || !reference.IsNameOnly(repository) {
		return nil, fmt.Errorf("kubernetes.registry is %q; give the repository to push images to, with no tag, "+
			`such as "registry.example.com/team/paddock"`, k.Registry)
	}
	start, errStart := parseDuration(k.StartTimeout, "0")
	deadline, errDeadline := parseDuration(k.Deadline, "0")
	if errStart != nil || errDeadline != nil || start < 0 || deadline < 0 {
		return nil, errors.New(`kubernetes.start_timeout and deadline are durations, such as "5m"`)
	}
	isShare := k.RequestShare >= 0 && k.RequestShare <= 1 // which NaN is not
	if !isShare {
		return nil, errors.New("kubernetes.request_share is a share of up to 1, such as 0.25")
	}
	return &engine.Kubernetes{
		Context:                 strings.TrimSpace(k.Context),
		Namespace:               strings.TrimSpace(k.Namespace),
		Registry:                registry,
		RuntimeClass:            strings.TrimSpace(k.RuntimeClass),
		NodeSelector:            k.NodeSelector,
		Tolerations:             k.Tolerations,
		PullSecrets:             k.PullSecrets,
		RequestShare:            k.RequestShare,
		StartTimeout:            start,
		Deadline:                deadline,
		AcceptUnenforcedNetwork: k.Accept,
	}, nil
}
