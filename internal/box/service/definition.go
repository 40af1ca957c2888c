package service

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/image"
	"github.com/paddock/paddock/internal/wire"
	"github.com/paddock/paddock/policy"
)

// A Definition is a service, with its image at hand.
type Definition struct {
	Name string
	policy.Service
	// own is the image as the policy names it, and built is that with the guest.
	own, built engine.Image
	// member is set if it is from a Project.
	member *Member
}

// Resolve pulls the images of a policy's services, and adds the guest to them. It returns the services in the order of
// their names. Progress may be nil.
func Resolve(ctx context.Context, images *image.Store, p policy.Policy, progress func(line string)) ([]Definition, error) {
	var definitions []Definition
	for _, name := range slices.Sorted(maps.Keys(p.Services)) {
		d := Definition{Name: name, Service: p.Services[name]}
		var err error
		d.own, d.built, err = images.ResolveService(ctx, d.Image, p.Image.Platform, progress)
		if err != nil {
			return nil, fmt.Errorf("service %s: %w", name, err)
		}
		if len(d.args()) == 0 {
			return nil, fmt.Errorf("service %s: image %s has no ENTRYPOINT or CMD; set command under [services.%[1]s]",
				name, d.Image)
		}
		definitions = append(definitions, d)
	}
	return definitions, nil
}

// args is what `docker run` would run.
func (d Definition) args() []string {
	if len(d.Command) > 0 {
		return slices.Concat(d.own.Entrypoint, d.Command)
	}
	return slices.Concat(d.own.Entrypoint, d.own.Command)
}

// variables returns those of the policy. The engine adds the image's.
func (d Definition) variables() (entries []string) {
	for _, name := range slices.Sorted(maps.Keys(d.Env)) {
		entries = append(entries, name+"="+d.Env[name])
	}
	return entries
}

// home returns the settings of HOME that count for more than the user's entry in /etc/passwd.
func (d Definition) home() []string {
	isOther := func(entry string) bool { return !strings.HasPrefix(entry, "HOME=") }
	return slices.DeleteFunc(slices.Concat(d.own.Env, d.variables()), isOther)
}

// spec describes the service's container. It starts as root, since most images prepare their data before they change user.
func (d Definition) spec(common engine.Spec) engine.Spec {
	spec := common
	spec.Image = d.built.ID
	spec.Arch = d.built.Arch
	spec.Command = []string{wire.GuestPath, "serve", wire.NoProxy}
	spec.Env = d.variables()
	if d.member != nil {
		spec.Command = []string{wire.GuestPath, "serve"}
		spec.Env = slices.Concat(common.Env, spec.Env)
	}
	spec.Dir = cmp.Or(d.own.Dir, "/")
	spec.Installs = true
	spec.Routed = true
	return spec
}
