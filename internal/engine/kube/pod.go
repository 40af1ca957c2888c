package kube

import (
	"context"
	"errors"
	"io"
	"sync"

	core "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/httpstream"
	"k8s.io/client-go/tools/remotecommand"

	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/wire"
)

// A pod is the stream of one of a pod's containers, which ends with it.
type pod struct {
	io.Reader
	io.Writer
	cluster             *Cluster
	name, container, ip string
	witness             *pod
	warnings            []string
	stderr              text.TailWriter
	hangUp              func()
	// gone is closed once the stream has ended, with failure.
	gone    chan struct{}
	failure error

	closing  sync.Once
	closeErr error
}

// attach waits for a container of a pod to run, and returns its stream once the guest has answered.
func (c *Cluster) attach(ctx context.Context, name, container string) (*pod, error) {
	running, err := c.await(ctx, name, container)
	if err != nil {
		return nil, err
	}
	executor, err := c.executor(name, container)
	if err != nil {
		return nil, err
	}
	stdin, toGuest := io.Pipe()
	fromGuest, stdout := io.Pipe()
	streaming, cancel := context.WithCancel(context.WithoutCancel(ctx))
	p := &pod{
		Writer:    toGuest,
		cluster:   c,
		name:      name,
		container: container,
		ip:        running.Status.PodIP,
		gone:      make(chan struct{}),
		hangUp: func() {
			cancel()
			_ = stdin.Close()
			_ = fromGuest.Close()
		},
	}
	go func() {
		streams := remotecommand.StreamOptions{Stdin: stdin, Stdout: stdout, Stderr: &p.stderr}
		p.failure = executor.StreamWithContext(streaming, streams)
		close(p.gone)
		p.hangUp()
	}()
	stop := context.AfterFunc(ctx, p.hangUp)
	defer stop()
	p.Reader, err = wire.Unseal(fromGuest, toGuest)
	if err != nil {
		p.hangUp()
		<-p.gone
		return nil, c.explain("attach to pod "+name, errors.Join(p.failure, err))
	}
	return p, nil
}

// Close ends the stream, and unless that is the loader's deletes the pod.
func (p *pod) Close() error {
	p.closing.Do(func() {
		p.hangUp()
		if p.container != loaderRole {
			p.closeErr = p.cluster.remove(context.Background(), p.name)
		}
	})
	return p.closeErr
}

func (p *pod) Warnings() []string {
	if p.cluster.AcceptUnenforcedNetwork {
		return []string{"accept_unenforced_network is set, so the pod may reach any network that the cluster lets it"}
	}
	return p.warnings
}

// Stderr also says what has become of the pod.
func (p *pod) Stderr() string {
	var now core.Pod
	switch err := p.cluster.do(context.Background(), p.cluster.pods("GET").Name(p.name), &now); {
	case apierrors.IsNotFound(err):
		return "pod " + p.name + " was deleted"
	case err != nil:
		return p.cluster.explain("pod "+p.name, err).Error()
	}
	why, _ := state(&now)
	return p.stderr.String() + "pod " + p.name + ": " + why
}

// Written leaves the limit to the kubelet, which evicts a pod that passes it.
func (*pod) Written(context.Context) (int64, error) { return 0, nil }

func (p *pod) alive() bool {
	select {
	case <-p.gone:
		return false
	default:
		return true
	}
}

// executor streams to a container over a WebSocket, or SPDY where the cluster does not take that.
func (c *Cluster) executor(name, container string) (remotecommand.Executor, error) {
	address := c.pods("POST").Name(name).SubResource("attach").
		Param("container", container).
		Param("stdin", "true").
		Param("stdout", "true").
		Param("stderr", "true").
		URL()
	modern, errModern := remotecommand.NewWebSocketExecutor(c.config, "GET", address.String())
	older, errOlder := remotecommand.NewSPDYExecutor(c.config, "POST", address)
	executor, err := remotecommand.NewFallbackExecutor(modern, older, httpstream.IsUpgradeFailure)
	return executor, errors.Join(errModern, errOlder, err)
}
