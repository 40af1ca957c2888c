// Package kube is an engine whose containers are pods.
// Their images are built by a Docker engine, and pushed to a registry.
package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	core "k8s.io/api/core/v1"
	networking "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"github.com/go-logr/logr"

	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/text/jsonx"
)

const (
	requestTimeout = 30 * time.Second
	roleLabel      = "paddock.role"
)

// Settings says how to reach a cluster. It is an engine.Dialer.
type Settings engine.Kubernetes

// Cluster is one namespace of a cluster.
type Cluster struct {
	engine.Images
	Settings
	info   engine.Info
	config *rest.Config
	api    *rest.RESTClient

	// pushed maps an image's id to the function that pushes it, once.
	pushed  sync.Map
	mu      sync.Mutex
	witness *pod
	wide    widePolicies
}

// Kind implements engine.Dialer.
func (Settings) Kind() string { return "Kubernetes" }

// Key implements engine.Dialer.
func (s Settings) Key() string { return string(jsonx.Raw(s)) }

// quietLibrary keeps the client from writing to standard error. Its logger is global, and must not change while it is in use.
var quietLibrary = sync.OnceFunc(func() { klog.SetLogger(logr.Discard()) })

// Dial reads the kubeconfig, or the pod's own credentials.
func (s Settings) Dial(builder engine.Engine) (engine.Engine, error) {
	if s.Registry == "" {
		return nil, errors.New("set registry under [kubernetes] in config.toml " +
			"to a repository that you can push to, and the cluster can pull from")
	}
	quietLibrary()
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(
		clientcmd.NewDefaultClientConfigLoadingRules(),
		&clientcmd.ConfigOverrides{CurrentContext: s.Context},
	)
	config, err := loader.ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("find the cluster: %w; set KUBECONFIG, or correct context under [kubernetes]", err)
	}
	api, err := newClient(config)
	if err != nil {
		return nil, err
	}
	own, _, _ := loader.Namespace() // it has just been read
	s.Namespace = cmp.Or(s.Namespace, own)
	s.RequestShare = cmp.Or(s.RequestShare, 0.25)
	s.StartTimeout = cmp.Or(s.StartTimeout, 5*time.Minute)
	s.Deadline = cmp.Or(s.Deadline, 24*time.Hour)

	info := builder.Info()
	info.Name = "Kubernetes"
	info.Version = ""
	info.Address = config.Host + " in namespace " + s.Namespace
	info.Remote = true
	info.SELinux = false
	info.Rootless = false
	info.Lacks = engine.Lacks{}
	return &Cluster{Images: builder, Settings: s, info: info, config: config, api: api}, nil
}

// newClient completes config, and returns a client that knows only the kinds of object that Paddock uses.
// The generated clients would register every kind, which slows each start of the program.
func newClient(config *rest.Config) (*rest.RESTClient, error) {
	scheme := runtime.NewScheme()
	if err := errors.Join(core.AddToScheme(scheme), networking.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	config.APIPath = "/api"
	config.GroupVersion = &core.SchemeGroupVersion
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	config.QPS = 100
	config.Burst = 200
	config.UserAgent = "paddock"
	config.WarningHandler = rest.NoWarnings{}
	return rest.RESTClientFor(config)
}

// Info implements engine.Engine.
func (c *Cluster) Info() engine.Info { return c.info }

// Volumes implements engine.Engine. A pod's volumes go with it.
func (*Cluster) Volumes() engine.Volumes { return nil }

// MountOnce has nothing to do: a pod has no overlay.
func (*Cluster) MountOnce(context.Context, engine.Spec) error { return nil }

func (c *Cluster) pods(verb string) *rest.Request {
	return c.api.Verb(verb).Namespace(c.Namespace).Resource("pods")
}

func (c *Cluster) do(ctx context.Context, request *rest.Request, into runtime.Object) error {
	result := request.Timeout(requestTimeout).Do(ctx)
	if into == nil {
		return result.Error()
	}
	return result.Into(into)
}

// explain adds the remedy to an error of the API.
func (c *Cluster) explain(what string, err error) error {
	switch {
	case err == nil:
		return nil
	case !errors.As(err, new(*apierrors.StatusError)):
		return fmt.Errorf("%s: the cluster at %s does not answer: %w", what, c.config.Host, err)
	case apierrors.IsUnauthorized(err):
		return fmt.Errorf("%s: %w; log in to the cluster again", what, err)
	case apierrors.IsForbidden(err), apierrors.IsNotFound(err):
		return fmt.Errorf("%s: %w; compare namespace %s with Paddock's deploy/kubernetes", what, err, c.Namespace)
	}
	return fmt.Errorf("%s: %w", what, err)
}

func (c *Cluster) remove(ctx context.Context, name string) error {
	err := c.do(ctx, c.pods("DELETE").Name(name).Param("gracePeriodSeconds", "0"), nil)
	if apierrors.IsNotFound(err) {
		return nil
	}
	return c.explain("delete pod "+name, err)
}

// Sweep removes the pods of the scope's dead owners, and anyone's that have ended or have long been waiting to start.
func (c *Cluster) Sweep(ctx context.Context, scope string, alive func(string) bool) error {
	var list core.PodList
	err := c.explain("list pods", c.do(ctx, c.pods("GET").Param("labelSelector", roleLabel), &list))
	for _, p := range list.Items {
		if leftBehind(&p, scope, alive) {
			err = errors.Join(err, c.remove(ctx, p.Name))
		}
	}
	return err
}

// leftBehind judges a pod of the scope by its owner. Of another scope's owners nothing is known.
func leftBehind(p *core.Pod, scope string, alive func(string) bool) bool {
	const abandoned = time.Hour
	if p.Labels[engine.ScopeLabel] == scope {
		return !alive(p.Labels[engine.OwnerLabel])
	}
	stuck := p.Status.Phase == core.PodPending && time.Since(p.CreationTimestamp.Time) > abandoned
	return ended(p) || stuck
}

// publish returns the name under which the cluster can pull an image. The tag comes from its content.
func (c *Cluster) publish(ctx context.Context, id string) (string, error) {
	name := fmt.Sprintf("%s:%.32s", c.Registry, id[len("sha256:"):])
	once := sync.OnceValue(func() error { return c.Push(context.WithoutCancel(ctx), id, name) })
	push, _ := c.pushed.LoadOrStore(id, once)
	if err := push.(func() error)(); err != nil {
		c.pushed.Delete(id)
		return "", fmt.Errorf("push %s: %w; run `docker login`, or correct registry under [kubernetes]", name, err)
	}
	return name, nil
}
