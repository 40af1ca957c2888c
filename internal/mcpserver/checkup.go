package mcpserver

import (
	"context"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/config"
	"github.com/paddock/paddock/internal/delegate/builtin/extension"
	"github.com/paddock/paddock/internal/text/jsonx"
)

type (
	initArgs struct {
		Dir string `json:"cwd"`
	}
	modelsArgs struct {
		Filter string     `json:"filter"`
		Offset *jsonx.Int `json:"offset"`
	}
	readiness struct {
		Ready    bool     `json:"ready"`
		Missing  []string `json:"missing"`
		Engine   string   `json:"engine,omitempty"`
		Dir      string   `json:"cwd"`
		Policy   []string `json:"policy,omitempty"`
		Backends []string `json:"backends"`
		Limits   struct {
			MaxConcurrency int `json:"maxConcurrency"`
			MaxBlocking    int `json:"maxBlockingCalls"`
			MaxBatch       int `json:"maxBatch"`
		} `json:"limits"`
		Extensions string `json:"extensions,omitempty"`
		HowTo      string `json:"howToDelegate"`
	}
)

func (s *Server) checkUp(ctx context.Context, a initArgs, _ *call) (string, error) {
	r := readiness{Missing: []string{}, Backends: []string{}, Dir: a.Dir, HowTo: s.advice}
	ok := func(err error) bool {
		if err != nil && !slices.Contains(r.Missing, clip(err.Error(), 600)) {
			r.Missing = append(r.Missing, clip(err.Error(), 600))
		}
		return err == nil
	}
	if r.Dir == "" {
		r.Dir, _ = os.Getwd() // Sandbox refuses ""
	}
	if eng, err := s.manager.Host().Docker(ctx); ok(err) {
		r.Engine = fmt.Sprintf("%s %s at %s", eng.Info().Name, eng.Info().Version, eng.Info().Address)
	}
	if settings, err := s.manager.Host().Config(); ok(err) {
		if described, err := settings.Sandbox(r.Dir, "", nil); ok(err) {
			for line := range strings.Lines(described.Policy.String()) {
				r.Policy = append(r.Policy, clip(strings.TrimSpace(line[:strings.LastIndex(line, " # ")]), 200))
			}
		}
		names, err := settings.BackendNames()
		if r.Backends = append(r.Backends, clipAll(names, 1000)...); ok(err) {
			defaults := loopArgs{}
			_ = defaults.splitModel(s.manager.Host(), true) // the same error comes next
			if _, err := settings.Backend(defaults.Backend, defaults.Model); len(names) < 2 || slices.Contains(names, config.DefaultBackend) {
				ok(err)
			}
		}
		if tools := extension.Names(settings.MCPServers()); len(tools) > 0 {
			r.Extensions = "With extensions=true a delegate also gets these tools, which run outside the sandbox: " + clip(strings.Join(tools, ", "), 1000)
		}
		r.Limits.MaxConcurrency = settings.MaxConcurrency
	}
	r.Ready, r.Limits.MaxBlocking, r.Limits.MaxBatch = len(r.Missing) == 0, maxBlocking, maxBatch
	return encode(r, nil)
}

func (s *Server) models(_ context.Context, a modelsArgs, _ *call) (string, error) {
	offset, err := within("offset", a.Offset, 0, 0, math.MaxInt32)
	if err != nil {
		return "", err
	}
	settings, err := s.manager.Host().Config()
	if err != nil {
		return "", err
	}
	all, err := settings.Models()
	all = slices.DeleteFunc(all, func(model string) bool { return !strings.Contains(strings.ToLower(model), strings.ToLower(a.Filter)) })
	p := newPager(offset)
	page := take(p, all)
	return encode(struct {
		Count  int      `json:"count"`
		Models []string `json:"models"`
		Next   *int     `json:"next_offset,omitempty"`
	}{len(all), page, p.next()}, err)
}
