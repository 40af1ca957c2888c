package mcpserver

import (
	"context"
	"os"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/doctor"
	"github.com/paddock/paddock/internal/text/jsonx"
)

// initArgs are the arguments of init.
type initArgs struct {
	Dir string `json:"cwd"`
}

// initResult says whether a delegation can start, and what is missing if not.
type initResult struct {
	Ready      bool         `json:"ready"`
	Missing    []string     `json:"missing"`
	Engine     string       `json:"engine,omitempty"`
	Dir        string       `json:"cwd"`
	Policy     []string     `json:"policy,omitempty"`
	Backends   []string     `json:"backends"`
	Limits     serverLimits `json:"limits"`
	Extensions string       `json:"extensions,omitempty"`
	HowTo      string       `json:"howToDelegate"`
}

// serverLimits is how much a caller can ask for at once.
type serverLimits struct {
	MaxConcurrency int `json:"maxConcurrency"`
	MaxBlocking    int `json:"maxBlockingCalls"`
	MaxBatch       int `json:"maxBatch"`
}

func (s *Server) checkUp(ctx context.Context, a initArgs, _ *call) (string, error) {
	if a.Dir == "" {
		a.Dir, _ = os.Getwd() // Glance reports "" as a problem
	}
	found := doctor.Glance(ctx, s.manager.Host(), a.Dir)
	result := initResult{
		Ready:    len(found.Problems) == 0,
		Missing:  distinctMessages(found.Problems),
		Engine:   found.Engine,
		Dir:      a.Dir,
		Backends: clipAll(found.Backends, 1000),
		Limits:   serverLimits{MaxConcurrency: found.MaxConcurrency, MaxBlocking: maxBlocking, MaxBatch: maxBatch},
		HowTo:    s.advice,
	}
	if found.Policy != nil {
		result.Policy = withoutSources(found.Policy.String())
	}
	if len(found.Extensions) > 0 {
		result.Extensions = "With extensions=true a delegate also gets these tools, which run outside the sandbox: " +
			clip(strings.Join(found.Extensions, ", "), 1000)
	}
	return encode(result)
}

func distinctMessages(problems []error) []string {
	messages := []string{}
	for _, problem := range problems {
		said := clip(problem.Error(), 600)
		if !slices.Contains(messages, said) {
			messages = append(messages, said)
		}
	}
	return messages
}

// withoutSources returns the lines of a printed policy, less the comment on each that says where its value came from.
func withoutSources(printed string) (settings []string) {
	for line := range strings.Lines(printed) {
		setting := line[:strings.LastIndex(line, " # ")]
		settings = append(settings, clip(strings.TrimSpace(setting), 200))
	}
	return settings
}

// modelsArgs are the arguments of models.
type modelsArgs struct {
	Filter string     `json:"filter"`
	Offset *jsonx.Int `json:"offset"`
}

// modelsResult is one page of the models.
type modelsResult struct {
	Count  int      `json:"count"`
	Models []string `json:"models"`
	Next   *int     `json:"next_offset,omitempty"`
}

func (s *Server) models(_ context.Context, a modelsArgs, _ *call) (string, error) {
	offset, err := position("offset", a.Offset)
	if err != nil {
		return "", err
	}
	all, err := s.manager.Models(a.Filter)
	if err != nil {
		return "", err
	}
	p := newPager(offset)
	page := take(p, all)
	return encode(modelsResult{Count: len(all), Models: page, Next: p.next()})
}
