package kube

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"maps"
	mathrand "math/rand/v2"
	"slices"
	"strings"

	core "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/wire"
)

// The names of containers, and the values of roleLabel.
const (
	sandboxRole = "sandbox"
	loaderRole  = "loader"
	witnessRole = "witness"
)

const passwdAnnotation = "paddock.passwd"

// literal keeps Kubernetes from expanding $(NAME).
func literal(s string) string { return strings.ReplaceAll(s, "$", "$$") }

func labelsOf(spec engine.Spec, role string) map[string]string {
	return map[string]string{roleLabel: role, engine.OwnerLabel: spec.Owner, engine.ScopeLabel: spec.Scope}
}

// manifest describes a pod that meets the restricted Pod Security level, or as root the baseline one.
func (c *Cluster) manifest(spec engine.Spec, role, image string, loosen func(*core.Pod)) (*core.Pod, error) {
	p := c.emptyPod(spec, role)
	main := core.Container{
		Name:            role,
		Image:           image,
		ImagePullPolicy: core.PullIfNotPresent,
		Command:         append(slices.Clip(spec.Command), wire.Sealed),
		WorkingDir:      spec.Dir,
		Stdin:           true,
		StdinOnce:       true,
		Resources:       c.resources(spec),
		SecurityContext: securityContext(spec),
	}
	shared := engine.Mount{Kind: engine.Tmpfs, Target: "/dev/shm", Writable: true, Size: spec.SharedMemory()}
	if err := addMounts(p, &main, append(slices.Clip(spec.Mounts), shared), loosen != nil); err != nil {
		return nil, err
	}
	if !spec.Installs {
		addPasswd(p, &main)
	}
	for _, entry := range spec.Env {
		name, value, _ := strings.Cut(entry, "=")
		main.Env = append(main.Env, core.EnvVar{Name: name, Value: literal(value)})
	}
	p.Spec.Containers = []core.Container{main}
	if loosen != nil {
		loosen(p)
	}
	return p, nil
}

// emptyPod returns a pod with no containers and no volumes yet.
func (c *Cluster) emptyPod(spec engine.Spec, role string) *core.Pod {
	// Kubernetes has no limit on a pod's processes. The guest sets one for its user, so each pod has a user of its own.
	uid := 100_000 + mathrand.Int64N(1<<30)
	if spec.Unprivileged {
		uid = int64(spec.UID)
	} else if spec.Installs {
		uid = 0
	}
	passwd := fmt.Sprintf("root:x:0:0::/root:/bin/sh\npaddock:x:%d:%d:Paddock delegate:%s:/bin/sh\n",
		uid, spec.GID, wire.HomeDir)
	p := &core.Pod{
		ObjectMeta: meta.ObjectMeta{
			Name:        "paddock-" + strings.ToLower(rand.Text()[:16]),
			Labels:      labelsOf(spec, role),
			Annotations: map[string]string{passwdAnnotation: passwd},
		},
		Spec: core.PodSpec{
			RestartPolicy:                 core.RestartPolicyNever,
			AutomountServiceAccountToken:  new(false),
			EnableServiceLinks:            new(false),
			ActiveDeadlineSeconds:         new(int64(c.Deadline.Seconds())),
			TerminationGracePeriodSeconds: new(int64(1)),
			DNSPolicy:                     core.DNSNone,
			DNSConfig:                     &core.PodDNSConfig{Nameservers: []string{wire.Resolver}},
			SecurityContext: &core.PodSecurityContext{
				RunAsUser:      &uid,
				RunAsGroup:     new(int64(spec.GID)),
				RunAsNonRoot:   new(uid != 0),
				SeccompProfile: &core.SeccompProfile{Type: core.SeccompProfileTypeRuntimeDefault},
			},
		},
	}
	if spec.Routed {
		p.Spec.SecurityContext.Sysctls = []core.Sysctl{{Name: engine.LowPorts, Value: "0"}}
	}
	c.place(&p.Spec, spec.Arch)
	return p
}

func securityContext(spec engine.Spec) *core.SecurityContext {
	capabilities := &core.Capabilities{Drop: []core.Capability{"ALL"}}
	if spec.Installs && !spec.Unprivileged {
		for _, capability := range engine.InstallCapabilities {
			capabilities.Add = append(capabilities.Add, core.Capability(capability))
		}
	}
	return &core.SecurityContext{
		AllowPrivilegeEscalation: new(false),
		ReadOnlyRootFilesystem:   new(!spec.Installs),
		Capabilities:             capabilities,
	}
}

// place adds what decides where a pod runs, and how its image gets there.
func (c *Cluster) place(p *core.PodSpec, arch string) {
	p.NodeSelector = map[string]string{core.LabelOSStable: "linux", core.LabelArchStable: cmp.Or(arch, c.info.Arch)}
	maps.Copy(p.NodeSelector, c.NodeSelector)
	if c.RuntimeClass != "" {
		p.RuntimeClassName = &c.RuntimeClass
	}
	for _, t := range c.Tolerations {
		p.Tolerations = append(p.Tolerations, core.Toleration{
			Key:      t.Key,
			Operator: core.TolerationOperator(t.Operator),
			Value:    t.Value,
			Effect:   core.TaintEffect(t.Effect),
		})
	}
	for _, name := range c.PullSecrets {
		p.ImagePullSecrets = append(p.ImagePullSecrets, core.LocalObjectReference{Name: name})
	}
}

// resources requests only a share of the limits: a sandbox mostly waits for its model.
func (c *Cluster) resources(spec engine.Spec) core.ResourceRequirements {
	list := func(share float64) core.ResourceList {
		amounts := core.ResourceList{
			core.ResourceCPU:    *resource.NewMilliQuantity(max(int64(spec.CPUs*1000*share), 1), resource.DecimalSI),
			core.ResourceMemory: *resource.NewQuantity(int64(float64(spec.Memory)*share), resource.BinarySI),
		}
		if spec.Installs {
			disk := int64(float64(spec.Disk) * share)
			amounts[core.ResourceEphemeralStorage] = *resource.NewQuantity(disk, resource.BinarySI)
		}
		return amounts
	}
	return core.ResourceRequirements{Limits: list(1), Requests: list(c.RequestShare)}
}
