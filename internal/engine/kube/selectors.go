package kube

import (
	"regexp"
	"strings"

	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// A selection says whether a selector matches. For several that must all match, take the minimum.
type selection int

const (
	no selection = iota
	perhaps
	yes
)

func selectionOf(matches bool) selection {
	if matches {
		return yes
	}
	return no
}

// A subject is a pod, as policies select it.
type subject struct {
	labels    labels.Set
	namespace string
	// namespaceLabels is nil if they could not be read.
	namespaceLabels labels.Set
}

// match takes a nil set for labels that are not known.
func match(selector meta.LabelSelector, set labels.Set) selection {
	parsed, err := meta.LabelSelectorAsSelector(&selector)
	if err != nil || set == nil && !parsed.Empty() {
		return perhaps
	}
	return selectionOf(parsed.Matches(set))
}

func adminSelects(spec wideSpec, pod subject) selection {
	switch {
	case spec.Tier == "Baseline": // a NetworkPolicy comes before it
		return no
	case spec.Subject.Namespaces != nil:
		return match(*spec.Subject.Namespaces, pod.namespaceLabels)
	case spec.Subject.Pods != nil:
		pods := spec.Subject.Pods
		return min(match(pods.NamespaceSelector, pod.namespaceLabels), match(pods.PodSelector, pod.labels))
	}
	return perhaps
}

// ciliumSelects takes each requirement by itself, since Cilium has the namespace's labels among the pod's.
func ciliumSelects(spec wideSpec, pod subject) selection {
	if spec.EndpointSelector == nil {
		return no
	}
	requirements := append([]meta.LabelSelectorRequirement{}, spec.EndpointSelector.MatchExpressions...)
	for key, value := range spec.EndpointSelector.MatchLabels {
		equals := meta.LabelSelectorRequirement{Key: key, Operator: meta.LabelSelectorOpIn, Values: []string{value}}
		requirements = append(requirements, equals)
	}
	all := yes
	for _, r := range requirements {
		set := labels.Merge(pod.labels, labels.Set{
			"io.kubernetes.pod.namespace":         pod.namespace,
			"io.cilium.k8s.policy.serviceaccount": "default",
		})
		r.Key = strings.TrimPrefix(strings.TrimPrefix(r.Key, "k8s:"), "any:")
		if key, isOfNamespace := strings.CutPrefix(r.Key, "io.cilium.k8s.namespace.labels."); isOfNamespace {
			r.Key = key
			set = pod.namespaceLabels
		}
		if r.Key == "io.cilium.k8s.policy.cluster" {
			set = nil
		}
		// Such labels are those of Cilium's own endpoints.
		r.Key = strings.Replace(r.Key, "reserved:", "reserved.", 1)
		all = min(all, match(meta.LabelSelector{MatchExpressions: []meta.LabelSelectorRequirement{r}}, set))
	}
	return all
}

func calicoSelects(spec wideSpec, pod subject) selection {
	ofPod := labels.Merge(pod.labels, labels.Set{
		"projectcalico.org/namespace":      pod.namespace,
		"projectcalico.org/orchestrator":   "k8s",
		"projectcalico.org/serviceaccount": "default",
	})
	ofNamespace := pod.namespaceLabels
	if ofNamespace != nil {
		ofNamespace = labels.Merge(ofNamespace, labels.Set{"projectcalico.org/name": pod.namespace})
	}
	return min(
		matchCalico(spec.Selector, ofPod),
		matchCalico(spec.NamespaceSelector, ofNamespace),
		matchCalico(spec.ServiceAccountSelector, nil),
	)
}

var (
	calicoCall     = regexp.MustCompile(`(has|all)\([^()]*\)`)
	calicoHas      = regexp.MustCompile(`^(!?) *has\( *([\w./-]+) *\)$`)
	calicoEquality = regexp.MustCompile(`^([\w./-]+) *(==|!=) *['"]([^'"]*)['"]$`)
)

// matchCalico understands only simple terms that are joined by &&. Any other selector perhaps matches.
func matchCalico(selector string, set labels.Set) selection {
	if strings.ContainsAny(calicoCall.ReplaceAllString(selector, ""), "|(") {
		return perhaps
	}
	all := yes
	for term := range strings.SplitSeq(selector, "&&") {
		all = min(all, matchCalicoTerm(strings.TrimSpace(term), set))
	}
	return all
}

func matchCalicoTerm(term string, set labels.Set) selection {
	if term == "" || term == "all()" {
		return yes
	}
	if set == nil {
		return perhaps
	}
	if parts := calicoHas.FindStringSubmatch(term); parts != nil {
		wanted := parts[1] == ""
		return selectionOf(set.Has(parts[2]) == wanted)
	}
	if parts := calicoEquality.FindStringSubmatch(term); parts != nil {
		isEqual := set.Has(parts[1]) && set.Get(parts[1]) == parts[3]
		wanted := parts[2] == "=="
		return selectionOf(isEqual == wanted)
	}
	return perhaps
}
