package kube

import (
	"errors"
	"fmt"
	"strings"

	core "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/wire"
)

// addMounts gives the pod its volumes, and the init containers that fill them.
func addMounts(p *core.Pod, main *core.Container, mounts []engine.Mount, hostPaths bool) error {
	helper := *main
	helper.WorkingDir = "/"
	loader := helper
	loader.Name = loaderRole
	// Mounts with the same source share a volume.
	volumes := map[string]string{}
	for i, m := range mounts {
		source, err := volumeSource(m, hostPaths)
		if err != nil {
			return err
		}
		name := fmt.Sprint("v", i)
		toFill := core.VolumeMount{Name: name, MountPath: engine.LoadDir(i)}
		switch {
		case m.Kind == engine.Volume && m.Loaded:
			loader.VolumeMounts = append(loader.VolumeMounts, toFill)
		case m.Kind == engine.Volume && m.Inherit && !strings.HasPrefix(m.Target, wire.VolumeDir):
			p.Spec.InitContainers = append(p.Spec.InitContainers, copier(helper, m.Target, toFill))
		}
		if m.Source == "" || volumes[m.Source] == "" {
			volumes[m.Source] = name
			p.Spec.Volumes = append(p.Spec.Volumes, core.Volume{Name: name, VolumeSource: source})
		}
		main.VolumeMounts = append(main.VolumeMounts, core.VolumeMount{
			Name:      volumes[m.Source],
			MountPath: m.Target,
			ReadOnly:  !m.Writable,
		})
	}
	if loader.VolumeMounts != nil {
		p.Spec.InitContainers = append(p.Spec.InitContainers, loader)
	}
	return nil
}

func volumeSource(m engine.Mount, hostPaths bool) (core.VolumeSource, error) {
	switch {
	case m.Kind == engine.Volume:
		return core.VolumeSource{EmptyDir: &core.EmptyDirVolumeSource{}}, nil
	case m.Kind == engine.Tmpfs:
		size := resource.NewQuantity(m.Size, resource.BinarySI)
		return core.VolumeSource{EmptyDir: &core.EmptyDirVolumeSource{Medium: core.StorageMediumMemory, SizeLimit: size}}, nil
	case m.Kind == engine.Bind && hostPaths:
		return core.VolumeSource{HostPath: &core.HostPathVolumeSource{Path: m.Source}}, nil
	}
	return core.VolumeSource{}, errors.New("a pod cannot mount a directory of this machine")
}

// copier makes of a container one that copies a directory of the image to a volume, and ends.
func copier(container core.Container, dir string, to core.VolumeMount) core.Container {
	container.Name = "copy-" + to.Name
	container.Command = []string{wire.GuestPath, "copy", literal(dir), to.MountPath}
	container.Stdin = false
	container.VolumeMounts = []core.VolumeMount{to}
	return container
}

// addPasswd mounts the pod's annotation as /etc/passwd, since the image cannot know the pod's user.
func addPasswd(p *core.Pod, main *core.Container) {
	file := core.DownwardAPIVolumeFile{
		Path:     "passwd",
		FieldRef: &core.ObjectFieldSelector{FieldPath: "metadata.annotations['" + passwdAnnotation + "']"},
	}
	source := core.VolumeSource{DownwardAPI: &core.DownwardAPIVolumeSource{Items: []core.DownwardAPIVolumeFile{file}}}
	p.Spec.Volumes = append(p.Spec.Volumes, core.Volume{Name: "passwd", VolumeSource: source})
	main.VolumeMounts = append(main.VolumeMounts, core.VolumeMount{
		Name:      "passwd",
		MountPath: "/etc/passwd",
		SubPath:   "passwd",
		ReadOnly:  true,
	})
}
