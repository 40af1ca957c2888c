package kube

import (
	"encoding/json"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"

	networking "k8s.io/api/networking/v1"

	"github.com/paddock/paddock/internal/engine"
	. "github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/internal/wire"
)

// The specs of NetworkPolicies.
const (
	denyAll       = `{"policyTypes": ["Ingress", "Egress"]}`
	denyIn        = `{"policyTypes": ["Ingress"]}`
	denyOut       = `{"policyTypes": ["Egress"]}`
	denySandboxes = `{"podSelector": {"matchLabels": {"paddock.role": "sandbox"}}, "policyTypes": ["Ingress", "Egress"]}`
	denyOthers    = `{"podSelector": {"matchLabels": {"app": "web"}}, "policyTypes": ["Ingress", "Egress"]}`
	allowDNS      = `{"egress": [{"ports": [{"port": 53}]}], "policyTypes": ["Egress"]}`
	allowIn       = `{"ingress": [{}], "policyTypes": ["Ingress"]}`
	allowOthers   = `{"podSelector": {"matchExpressions": [{"key": "paddock.role", "operator": "DoesNotExist"}]}, "egress": [{}]}`
	allowUnclear  = `{"podSelector": {"matchExpressions": [{"key": "app", "operator": "Unheard"}]}, "egress": [{}]}`
)

func (f *fake) hasPolicies(t *testing.T, specs ...string) {
	list := &networking.NetworkPolicyList{Items: make([]networking.NetworkPolicy, len(specs))}
	for i, spec := range specs {
		list.Items[i].Name = fmt.Sprint("policy-", i)
		Check(t, json.Unmarshal([]byte(spec), &list.Items[i].Spec))
	}
	f.answer("GET /apis/networking.k8s.io/v1/namespaces/work/networkpolicies", list)
}

func TestPoliciesMustDenyASandboxAllTraffic(t *testing.T) {
	const (
		none   = "has no NetworkPolicy that denies"
		allows = "the NetworkPolicy policy-1 allows traffic"
	)
	for name, c := range map[string]struct {
		specs   []string
		refusal string
	}{
		"all pods":                  {specs: []string{denyAll}},
		"by label":                  {specs: []string{denySandboxes}},
		"one for each direction":    {specs: []string{denyIn, denyOut}},
		"an allowance for others":   {specs: []string{denyAll, allowOthers}},
		"no policy":                 {nil, none},
		"only inwards":              {[]string{denyIn}, none},
		"only outwards":             {[]string{denyOut}, none},
		"only other pods":           {[]string{denyOthers}, none},
		"an allowance outwards":     {[]string{denyAll, allowDNS}, allows},
		"an allowance inwards":      {[]string{denyAll, allowIn}, allows},
		"a selector that is broken": {[]string{denyAll, allowUnclear}, allows},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFake(t, Settings{})
			f.hasPolicies(t, c.specs...)
			if c.refusal == "" {
				Check(t, f.checkPolicies(t.Context(), labelsOf(engine.Spec{}, sandboxRole)))
				return
			}
			_, err := f.Start(t.Context(), engine.Spec{Image: imageID})
			Fails(t, err, c.refusal, "accept_unenforced_network")
			Equal(t, f.builder.pushed, nil)
		})
	}
}

func TestPodIsIsolatedOnlyIfALiveWitnessIsOutOfReach(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		witness := &pod{ip: "192.0.2.1", gone: make(chan struct{})}
		p := &pod{witness: witness}
		reachesAtFirst := func(times int) func(string) (bool, error) {
			return func(address string) (bool, error) {
				Equal(t, address, "192.0.2.1:"+wire.WitnessPort)
				times--
				return times >= 0, nil
			}
		}
		Check(t, p.Isolated(reachesAtFirst(0)))
		Check(t, p.Isolated(reachesAtFirst(3)))
		Fails(t, p.Isolated(reachesAtFirst(1000)), "does not enforce NetworkPolicy")
		Fails(t, p.Isolated(func(string) (bool, error) { return false, errors.New("no probe") }), "no probe")
		close(witness.gone)
		Fails(t, p.Isolated(reachesAtFirst(0)), "has ended; try again")
	})
}

func TestUncheckedNetworkComesWithAWarning(t *testing.T) {
	p := &pod{cluster: newFake(t, Settings{AcceptUnenforcedNetwork: true}).Cluster}
	Check(t, p.Isolated(nil))
	Contains(t, fmt.Sprint(p.Warnings()), "may reach any network")
	p.cluster = newFake(t, Settings{}).Cluster
	Equal(t, p.Warnings(), nil)
}
