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

// needed is each right of the shipped role that sandboxes depend on.
var needed = []right{
	{verb: "create", resource: "pods"},
	{verb: "get", resource: "pods"},
	{verb: "list", resource: "pods"},
	{verb: "watch", resource: "pods"},
	{verb: "delete", resource: "pods"},
	{verb: "create", resource: "pods/attach"},
	{verb: "get", resource: "pods/attach"},
	{verb: "list", resource: "networkpolicies", group: "networking.k8s.io"},
}

// A right is one thing that a role lets its holder do.
type right struct{ verb, resource, group string }

// Check compares the namespace with deploy/kubernetes, and describes it.
func (c *Cluster) Check(ctx context.Context) (string, error) {
	if err := c.checkRights(ctx); err != nil {
		return "", err
	}
	level, err := c.checkNamespace(ctx)
	network := "NetworkPolicy denies all traffic"
	if c.AcceptUnenforcedNetwork {
		network = "the network is NOT checked"
	}
	var warnings []string
	if err == nil {
		warnings, err = c.checkNetwork(ctx, labelsOf(engine.Spec{}, sandboxRole))
	}
	if len(warnings) > 0 {
		network += ", unless a cluster-wide policy allows some"
	}
	return fmt.Sprintf("%s: the rights suffice, Pod Security is %s, there is a quota, and %s",
		c.info.Address, level, network), err
}

func (c *Cluster) checkRights(ctx context.Context) error {
	var missing []string
	for _, r := range needed {
		allowed, err := c.may(ctx, r)
		if err != nil {
			return c.explain("ask for your rights", err)
		}
		if !allowed {
			missing = append(missing, r.verb+" "+r.resource)
		}
	}
	if len(missing) > 0 {
		return fmt.Errorf("in namespace %s you may not %s; bind the role in Paddock's deploy/kubernetes",
			c.Namespace, strings.Join(missing, ", "))
	}
	return nil
}

const accessReview = `{"apiVersion":"authorization.k8s.io/v1","kind":"SelfSubjectAccessReview",` +
	`"spec":{"resourceAttributes":%s}}`

// may asks the cluster whether the user has a right.
func (c *Cluster) may(ctx context.Context, r right) (bool, error) {
	resource, subresource, _ := strings.Cut(r.resource, "/")
	attributes := map[string]string{
		"namespace":   c.Namespace,
		"verb":        r.verb,
		"resource":    resource,
		"subresource": subresource,
		"group":       r.group,
	}
	answer, err := c.api.Post().
		AbsPath("/apis/authorization.k8s.io/v1/selfsubjectaccessreviews").
		SetHeader("Content-Type", "application/json").
		Body(fmt.Appendf(nil, accessReview, jsonx.Raw(attributes))).
		Timeout(requestTimeout).
		DoRaw(ctx)
	if err != nil {
		return false, err
	}
	review, _ := jsonx.Lenient[struct{ Status struct{ Allowed bool } }](answer) // what cannot be read allows nothing
	return review.Status.Allowed, nil
}

// checkNamespace requires a quota and a Pod Security level, which it returns.
func (c *Cluster) checkNamespace(ctx context.Context) (level string, _ error) {
	var namespace core.Namespace
	var quotas core.ResourceQuotaList
	errNamespace := c.do(ctx, c.api.Get().Resource("namespaces").Name(c.Namespace), &namespace)
	errQuotas := c.do(ctx, c.api.Get().Namespace(c.Namespace).Resource("resourcequotas"), &quotas)
	err := errors.Join(c.explain("read the namespace", errNamespace), c.explain("list quotas", errQuotas))
	level = namespace.Labels["pod-security.kubernetes.io/enforce"]
	switch {
	case err != nil:
		return level, err
	case level != "restricted" && level != "baseline":
		return level, fmt.Errorf("namespace %s enforces no Pod Security level; "+
			"label it pod-security.kubernetes.io/enforce=restricted", c.Namespace)
	case len(quotas.Items) == 0:
		return level, fmt.Errorf("namespace %s has no ResourceQuota; apply Paddock's deploy/kubernetes", c.Namespace)
	}
	return level, nil
}
