package kube

import (
	"context"
	"fmt"
	"slices"
	"strings"

	core "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/watch"
)

func ended(p *core.Pod) bool {
	return p.Status.Phase == core.PodSucceeded || p.Status.Phase == core.PodFailed
}

// hopeless lists the reasons for which a container waits in vain.
var hopeless = []string{
	"ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull", "CreateContainerConfigError", "CreateContainerError",
}

// state says why a pod does not run, and whether waiting is of no use. Of several reasons it gives the first.
func state(p *core.Pod) (why string, final bool) {
	if p.DeletionTimestamp != nil {
		return "it was deleted or evicted", true
	}
	final = ended(p)
	var reasons []string
	if own := strings.TrimSpace(p.Status.Reason + " " + p.Status.Message); own != "" {
		reasons = append(reasons, own)
	}
	for _, condition := range p.Status.Conditions {
		if condition.Type == core.PodScheduled && condition.Status == core.ConditionFalse {
			reasons = append(reasons, "no node takes it: "+condition.Message)
		}
	}
	for _, status := range containerStatuses(p) {
		waiting := status.State.Waiting
		exit := status.State.Terminated
		switch {
		case waiting != nil && waiting.Message != "":
			reasons = append(reasons, waiting.Reason+": "+waiting.Message)
			final = final || slices.Contains(hopeless, waiting.Reason)
		case exit != nil && exit.ExitCode != 0:
			reasons = append(reasons, fmt.Sprintf("%s, exit code %d %s", exit.Reason, exit.ExitCode, exit.Message))
		}
	}
	if len(reasons) == 0 {
		return "it is in phase " + string(p.Status.Phase), final
	}
	return reasons[0], final
}

func containerStatuses(p *core.Pod) []core.ContainerStatus {
	return slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses)
}

// runs reports whether a container runs, in a pod that has its address.
func runs(p *core.Pod, container string) bool {
	isRunning := func(status core.ContainerStatus) bool { return status.Name == container && status.State.Running != nil }
	return p.Status.PodIP != "" && slices.ContainsFunc(containerStatuses(p), isRunning)
}

// await returns the pod once one of its containers runs.
func (c *Cluster) await(ctx context.Context, name, container string) (*core.Pod, error) {
	bounded, cancel := context.WithTimeout(ctx, c.StartTimeout)
	defer cancel()
	why := "nothing is known of it"
	for {
		events, err := c.watch(bounded, name)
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
				break // the next watch tells what has become of it
			}
			var final bool
			why, final = state(p)
			if final {
				return nil, fmt.Errorf("pod %s cannot start: %s", name, why)
			}
			if runs(p, container) {
				return p, nil
			}
		}
	}
}

// watch returns a pod's events. They start with the pod as it is, if it is there, so that is asked first.
func (c *Cluster) watch(ctx context.Context, name string) (events watch.Interface, err error) {
	err = c.retry(ctx, func() (err error) {
		if err := c.do(ctx, c.pods("GET").Name(name), nil); err != nil {
			return err
		}
		events, err = c.pods("GET").Param("watch", "true").Param("fieldSelector", "metadata.name="+name).Watch(ctx)
		return err
	})
	return events, err
}
