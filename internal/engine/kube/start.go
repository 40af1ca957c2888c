package kube

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	core "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/paddock/paddock/internal/engine"
)

// maxSilence is how long the API may be out of reach while a pod starts.
const maxSilence = 30 * time.Second

// Start implements engine.Engine.
func (c *Cluster) Start(ctx context.Context, spec engine.Spec) (engine.Container, error) {
	return c.startSandbox(ctx, spec, nil)
}

// Loosened returns the cluster with a change to each sandbox's pod, which may then also mount directories of its node.
// It is for the controls of boundary tests, which show that a check can fail.
func (c *Cluster) Loosened(loosen func(*core.Pod)) engine.Engine {
	return loosened{Cluster: c, loosen: loosen}
}

// loosened is what Loosened returns.
type loosened struct {
	*Cluster
	loosen func(*core.Pod)
}

func (l loosened) Start(ctx context.Context, spec engine.Spec) (engine.Container, error) {
	return l.startSandbox(ctx, spec, l.loosen)
}

func (c *Cluster) startSandbox(ctx context.Context, spec engine.Spec, loosen func(*core.Pod)) (engine.Container, error) {
	warnings, err := c.checkNetwork(ctx, labelsOf(spec, sandboxRole))
	if err != nil {
		return nil, err
	}
	image, err := c.publish(ctx, spec.Image)
	if err != nil {
		return nil, err
	}
	// The witness comes first, so that sandboxes which fill a quota do not wait for it.
	var witness *pod
	if !c.AcceptUnenforcedNetwork {
		witness, err = c.startWitness(ctx, spec, image)
		if err != nil {
			return nil, err
		}
	}
	p, err := c.start(ctx, spec, sandboxRole, image, loosen)
	if err != nil {
		return nil, err
	}
	p.witness = witness
	p.warnings = warnings
	return p, nil
}

// start makes a pod, fills its volumes, and attaches to it.
func (c *Cluster) start(
	ctx context.Context, spec engine.Spec, role, image string, loosen func(*core.Pod),
) (_ *pod, err error) {
	manifest, err := c.manifest(spec, role, image, loosen)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			// It may exist even if its creation was not answered.
			_ = c.remove(context.WithoutCancel(ctx), manifest.Name)
		}
	}()
	if err := c.create(ctx, manifest); err != nil {
		return nil, err
	}
	isLoader := func(init core.Container) bool { return init.Name == loaderRole }
	if slices.ContainsFunc(manifest.Spec.InitContainers, isLoader) {
		loader, err := c.attach(ctx, manifest.Name, loaderRole)
		if err != nil {
			return nil, err
		}
		if err := errors.Join(spec.Load(loader), loader.Close()); err != nil {
			return nil, err
		}
	}
	return c.attach(ctx, manifest.Name, role)
}

// retry repeats an attempt while the namespace's quota is used up, and for a while if the API fails.
func (c *Cluster) retry(ctx context.Context, attempt func() error) error {
	pauses := backoff.NewExponentialBackOff()
	pauses.MaxInterval = 5 * time.Second
	answered := time.Now()
	try := func() (struct{}, error) {
		err := attempt()
		switch {
		case busy(err):
			answered = time.Now()
		case refused(err), time.Since(answered) > min(maxSilence, c.StartTimeout):
			err = backoff.Permanent(err)
		}
		return struct{}{}, err
	}
	_, err := backoff.Retry(ctx, try, backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(c.StartTimeout))
	return err
}

// busy reports whether the API has answered that a later attempt may do better.
func busy(err error) bool {
	overQuota := apierrors.IsForbidden(err) && strings.Contains(err.Error(), "quota")
	return overQuota || apierrors.IsConflict(err) || apierrors.IsTooManyRequests(err)
}

// refused reports whether the API has found fault with the request.
func refused(err error) bool {
	status, isStatus := errors.AsType[*apierrors.StatusError](err)
	return isStatus && status.ErrStatus.Code < 500
}

// deniedByPolicy reports whether Pod Security, an admission webhook or OpenShift's constraints have refused a pod.
func deniedByPolicy(err error) bool {
	mentions := func(words string) bool { return strings.Contains(err.Error(), words) }
	return refused(err) && slices.ContainsFunc([]string{"PodSecurity", "denied", "security context constraint"}, mentions)
}

func (c *Cluster) create(ctx context.Context, manifest *core.Pod) error {
	err := c.retry(ctx, func() error {
		err := c.do(ctx, c.pods("POST").Body(manifest), nil)
		if apierrors.IsAlreadyExists(err) {
			return nil // an earlier attempt went through
		}
		return err
	})
	asRoot := *manifest.Spec.SecurityContext.RunAsUser == 0
	if asRoot && deniedByPolicy(err) {
		return fmt.Errorf("create a pod: %w; %w", err, engine.ErrRootRefused)
	}
	return c.explain("create a pod", err)
}
