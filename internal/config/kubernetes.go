package config

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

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
	trim := strings.TrimSpace
	start, errStart := time.ParseDuration(cmp.Or(trim(k.StartTimeout), "0"))
	deadline, errDeadline := time.ParseDuration(cmp.Or(trim(k.Deadline), "0"))
	repository, err := reference.ParseNormalizedNamed(trim(k.Registry))
	switch {
	case err != nil || !reference.IsNameOnly(repository):
		return nil, fmt.Errorf(`kubernetes.registry is %q; give the repository to push images to, with no tag, such as "registry.example.com/team/paddock"`, k.Registry)
	case errStart != nil || errDeadline != nil || min(start, deadline) < 0:
		return nil, errors.New(`kubernetes.start_timeout and deadline are durations, such as "5m"`)
	case !(k.RequestShare >= 0 && k.RequestShare <= 1):
		return nil, errors.New("kubernetes.request_share is a share of up to 1, such as 0.25")
	}
	return &engine.Kubernetes{
		Context: trim(k.Context), Namespace: trim(k.Namespace), Registry: trim(k.Registry), RuntimeClass: trim(k.RuntimeClass), NodeSelector: k.NodeSelector,
		Tolerations: k.Tolerations, PullSecrets: k.PullSecrets, RequestShare: k.RequestShare, StartTimeout: start, Deadline: deadline, AcceptUnenforcedNetwork: k.Accept,
	}, nil
}
