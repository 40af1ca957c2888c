package platform

import (
	"context"
	"fmt"
	"strings"

	"github.com/paddock/paddock/internal/box/link"
	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/wire"
)

// A VolumeLayer is the writable part of an overlay that lies wholly in the engine's volumes.
type VolumeLayer struct {
	Volume engine.KeptVolume
	// Dir is where the container can read it.
	Dir string
}

// NewLayer makes a layer, which has a place of its own in the container for each number.
func (v *Volumes) NewLayer(ctx context.Context, number int) (VolumeLayer, error) {
	volume, err := v.New(ctx)
	return VolumeLayer{Volume: volume, Dir: wire.LayerDir(number)}, err
}

// Mount lets the container read the layer. It also gives the volume its parts, from the image.
func (l VolumeLayer) Mount() engine.Mount {
	mount := l.Volume.Mount(l.Dir)
	mount.Inherit = true
	return mount
}

// Over returns the overlay, given the options that the engine takes and the paths of the lower layers, the top one first.
func (l VolumeLayer) Over(target, options string, lower ...string) engine.Mount {
	mount := LowerLayers(target, lower...)
	top := escapeOption(l.Volume.Path)
	mount.Source += ",upperdir=" + top + "/" + wire.LayerUpper + ",workdir=" + top + "/" + wire.LayerWork + "," + options
	mount.Writable = true
	return mount
}

// Track has the guest tell changes to the overlay at root by this layer.
func (l VolumeLayer) Track(ctx context.Context, guest *link.Link, root, lower string) error {
	track := &wire.Track{Root: wire.Path(root), Upper: wire.Path(l.Dir + "/" + wire.LayerUpper), Lower: wire.Path(lower)}
	_, err := guest.Ask(ctx, wire.Request{Track: track})
	return err
}

// LowerLayers is an overlay that can only be read. It takes at least two.
func LowerLayers(target string, lower ...string) engine.Mount {
	var escaped []string
	for _, dir := range lower {
		escaped = append(escaped, escapeOption(dir))
	}
	return engine.Mount{Kind: engine.Overlay, Source: "lowerdir=" + strings.Join(escaped, ":"), Target: target}
}

func escapeOption(path string) string {
	return strings.NewReplacer(`\`, `\\`, ",", `\,`, ":", `\:`).Replace(path)
}

// HostOverlay is an overlay whose writable part lies in a layer's directory on this machine.
func HostOverlay(target, layer string, lower ...string) engine.Mount {
	mount := LowerLayers(target, lower...)
	// Without redirect_dir, renaming a directory fails with EXDEV. With xino, a directory's number tells whether it was.
	const options = ",upperdir=%s/upper,workdir=%[1]s/work,redirect_dir=on,xino=on,index=off,metacopy=off"
	mount.Source += fmt.Sprintf(options, escapeOption(layer))
	mount.Writable = true
	return mount
}

// HostsMount takes /etc/hosts from a mirror or a layer. That spares the engine's own set-up of a network.
func HostsMount(volume engine.KeptVolume) engine.Mount {
	return engine.Mount{Kind: engine.Bind, Source: volume.Path + "/" + wire.HostsName, Target: "/etc/hosts"}
}

// These are the options of an overlay in volumes. Without redirect_dir a directory cannot be renamed, but only root may use it.
const (
	RootOptions     = "redirect_dir=on,index=off,metacopy=off"
	RootlessOptions = "userxattr,index=off"
)
