package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	core "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// A cluster-wide policy can allow what the namespace's own NetworkPolicy denies, such as DNS for every pod.
// The witness would not show that.

// wideLife is how long the cluster-wide policies are believed to stay as they were read.
const wideLife = time.Minute

// A wideKind is a kind of cluster-wide policy, which a cluster may not have.
type wideKind struct {
	name, api, resource string
	// selects says whether a policy of this kind applies to a pod.
	selects func(wideSpec, subject) selection
	// allows says whether a rule lets traffic through.
	allows func(wideRule) bool
}

var wideKinds = []wideKind{
	{"AdminNetworkPolicy", "policy.networking.k8s.io/v1alpha1", "adminnetworkpolicies", adminSelects, hasAllowAction},
	{"ClusterNetworkPolicy", "policy.networking.k8s.io/v1alpha2", "clusternetworkpolicies", adminSelects, hasAllowAction},
	{"GlobalNetworkPolicy", "crd.projectcalico.org/v1", "globalnetworkpolicies", calicoSelects, hasAllowAction},
	{"CiliumClusterwideNetworkPolicy", "cilium.io/v2", "ciliumclusterwidenetworkpolicies", ciliumSelects, namesAnything},
}

// A wideSpec has those fields of all the kinds that say whom a policy allows something.
type wideSpec struct {
	Ingress, Egress []wideRule

	// These are of Kubernetes' own kinds.
	Tier    string
	Subject struct {
		Namespaces *meta.LabelSelector
		Pods       *struct{ NamespaceSelector, PodSelector meta.LabelSelector }
	}
	// These are Calico's.
	Selector, NamespaceSelector, ServiceAccountSelector string
	// This is Cilium's. A policy without it is for nodes.
	EndpointSelector *meta.LabelSelector
}

// A wideRule is the fields of one rule.
type wideRule map[string]json.RawMessage

func hasAllowAction(rule wideRule) bool {
	return slices.Contains([]string{`"Allow"`, `"Accept"`}, string(rule["action"]))
}

// namesAnything is for Cilium, where every rule allows what it names. An empty one only turns on the default of denial.
func namesAnything(rule wideRule) bool { return len(rule) > 0 }

// A widePolicy is one spec of a cluster-wide policy.
type widePolicy struct {
	kind wideKind
	name string
	spec wideSpec
}

// widePolicies is what was last read of them.
type widePolicies struct {
	mu        sync.Mutex
	read      time.Time
	policies  []widePolicy
	namespace labels.Set
	// unread has a warning for each kind that the cluster may have, and that could not be read.
	unread []string
}

// checkWidePolicies refuses a pod that a cluster-wide policy lets out. It warns of one that lets others in, and of
// what it cannot tell.
func (c *Cluster) checkWidePolicies(ctx context.Context, of labels.Set) (warnings []string, _ error) {
	wide := &c.wide
	wide.mu.Lock()
	defer wide.mu.Unlock()
	if time.Since(wide.read) > wideLife {
		c.readWidePolicies(ctx)
	}
	if ctx.Err() != nil {
		wide.read = time.Time{}
		return nil, context.Cause(ctx)
	}
	warnings = slices.Clone(wide.unread)
	pod := subject{labels: of, namespace: c.Namespace, namespaceLabels: wide.namespace}
	const remedy = "make it leave out the label " + roleLabel
	for _, p := range wide.policies {
		selects := p.kind.selects(p.spec, pod)
		letsOut := slices.ContainsFunc(p.spec.Egress, p.kind.allows)
		letsIn := slices.ContainsFunc(p.spec.Ingress, p.kind.allows)
		switch {
		case selects == no, !letsOut && !letsIn:
		case selects == yes && letsOut:
			return nil, fmt.Errorf("the %s %s allows traffic from Paddock's pods, whatever their NetworkPolicy says; %s%s",
				p.kind.name, p.name, remedy, acceptRemedy)
		default:
			warnings = append(warnings, fmt.Sprintf("the %s %s may allow traffic for the pod; %s", p.kind.name, p.name, remedy))
		}
	}
	return warnings, nil
}

func (c *Cluster) readWidePolicies(ctx context.Context) {
	wide := &c.wide
	wide.read = time.Now()
	wide.policies = nil
	wide.unread = nil
	for _, kind := range wideKinds {
		policies, err := c.listWide(ctx, kind)
		wide.policies = append(wide.policies, policies...)
		if err == nil {
			continue
		}
		warning := fmt.Sprintf("a %s could allow traffic for the pod, and those cannot be listed: %v", kind.name, err)
		if apierrors.IsForbidden(err) {
			warning += "; bind the role in Paddock's deploy/kubernetes/cluster-policies.yaml"
		}
		wide.unread = append(wide.unread, strings.ReplaceAll(warning, "\n", " "))
	}
	wide.namespace = nil
	var namespace core.Namespace
	if len(wide.policies) > 0 && c.do(ctx, c.api.Get().Resource("namespaces").Name(c.Namespace), &namespace) == nil {
		wide.namespace = labels.Merge(namespace.Labels, labels.Set{core.LabelMetadataName: c.Namespace})
	}
}

// listWide first asks whether the cluster has the kind, which every user may: a list would be forbidden either way.
func (c *Cluster) listWide(ctx context.Context, kind wideKind) (policies []widePolicy, _ error) {
	offered, err := getJSON[meta.APIResourceList](ctx, c, "/apis/"+kind.api)
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	isKind := func(r meta.APIResource) bool { return r.Name == kind.resource }
	if err != nil || !slices.ContainsFunc(offered.APIResources, isKind) {
		return nil, err
	}
	// An item is one policy. Cilium's can have several specs.
	type item struct {
		Metadata struct{ Name string }
		Spec     wideSpec
		Specs    []wideSpec
	}
	list, err := getJSON[struct{ Items []item }](ctx, c, "/apis/"+kind.api+"/"+kind.resource)
	for _, item := range list.Items {
		for _, spec := range append(item.Specs, item.Spec) {
			policies = append(policies, widePolicy{kind: kind, name: item.Metadata.Name, spec: spec})
		}
	}
	return policies, err
}

// getJSON reads an object of a kind that the client does not know.
func getJSON[T any](ctx context.Context, c *Cluster, path string) (object T, _ error) {
	answer, err := c.api.Get().AbsPath(path).Timeout(requestTimeout).DoRaw(ctx)
	if err != nil {
		return object, err
	}
	err = json.Unmarshal(answer, &object)
	return object, err
}
