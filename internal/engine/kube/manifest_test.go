package kube

import (
	"fmt"
	"testing"
	"time"

	core "k8s.io/api/core/v1"

	"github.com/paddock/paddock/internal/engine"
	. "github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/internal/wire"
)

func specWith(mounts ...engine.Mount) engine.Spec {
	return engine.Spec{
		Image:   imageID,
		Command: []string{wire.GuestPath, "serve"},
		Dir:     "/project",
		GID:     1000,
		Memory:  2 << 30,
		Disk:    4 << 30,
		CPUs:    2,
		Owner:   "owner",
		Scope:   "scope",
		Mounts:  mounts,
	}
}

func manifestOf(t *testing.T, settings Settings, spec engine.Spec) *core.Pod {
	return Must(newFake(t, settings).manifest(spec, sandboxRole, "image", nil))(t)
}

var (
	loaded    = engine.Mount{Kind: engine.Volume, Source: "tree", Target: "/project", Loaded: true}
	inherited = engine.Mount{Kind: engine.Volume, Target: "/$(cache)", Writable: true, Inherit: true}
)

func TestEveryContainerMeetsTheRestrictedLevel(t *testing.T) {
	p := manifestOf(t, Settings{Deadline: time.Hour}, specWith(loaded, inherited))
	Equal(t, len(p.Spec.InitContainers), 2)
	for _, container := range append(p.Spec.InitContainers, p.Spec.Containers...) {
		Equal(t, container.SecurityContext, &core.SecurityContext{
			AllowPrivilegeEscalation: new(false),
			ReadOnlyRootFilesystem:   new(true),
			Capabilities:             &core.Capabilities{Drop: []core.Capability{"ALL"}},
		})
	}
	uid := *p.Spec.SecurityContext.RunAsUser
	Equal(t, uid >= 100_000, true)
	Equal(t, p.Spec.SecurityContext, &core.PodSecurityContext{
		RunAsUser:      &uid,
		RunAsGroup:     new(int64(1000)),
		RunAsNonRoot:   new(true),
		SeccompProfile: &core.SeccompProfile{Type: core.SeccompProfileTypeRuntimeDefault},
	})
	Contains(t, p.Annotations[passwdAnnotation], fmt.Sprintf("\npaddock:x:%d:1000:", uid))
	Equal(t, p.Spec.HostNetwork || p.Spec.HostPID || p.Spec.HostIPC, false)
	Equal(t, *p.Spec.AutomountServiceAccountToken || *p.Spec.EnableServiceLinks, false)
	Equal(t, p.Spec.DNSPolicy, core.DNSNone)
}

func TestPodEndsWithItsOwner(t *testing.T) {
	p := manifestOf(t, Settings{Deadline: time.Hour}, specWith())
	main := p.Spec.Containers[0]
	Equal(t, main.Command, []string{wire.GuestPath, "serve", wire.Sealed})
	Equal(t, main.Stdin && main.StdinOnce, true)
	Equal(t, p.Spec.RestartPolicy, core.RestartPolicyNever)
	Equal(t, *p.Spec.ActiveDeadlineSeconds, 3600)
	Equal(t, p.Labels, map[string]string{roleLabel: sandboxRole, engine.OwnerLabel: "owner", engine.ScopeLabel: "scope"})
}

func TestPodThatInstallsIsRootWithFewCapabilities(t *testing.T) {
	spec := specWith()
	spec.Installs = true
	p := manifestOf(t, Settings{}, spec)
	main := p.Spec.Containers[0]
	Equal(t, *p.Spec.SecurityContext.RunAsUser, 0)
	Equal(t, main.SecurityContext, &core.SecurityContext{
		AllowPrivilegeEscalation: new(false),
		ReadOnlyRootFilesystem:   new(false),
		Capabilities: &core.Capabilities{
			Drop: []core.Capability{"ALL"},
			Add:  []core.Capability{"CHOWN", "DAC_OVERRIDE", "FOWNER", "SETUID", "SETGID", "KILL"},
		},
	})
	Equal(t, main.Resources.Limits.StorageEphemeral().String(), "4Gi")
	Equal(t, main.VolumeMounts, []core.VolumeMount{{Name: "v0", MountPath: "/dev/shm"}})
}

func TestMountsBecomeVolumesThatInitContainersFill(t *testing.T) {
	again := engine.Mount{Kind: engine.Volume, Source: "tree", Target: "/again", Writable: true}
	tmp := engine.Mount{Kind: engine.Tmpfs, Target: "/tmp", Writable: true, Size: 1 << 20}
	p := manifestOf(t, Settings{}, specWith(loaded, again, inherited, tmp))
	Equal(t, p.Spec.Containers[0].VolumeMounts, []core.VolumeMount{
		{Name: "v0", MountPath: "/project", ReadOnly: true},
		{Name: "v0", MountPath: "/again"},
		{Name: "v2", MountPath: "/$(cache)"},
		{Name: "v3", MountPath: "/tmp"},
		{Name: "v4", MountPath: "/dev/shm"},
		{Name: "passwd", MountPath: "/etc/passwd", SubPath: "passwd", ReadOnly: true},
	})
	var volumes []string
	for _, volume := range p.Spec.Volumes {
		description := volume.Name
		if dir := volume.EmptyDir; dir != nil && dir.Medium == core.StorageMediumMemory {
			description += " in memory, " + dir.SizeLimit.String()
		}
		volumes = append(volumes, description)
	}
	Equal(t, volumes, []string{"v0", "v2", "v3 in memory, 1Mi", "v4 in memory, 64Mi", "passwd"})

	copier, loader := p.Spec.InitContainers[0], p.Spec.InitContainers[1]
	Equal(t, copier.Command, []string{wire.GuestPath, "copy", "/$$(cache)", engine.LoadDir(2)})
	Equal(t, copier.VolumeMounts, []core.VolumeMount{{Name: "v2", MountPath: engine.LoadDir(2)}})
	Equal(t, copier.Stdin, false)
	Equal(t, []string{loader.Name, loader.WorkingDir}, []string{loaderRole, "/"})
	Equal(t, loader.VolumeMounts, []core.VolumeMount{{Name: "v0", MountPath: engine.LoadDir(0)}})
}

func TestDirectoryOfThisMachineIsRefused(t *testing.T) {
	f := newFake(t, Settings{AcceptUnenforcedNetwork: true})
	for _, kind := range []engine.MountKind{engine.Bind, engine.Overlay} {
		_, err := f.Start(t.Context(), specWith(engine.Mount{Kind: kind, Source: "/project", Target: "/project"}))
		Fails(t, err, "cannot mount a directory of this machine")
	}
}

func TestVariablesAreNotExpanded(t *testing.T) {
	spec := specWith()
	spec.Env = []string{"A=$(B) and $$", "B=x=y", "C="}
	Equal(t, manifestOf(t, Settings{}, spec).Spec.Containers[0].Env, []core.EnvVar{
		{Name: "A", Value: "$$(B) and $$$$"}, {Name: "B", Value: "x=y"}, {Name: "C"},
	})
}

func TestPodRequestsAShareOfItsLimits(t *testing.T) {
	amounts := func(list core.ResourceList) string {
		return fmt.Sprint(list.Cpu(), list.Memory(), len(list))
	}
	resources := manifestOf(t, Settings{}, specWith()).Spec.Containers[0].Resources
	Equal(t, amounts(resources.Limits), "2 2Gi 2")
	Equal(t, amounts(resources.Requests), "500m 512Mi 2")

	// A request of no processor at all would be taken for the whole limit.
	spec := specWith()
	spec.CPUs = 0.01
	Equal(t, amounts(manifestOf(t, Settings{RequestShare: 1.0 / 32}, spec).Spec.Containers[0].Resources.Requests), "1m 64Mi 2")
}

func TestSettingsPlaceThePod(t *testing.T) {
	p := manifestOf(t, Settings{
		RuntimeClass: "gvisor",
		NodeSelector: map[string]string{"pool": "sandboxes"},
		Tolerations:  []engine.Toleration{{Key: "dedicated", Operator: "Equal", Value: "paddock", Effect: "NoSchedule"}},
		PullSecrets:  []string{"pull"},
	}, specWith())
	Equal(t, p.Spec.RuntimeClassName, new("gvisor"))
	Equal(t, p.Spec.NodeSelector, map[string]string{core.LabelOSStable: "linux", core.LabelArchStable: "arm64", "pool": "sandboxes"})
	Equal(t, p.Spec.Tolerations, []core.Toleration{{Key: "dedicated", Operator: "Equal", Value: "paddock", Effect: "NoSchedule"}})
	Equal(t, p.Spec.ImagePullSecrets, []core.LocalObjectReference{{Name: "pull"}})
}
