package kube

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	networking "k8s.io/api/networking/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/wire"
)

const (
	// enforcementLag is how long a network plug-in may take to cover a new pod.
	enforcementLag = 5 * time.Second
	acceptRemedy   = "; or accept the risk with accept_unenforced_network = true under [kubernetes]"
)

// checkNetwork reads the policies that concern a pod with these labels, unless the user accepts any.
func (c *Cluster) checkNetwork(ctx context.Context, of labels.Set) (warnings []string, _ error) {
	if c.AcceptUnenforcedNetwork {
		return nil, nil
	}
	if err := c.checkPolicies(ctx, of); err != nil {
		return nil, err
	}
	return c.checkWidePolicies(ctx, of)
}

// checkPolicies requires that a pod with these labels be denied all traffic.
// Policies add up, so any that allows some undoes that.
func (c *Cluster) checkPolicies(ctx context.Context, of labels.Set) error {
	var list networking.NetworkPolicyList
	err := c.retry(ctx, func() error {
		request := c.api.Get().AbsPath("/apis/networking.k8s.io/v1").Namespace(c.Namespace).Resource("networkpolicies")
		return c.do(ctx, request, &list)
	})
	if err != nil {
		return c.explain("list NetworkPolicies", err)
	}
	var denied []networking.PolicyType
	for _, policy := range list.Items {
		selector, err := meta.LabelSelectorAsSelector(&policy.Spec.PodSelector)
		if err == nil && !selector.Matches(of) {
			continue
		}
		if len(policy.Spec.Ingress)+len(policy.Spec.Egress) > 0 {
			return fmt.Errorf("the NetworkPolicy %s allows traffic for Paddock's pods; "+
				"make it leave out the label %s%s", policy.Name, roleLabel, acceptRemedy)
		}
		denied = append(denied, policy.Spec.PolicyTypes...)
	}
	if !slices.Contains(denied, networking.PolicyTypeIngress) || !slices.Contains(denied, networking.PolicyTypeEgress) {
		return fmt.Errorf("namespace %s has no NetworkPolicy that denies Paddock's pods all traffic; "+
			"apply Paddock's deploy/kubernetes%s", c.Namespace, acceptRemedy)
	}
	return nil
}

// startWitness returns a pod that listens, and that Paddock's policy does not cover.
// A sandbox that reaches it has a network. The process keeps one, until it ends.
func (c *Cluster) startWitness(ctx context.Context, like engine.Spec, image string) (_ *pod, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.witness != nil {
		if c.witness.alive() {
			return c.witness, nil
		}
		_ = c.witness.Close() // else it is swept
	}
	spec := engine.Spec{
		Command: []string{wire.GuestPath, witnessRole},
		Dir:     "/",
		GID:     like.GID,
		Memory:  64 << 20,
		CPUs:    0.1,
		Owner:   like.Owner,
		Scope:   like.Scope,
	}
	c.witness, err = c.start(ctx, spec, witnessRole, image, nil)
	if err != nil {
		return nil, fmt.Errorf("start the pod against which the network is checked: %w", err)
	}
	go func(p *pod) { _, _ = p.Read(make([]byte, 1)) }(c.witness) // so that its stream can end
	return c.witness, nil
}

// Isolated implements engine.Container.
func (p *pod) Isolated(reaches func(address string) (bool, error)) error {
	if p.witness == nil {
		return nil
	}
	deadline := time.Now().Add(enforcementLag)
	for {
		reached, err := reaches(net.JoinHostPort(p.witness.ip, wire.WitnessPort))
		switch {
		case err != nil:
			return fmt.Errorf("check the pod's network: %w", err)
		case !reached && !p.witness.alive():
			return errors.New("the pod against which the network is checked has ended; try again")
		case !reached:
			return nil
		case time.Now().After(deadline):
			return errors.New("the cluster does not enforce NetworkPolicy: the sandbox reached another pod; " +
				"install a network plug-in that does, such as Calico or Cilium" + acceptRemedy)
		}
		time.Sleep(enforcementLag / 20)
	}
}

// Close removes the pod that the process keeps for itself.
func (c *Cluster) Close() error {
	if !c.mu.TryLock() {
		return nil // it is just starting, and ends with its stream
	}
	defer c.mu.Unlock()
	if c.witness == nil {
		return nil
	}
	return c.witness.Close()
}
