package engine

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

var errQuotesAKey = errors.New("RUN KEY=invented-key make: exit code 2")

// failing is an engine whose calls fail.
type failing struct{ Engine }

func (failing) Build(context.Context, Build, func(string)) error { return errQuotesAKey }
func (failing) Commit(context.Context, Commit) error             { return errQuotesAKey }
func (failing) Start(context.Context, Spec) (Container, error) {
	return nil, errors.New("no such image")
}

func TestLogHasEachCallAndNoKey(t *testing.T) {
	var log strings.Builder
	e := Logged(failing{}, slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug})))
	testenv.Equal(t, e.Build(t.Context(), Build{Name: "app", Args: map[string]string{"KEY": "invented-key"}}, nil), errQuotesAKey)
	testenv.Equal(t, e.Commit(t.Context(), Commit{}), errQuotesAKey)
	container, err := e.Start(t.Context(), Spec{Dir: "/project", Env: []string{"KEY=invented-key"}})
	testenv.Fails(t, err, "no such image")
	testenv.Equal(t, container, nil)
	testenv.Contains(t, log.String(), "call=build about=app", "the build failed", "call=start about=/project", "no such image")
	testenv.Lacks(t, log.String(), "invented-key")
}
