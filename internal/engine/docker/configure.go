package docker

import (
	"fmt"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/mount"

	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/wire"
)

const bytesPerInode = 8 << 10

// configure turns a spec into the engine's terms.
func (d *Engine) configure(spec engine.Spec) (*container.Config, *container.HostConfig) {
	config := &container.Config{
		Image:       spec.Image,
		Entrypoint:  spec.Command,
		Env:         spec.Env,
		WorkingDir:  spec.Dir,
		User:        fmt.Sprintf("%d:%d", spec.UID, spec.GID),
		Hostname:    "localhost",
		Labels:      map[string]string{engine.OwnerLabel: spec.Owner, engine.ScopeLabel: spec.Scope},
		Healthcheck: &container.HealthConfig{Test: []string{"NONE"}},
		// With StdinOnce and AutoRemove the container goes when the stream does.
		OpenStdin: true, StdinOnce: true, AttachStdin: true, AttachStdout: true, AttachStderr: true,
		// Beside network mode "none", this skips the engine's network set-up: half of the start time.
		// But there is then no /etc/hosts.
		NetworkDisabled: !spec.NeedsHosts && !spec.Routed,
	}
	host := &container.HostConfig{
		AutoRemove:     true,
		NetworkMode:    "none",
		IpcMode:        container.IPCModePrivate,
		ReadonlyRootfs: true,
		CapDrop:        []string{"ALL"},
		Init:           new(false),
		LogConfig:      container.LogConfig{Type: "none"},
		ShmSize:        spec.SharedMemory(),
		Runtime:        spec.Runtime,
		Tmpfs:          map[string]string{},
		Resources:      d.resources(spec),
	}
	d.confine(config, host)
	if spec.Label != "" {
		host.SecurityOpt = append(host.SecurityOpt, "label="+spec.Label)
	}
	if spec.Installs {
		host.ReadonlyRootfs = false
		host.CapAdd = engine.InstallCapabilities
	}
	if spec.Routed {
		d.route(host)
	}
	if d.podman() {
		config.Healthcheck = nil // it would start a timer even for NONE, and fail where there is no systemd
	}
	if d.keepID {
		host.UsernsMode = "keep-id"
	}
	for _, m := range spec.Mounts {
		switch m.Kind {
		case engine.Bind:
			host.Mounts = append(host.Mounts, bindMount(m))
		case engine.Overlay, engine.Volume, engine.Kept:
			host.Mounts = append(host.Mounts, volumeMount(m, config.Labels))
		case engine.Tmpfs:
			host.Tmpfs[m.Target] = d.tmpfsOptions(m)
		}
	}
	if d.loosen != nil {
		d.loosen(config, host)
	}
	return config, host
}

// route sets what Spec.Routed asks for. Docker opens the low ports by itself.
// Podman writes no resolv.conf for a container without a network, so there the image has one.
func (d *Engine) route(host *container.HostConfig) {
	if d.podman() {
		host.Sysctls = map[string]string{engine.LowPorts: "0"}
		return
	}
	host.DNS = []string{wire.Resolver}
	host.DNSSearch = []string{"."}
}

func bindMount(m engine.Mount) mount.Mount {
	return mount.Mount{
		Type:        mount.TypeBind,
		Source:      m.Source,
		Target:      m.Target,
		ReadOnly:    !m.Writable,
		BindOptions: &mount.BindOptions{NonRecursive: true},
	}
}

func volumeMount(m engine.Mount, labels map[string]string) mount.Mount {
	made := mount.Mount{
		Type:          mount.TypeVolume,
		Source:        m.Source,
		Target:        m.Target,
		ReadOnly:      !m.Writable,
		VolumeOptions: &mount.VolumeOptions{NoCopy: !m.Inherit, Labels: labels},
	}
	if m.Kind == engine.Overlay {
		// With no name, the engine removes it with the container.
		made.Source = ""
		// The engine refuses this for such a volume. An overlay that has no upper layer cannot be written in any case.
		made.ReadOnly = false
		options := map[string]string{"type": "overlay", "device": "overlay", "o": m.Source}
		made.VolumeOptions.DriverConfig = &mount.Driver{Name: "local", Options: options}
	}
	return made
}

func (d *Engine) tmpfsOptions(m engine.Mount) string {
	access := "ro"
	if m.Writable {
		access = "rw"
	}
	options := fmt.Sprintf("%s,exec,nosuid,nodev,mode=1777,size=%d", access, m.Size)
	// Podman refuses the next option. There a flood of empty files runs into the memory limit instead.
	if d.podman() {
		return options
	}
	return options + fmt.Sprintf(",nr_inodes=%d", m.Size/bytesPerInode)
}
