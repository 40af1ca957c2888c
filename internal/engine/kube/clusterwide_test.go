package kube

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock/paddock/internal/engine"
	. "github.com/paddock/paddock/internal/testenv"
)

// hasWide gives the cluster a kind of cluster-wide policy, and an answer to a request for their list.
func (f *fake) hasWide(kind wideKind, list any) {
	f.answer("GET /apis/"+kind.api, meta.APIResourceList{APIResources: []meta.APIResource{{Name: kind.resource}}})
	f.answer("GET /apis/"+kind.api+"/"+kind.resource, list)
	f.answer("GET /api/v1/namespaces/work", &core.Namespace{ObjectMeta: meta.ObjectMeta{Labels: map[string]string{"team": "ai"}}})
}

func TestClusterWidePolicyCanUndoTheDenial(t *testing.T) {
	const (
		admin, cluster, calico, cilium = 0, 1, 2, 3

		refused, warned, passed = "refused", "warned", "passed"

		out    = `"egress": [{"action": "Deny"}, {"action": "Allow"}]`
		toDNS  = `"egress": [{"toEntities": ["cluster"]}]`
		notOur = `{"matchExpressions": [{"key": "paddock.role", "operator": "DoesNotExist"}]}`
	)
	for _, c := range []struct {
		kind       int
		spec, want string
	}{
		{admin, `"subject": {"namespaces": {}}, ` + out, refused},
		{admin, `"subject": {"namespaces": {"matchLabels": {"team": "ai"}}}, ` + out, refused},
		{admin, `"subject": {"namespaces": {"matchLabels": {"team": "web"}}}, ` + out, passed},
		{admin, `"subject": {"pods": {"namespaceSelector": {}, "podSelector": {}}}, ` + out, refused},
		{admin, `"subject": {"pods": {"namespaceSelector": {}, "podSelector": ` + notOur + `}}, ` + out, passed},
		{admin, `"subject": {"namespaces": {}}, "egress": [{"action": "Pass"}, {"action": "Deny"}]`, passed},
		{admin, `"subject": {"namespaces": {}}, "ingress": [{"action": "Allow"}]`, warned},
		{cluster, `"tier": "Admin", "subject": {"namespaces": {}}, "egress": [{"action": "Accept"}]`, refused},
		{cluster, `"tier": "Baseline", "subject": {"namespaces": {}}, "egress": [{"action": "Accept"}]`, passed},
		{calico, out, refused},
		{calico, `"selector": "all()", "namespaceSelector": "team == 'ai' && projectcalico.org/name != 'kube-system'", ` + out, refused},
		{calico, `"selector": "app == 'web'", ` + out, passed},
		{calico, `"selector": "app not in {'a'} && !has(paddock.role)", ` + out, passed},
		{calico, `"selector": "has(a) && has(b) || has(paddock.role)", ` + out, warned},
		{calico, `"selector": "!(has(a) && has(b) && has(c))", ` + out, warned},
		{cilium, `"endpointSelector": {}, ` + toDNS, refused},
		{cilium, `"endpointSelector": {"matchLabels": {"k8s:io.kubernetes.pod.namespace": "work"}}, ` + toDNS, refused},
		{cilium, `"endpointSelector": {"matchLabels": {"io.cilium.k8s.namespace.labels.team": "ai"}}, ` + toDNS, refused},
		{cilium, `"endpointSelector": {"matchLabels": {"reserved:health": ""}}, ` + toDNS, passed},
		{cilium, `"endpointSelector": ` + notOur + `, ` + toDNS, passed},
		{cilium, `"endpointSelector": {}, "egress": [{}]`, passed},
		{cilium, `"nodeSelector": {}, ` + toDNS, passed},
	} {
		f := newFake(t, Settings{})
		kind := wideKinds[c.kind]
		f.hasWide(kind, json.RawMessage(`{"items": [{"metadata": {"name": "wide"}, "spec": {`+c.spec+`}}]}`))
		warnings, err := f.checkWidePolicies(t.Context(), labelsOf(engine.Spec{}, sandboxRole))
		got := passed
		if err != nil {
			got = refused
			f.hasPolicies(t, denyAll)
			_, err = f.Start(t.Context(), engine.Spec{Image: imageID})
			Fails(t, err, kind.name+" wide", "leave out the label", "accept_unenforced_network")
		} else if len(warnings) > 0 {
			got = warned
			Contains(t, warnings[0], kind.name+" wide")
		}
		Equal(t, fmt.Sprint(c.spec, ": ", got), fmt.Sprint(c.spec, ": ", c.want))
	}
}

func TestClusterWidePoliciesThatCannotBeListedAreAWarning(t *testing.T) {
	f := newFake(t, Settings{})
	f.hasWide(wideKinds[2], forbidden("no"))
	warnings := Must(f.checkWidePolicies(t.Context(), labelsOf(engine.Spec{}, sandboxRole)))(t)
	Equal(t, len(warnings), 1)
	Contains(t, strings.Join(warnings, ""), "GlobalNetworkPolicy", "cluster-policies.yaml")
}
