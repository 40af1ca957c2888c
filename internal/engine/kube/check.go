package kube

import (
	"context"
	"errors"
	"fmt"
	"strings"

	core "k8s.io/api/core/v1"

	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/text/jsonx"
)

// needed is each right of the shipped role that sandboxes depend on: a verb, a resource and its group.
var needed = []string{"create pods", "get pods", "list pods", "watch pods", "delete pods", "create pods/attach", "get pods/attach", "list networkpolicies networking.k8s.io"}

// Check compares the namespace with deploy/kubernetes, and describes it.
func (c *Cluster) Check(ctx context.Context) (string, error) {
	var missing []string
	for _, right := range needed {
		words := append(strings.Fields(right), "")
		resource, part, _ := strings.Cut(words[1], "/")
		attributes := map[string]string{"namespace": c.Namespace, "verb": words[0], "resource": resource, "subresource": part, "group": words[2]}
		answer, err := c.api.Post().AbsPath("/apis/authorization.k8s.io/v1/selfsubjectaccessreviews").SetHeader("Content-Type", "application/json").
			Body(fmt.Appendf(nil, `{"apiVersion":"authorization.k8s.io/v1","kind":"SelfSubjectAccessReview","spec":{"resourceAttributes":%s}}`, jsonx.Raw(attributes))).Timeout(requestTimeout).DoRaw(ctx)
		if err != nil {
			return "", c.explain("ask for your rights", err)
		}
		if review, _ := jsonx.Lenient[struct{ Status struct{ Allowed bool } }](answer); !review.Status.Allowed {
			missing = append(missing, words[0]+" "+words[1])
		}
	}
	if len(missing) > 0 {
		return "", fmt.Errorf("in namespace %s you may not %s; bind the role in Paddock's deploy/kubernetes", c.Namespace, strings.Join(missing, ", "))
	}
	var namespace core.Namespace
	var quotas core.ResourceQuotaList
	err := errors.Join(c.explain("read the namespace", c.do(ctx, c.api.Get().Resource("namespaces").Name(c.Namespace), &namespace)),
		c.explain("list quotas", c.do(ctx, c.api.Get().Namespace(c.Namespace).Resource("resourcequotas"), &quotas)))
	level, network := namespace.Labels["pod-security.kubernetes.io/enforce"], "NetworkPolicy denies all traffic"
	switch {
	case err != nil:
	case level != "restricted" && level != "baseline":
		err = fmt.Errorf("namespace %s enforces no Pod Security level; label it pod-security.kubernetes.io/enforce=restricted", c.Namespace)
	case len(quotas.Items) == 0:
		err = fmt.Errorf("namespace %s has no ResourceQuota; apply Paddock's deploy/kubernetes", c.Namespace)
	case c.AcceptUnenforcedNetwork:
		network = "the network is NOT checked"
	default:
		err = c.checkPolicies(ctx, labelsOf(engine.Spec{}, sandboxRole))
	}
	return fmt.Sprintf("%s: the rights suffice, Pod Security is %s, there is a quota, and %s", c.info.Address, level, network), err
}
