package kube

import (
	"cmp"
	"crypto/rand"
	"errors"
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

// manifest describes a pod that meets the restricted Pod Security level, or with spec.Installs the baseline one.
func (c *Cluster) manifest(spec engine.Spec, role, image string, loosen func(*core.Pod)) (*core.Pod, error) {
	// Kubernetes has no limit on a pod's processes. The guest sets one for its user, so each pod has a user of its own.
	uid := 100_000 + mathrand.Int64N(1<<30)
	main := core.Container{
		Name: role, Image: image, ImagePullPolicy: core.PullIfNotPresent, Command: append(slices.Clip(spec.Command), wire.Sealed), WorkingDir: spec.Dir,
		Stdin: true, StdinOnce: true, Resources: c.resources(spec),
		SecurityContext: &core.SecurityContext{
			AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(!spec.Installs), Capabilities: &core.Capabilities{Drop: []core.Capability{"ALL"}},
		},
	}
	if spec.Installs {
		uid = 0
		for _, capability := range engine.InstallCapabilities {
			main.SecurityContext.Capabilities.Add = append(main.SecurityContext.Capabilities.Add, core.Capability(capability))
		}
	}
	p := &core.Pod{
		ObjectMeta: meta.ObjectMeta{
			Name:        "paddock-" + strings.ToLower(rand.Text()[:16]),
			Labels:      labelsOf(spec, role),
			Annotations: map[string]string{passwdAnnotation: fmt.Sprintf("root:x:0:0::/root:/bin/sh\npaddock:x:%d:%d:Paddock delegate:%s:/bin/sh\n", uid, spec.GID, wire.HomeDir)},
		},
		Spec: core.PodSpec{
			RestartPolicy: core.RestartPolicyNever, AutomountServiceAccountToken: new(false), EnableServiceLinks: new(false),
			ActiveDeadlineSeconds: new(int64(c.Deadline.Seconds())), TerminationGracePeriodSeconds: new(int64(1)),
			DNSPolicy: core.DNSNone, DNSConfig: &core.PodDNSConfig{Nameservers: []string{"127.0.0.1"}},
			NodeSelector: map[string]string{core.LabelOSStable: "linux", core.LabelArchStable: c.info.Arch},
			SecurityContext: &core.PodSecurityContext{
				RunAsUser: &uid, RunAsGroup: new(int64(spec.GID)), RunAsNonRoot: new(uid != 0), SeccompProfile: &core.SeccompProfile{Type: core.SeccompProfileTypeRuntimeDefault},
			},
		},
	}
	c.place(&p.Spec)
	spec.Mounts = append(slices.Clip(spec.Mounts), engine.Mount{Kind: engine.Tmpfs, Target: "/dev/shm", Writable: true, Size: spec.SharedMemory()})
	if err := addMounts(p, &main, spec, loosen != nil); err != nil {
		return nil, err
	}
	if !spec.Installs {
		p.Spec.Volumes = append(p.Spec.Volumes, core.Volume{Name: "passwd", VolumeSource: core.VolumeSource{DownwardAPI: &core.DownwardAPIVolumeSource{
			Items: []core.DownwardAPIVolumeFile{{Path: "passwd", FieldRef: &core.ObjectFieldSelector{FieldPath: "metadata.annotations['" + passwdAnnotation + "']"}}}}}})
		main.VolumeMounts = append(main.VolumeMounts, core.VolumeMount{Name: "passwd", MountPath: "/etc/passwd", SubPath: "passwd", ReadOnly: true})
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

func (c *Cluster) place(p *core.PodSpec) {
	maps.Copy(p.NodeSelector, c.NodeSelector)
	if c.RuntimeClass != "" {
		p.RuntimeClassName = &c.RuntimeClass
	}
	for _, t := range c.Tolerations {
		p.Tolerations = append(p.Tolerations, core.Toleration{Key: t.Key, Operator: core.TolerationOperator(t.Operator), Value: t.Value, Effect: core.TaintEffect(t.Effect)})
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
			amounts[core.ResourceEphemeralStorage] = *resource.NewQuantity(int64(float64(spec.Disk)*share), resource.BinarySI)
		}
		return amounts
	}
	return core.ResourceRequirements{Limits: list(1), Requests: list(c.RequestShare)}
}

// addMounts gives the pod its volumes, and the init containers that fill them.
func addMounts(p *core.Pod, main *core.Container, spec engine.Spec, hostPaths bool) error {
	helper := *main
	helper.WorkingDir = "/"
	loader, names := helper, map[string]string{}
	loader.Name = loaderRole
	for i, m := range spec.Mounts {
		name, source := fmt.Sprint("v", i), core.VolumeSource{EmptyDir: &core.EmptyDirVolumeSource{}}
		switch {
		case m.Kind == engine.Tmpfs:
			source.EmptyDir = &core.EmptyDirVolumeSource{Medium: core.StorageMediumMemory, SizeLimit: resource.NewQuantity(m.Size, resource.BinarySI)}
		case m.Kind == engine.Bind && hostPaths:
			source = core.VolumeSource{HostPath: &core.HostPathVolumeSource{Path: m.Source}}
		case m.Kind != engine.Volume:
			return errors.New("a pod cannot mount a directory of this machine")
		case m.Loaded:
			loader.VolumeMounts = append(loader.VolumeMounts, core.VolumeMount{Name: name, MountPath: engine.LoadDir(i)})
		case m.Inherit && m.Source == "":
			copier := helper
			copier.Name, copier.Command, copier.Stdin = "copy-"+name, []string{wire.GuestPath, "copy", literal(m.Target), engine.LoadDir(i)}, false
			copier.VolumeMounts = []core.VolumeMount{{Name: name, MountPath: engine.LoadDir(i)}}
			p.Spec.InitContainers = append(p.Spec.InitContainers, copier)
		}
		if earlier := names[m.Source]; m.Source == "" || earlier == "" {
			p.Spec.Volumes, names[m.Source] = append(p.Spec.Volumes, core.Volume{Name: name, VolumeSource: source}), name
		}
		main.VolumeMounts = append(main.VolumeMounts, core.VolumeMount{Name: cmp.Or(names[m.Source], name), MountPath: m.Target, ReadOnly: !m.Writable})
	}
	if loader.VolumeMounts != nil {
		p.Spec.InitContainers = append(p.Spec.InitContainers, loader)
	}
	return nil
}
