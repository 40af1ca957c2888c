package service

import (
	"cmp"
	"context"
	"fmt"

	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/image"
	"github.com/paddock/paddock/policy"
)

// Main is the name that the sandbox itself has in a Project.
const Main = "main"

// A Project is the services of a Compose file. Unlike a policy's, they can wait for one another, may run to an end,
// and are reached on any port at which they listen.
type Project struct {
	// Main says only what the sandbox waits for and can reach.
	Main     Member
	Services []Member
}

// A Member is one service of a Project.
type Member struct {
	Name, Image string
	Env         map[string]string
	// Entrypoint and Command replace the image's unless they are nil, and User and Dir unless they are empty.
	Entrypoint, Command []string
	User, Dir           string
	// Dirs are made if the image lacks them.
	Dirs   []string
	Health engine.Health
	// After says what each other service must have come to before this one starts.
	After map[string]Stage
	// Restart is "always", "on-failure" or "".
	Restart string
	// Hosts has the name of a service for each host name that this one can reach, its own included.
	Hosts map[string]string
}

// A Stage is a point in a service's life.
type Stage int

// The stages, in their order.
const (
	Started Stage = iota
	Healthy
	Completed
)

// Over returns an image as it is with the member's settings.
func (m Member) Over(own engine.Image) engine.Image {
	if m.Entrypoint != nil {
		own.Entrypoint = m.Entrypoint
		own.Command = nil
	}
	if m.Command != nil {
		own.Command = m.Command
	}
	own.User = cmp.Or(m.User, own.User)
	own.Dir = cmp.Or(m.Dir, own.Dir)
	own.Health = OrImages(m.Health, own.Health)
	return own
}

// Resolve is the package's Resolve, for a project.
func (p *Project) Resolve(ctx context.Context, images *image.Store, progress func(line string)) ([]Definition, error) {
	var definitions []Definition
	for i, m := range p.Services {
		own, built, err := images.ResolveService(ctx, m.Image, "", progress)
		if err != nil {
			return nil, fmt.Errorf("service %s: %w", m.Name, err)
		}
		d := Definition{Name: m.Name, Service: policy.Service{Image: m.Image, Env: m.Env}, member: &p.Services[i]}
		d.own = m.Over(own)
		d.built = built
		if len(d.args()) == 0 {
			return nil, fmt.Errorf("service %s: its image has no ENTRYPOINT or CMD; give it a command", m.Name)
		}
		definitions = append(definitions, d)
	}
	return definitions, nil
}
