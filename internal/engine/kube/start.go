package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	core "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/watch"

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
	if !c.AcceptUnenforcedNetwork {
		if err := c.checkPolicies(ctx, labelsOf(spec, sandboxRole)); err != nil {
			return nil, err
		}
	}
	image, err := c.publish(ctx, spec.Image)
	if err != nil {
		return nil, err
	}
	// The witness comes first, so that sandboxes which fill a quota do not wait for it.
	var witness *pod
	if !c.AcceptUnenforcedNetwork {
		if witness, err = c.startWitness(ctx, spec, image); err != nil {
			return nil, err
		}
	}
	p, err := c.start(ctx, spec, sandboxRole, image, loosen)
	if err != nil {
		return nil, err
	}
	p.witness = witness
	return p, nil
}

func (c *Cluster) start(ctx context.Context, spec engine.Spec, role, image string, loosen func(*core.Pod)) (_ *pod, err error) {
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
	if slices.ContainsFunc(manifest.Spec.InitContainers, func(init core.Container) bool { return init.Name == loaderRole }) {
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
	pauses, answered := backoff.NewExponentialBackOff(), time.Now()
	pauses.MaxInterval = 5 * time.Second
	_, err := backoff.Retry(ctx, func() (_ struct{}, err error) {
		err = attempt()
		status, isStatus := errors.AsType[*apierrors.StatusError](err)
		switch {
		case apierrors.IsForbidden(err) && strings.Contains(err.Error(), "quota"), apierrors.IsConflict(err), apierrors.IsTooManyRequests(err):
			answered = time.Now()
		case isStatus && status.ErrStatus.Code < 500, time.Since(answered) > min(maxSilence, c.StartTimeout):
			err = backoff.Permanent(err)
		}
		return struct{}{}, err
	}, backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(c.StartTimeout))
	return err
}

func (c *Cluster) create(ctx context.Context, manifest *core.Pod) error {
	err := c.retry(ctx, func() error {
		if err := c.do(ctx, c.pods("POST").Body(manifest), nil); !apierrors.IsAlreadyExists(err) {
			return err
		}
		return nil // an earlier attempt went through
	})
	if err != nil && strings.Contains(err.Error(), "PodSecurity") {
		return fmt.Errorf("create a pod: %w; Harbor tasks need a namespace at the baseline level", err)
	}
	return c.explain("create a pod", err)
}

func ended(p *core.Pod) bool {
	return p.Status.Phase == core.PodSucceeded || p.Status.Phase == core.PodFailed
}

var hopeless = []string{"ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull", "CreateContainerConfigError", "CreateContainerError"}

// state says why a pod does not run, and whether waiting could help.
func state(p *core.Pod) (why string, final bool) {
	why, final = strings.TrimSpace(p.Status.Reason+" "+p.Status.Message), ended(p)
	if p.DeletionTimestamp != nil {
		return "it was deleted or evicted", true
	}
	for _, condition := range p.Status.Conditions {
		if condition.Type == core.PodScheduled && condition.Status == core.ConditionFalse {
			why = cmp.Or(why, "no node takes it: "+condition.Message)
		}
	}
	for _, status := range append(p.Status.InitContainerStatuses, p.Status.ContainerStatuses...) {
		if waiting := status.State.Waiting; waiting != nil && waiting.Message != "" {
			why, final = cmp.Or(why, waiting.Reason+": "+waiting.Message), final || slices.Contains(hopeless, waiting.Reason)
		} else if exit := status.State.Terminated; exit != nil && exit.ExitCode != 0 {
			why = cmp.Or(why, fmt.Sprintf("%s, exit code %d %s", exit.Reason, exit.ExitCode, exit.Message))
		}
	}
	return cmp.Or(why, "it is in phase "+string(p.Status.Phase)), final
}

// await returns the pod once one of its containers runs.
func (c *Cluster) await(ctx context.Context, name, container string) (*core.Pod, error) {
	bounded, cancel := context.WithTimeout(ctx, c.StartTimeout)
	defer cancel()
	for why := "nothing is known of it"; ; {
		var events watch.Interface
		err := c.retry(bounded, func() (err error) {
			// A watch starts with the pod as it is, if it is there.
			if err = c.do(bounded, c.pods("GET").Name(name), nil); err == nil {
				events, err = c.pods("GET").Param("watch", "true").Param("fieldSelector", "metadata.name="+name).Watch(bounded)
			}
			return err
		})
		switch {
		case ctx.Err() != nil:
			return nil, context.Cause(ctx)
		case bounded.Err() != nil:
			return nil, fmt.Errorf("pod %s did not start in %s: %s", name, c.StartTimeout, why)
		case err != nil:
			return nil, c.explain("watch pod "+name, err)
		}
		defer events.Stop()
		for event := range events.ResultChan() {
			p, isPod := event.Object.(*core.Pod)
			if !isPod || event.Type == watch.Deleted {
				break
			}
			var final bool
			if why, final = state(p); final {
				return nil, fmt.Errorf("pod %s cannot start: %s", name, why)
			}
			for _, status := range append(p.Status.InitContainerStatuses, p.Status.ContainerStatuses...) {
				if status.Name == container && status.State.Running != nil && p.Status.PodIP != "" {
					return p, nil
				}
			}
		}
	}
}
