package service

import (
	"context"
	"errors"
	"fmt"
	"path"

	"github.com/paddock/paddock/internal/box/egress"
	"github.com/paddock/paddock/internal/box/inside"
	"github.com/paddock/paddock/internal/box/link"
	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/wire"
)

// dial starts the service's container, without root if the engine refuses that.
func (r *run) dial(ctx context.Context) (*link.Link, error) {
	spec := r.spec(r.group.config.Spec)
	l, err := r.dialAs(ctx, spec, r.own.User)
	if !errors.Is(err, engine.ErrRootRefused) {
		return l, err
	}
	user, err := r.unprivilegedUser(ctx, spec)
	if err != nil {
		return nil, fmt.Errorf("find the user of its image: %w", err)
	}
	if _, err := fmt.Sscanf(user, "%d:%d", &spec.UID, &spec.GID); err != nil {
		return nil, fmt.Errorf("find the user of its image: %w", err)
	}
	spec.Unprivileged = true
	// The image's own volumes are then root's. Anyone may write to a copy.
	if user == wire.Nobody {
		for _, volume := range r.own.Volumes {
			copied := engine.Mount{Kind: engine.Volume, Target: path.Join("/", volume), Writable: true, Inherit: true}
			spec.Mounts = append(spec.Mounts, copied)
		}
	}
	r.advice = fmt.Sprintf("The cluster refuses root, so it ran as user %d. "+
		"If its image must start as root, use a namespace at the baseline level.", spec.UID)
	return r.dialAs(ctx, spec, user)
}

// unprivilegedUser looks into the image on the engine that built it, since a pod's user must be known beforehand.
func (r *run) unprivilegedUser(ctx context.Context, spec engine.Spec) (string, error) {
	spec.Routed = false
	l, err := link.Dial(ctx, r.group.config.Builder, spec, wire.Hello{Helper: true})
	if err != nil {
		return "", err
	}
	reply, err := l.Ask(ctx, wire.Request{Unprivileged: &wire.Unprivileged{User: r.own.User, Volumes: r.own.Volumes}})
	return reply.Text, errors.Join(err, l.Close())
}

// dialAs refuses a container unless it is seen from inside to be as isolated as was asked.
func (r *run) dialAs(ctx context.Context, spec engine.Spec, user string) (*link.Link, error) {
	config := r.group.config
	if config.Adjust != nil {
		config.Adjust(&spec)
	}
	expected := inside.Expected{Spec: spec, Engine: config.Engine.Info(), Volumes: r.built.Volumes, Pod: config.Pod}
	hello := wire.Hello{Scratch: true, User: user, MaxFile: uint64(spec.Disk), Inspect: expected.Inspect()}
	l, err := link.Dial(ctx, config.Engine, spec, hello)
	if err != nil {
		return nil, err
	}
	notices, err := expected.Judge(l.Report())
	if err != nil && !config.Unchecked {
		return nil, errors.Join(err, l.Close())
	}
	for _, notice := range notices {
		config.Notify(notice)
	}
	if !spec.Routed {
		return l, nil
	}
	if err := r.route(ctx, l); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

// route lets the service reach the others. One of a policy's can reach nothing else.
func (r *run) route(ctx context.Context, l *link.Link) error {
	g := r.group
	reply, err := l.Ask(ctx, wire.Request{Routes: new(g.routesOf(r.Definition))})
	if err != nil {
		return err
	}
	if reply.Text != "" {
		g.config.Notify("Service " + r.Name + " cannot look up the names of services: " + text.Line(reply.Text, 300))
	}
	proxy := egress.ToServices(g.Find)
	if r.member != nil {
		proxy = g.config.NewProxy()
		peers{group: g, own: r.member}.serve(proxy)
	}
	// The host opens streams too: one for each connection from the sandbox, or from another service.
	others := len(g.definitions) * proxy.MaxConnections()
	g.running.Go(func() { proxy.Serve(l.Listener(proxy.MaxConnections() + others)) })
	return nil
}
