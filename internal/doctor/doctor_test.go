package doctor

import (
	"context"
	"errors"
	"io"
	"path/filepath"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/host"
	"github.com/paddock/paddock/internal/host/env"
	"github.com/paddock/paddock/internal/session"
	. "github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/internal/testenv/scripted"
)

func TestMain(m *testing.M) { Main(m) }

// hostWithoutEngine returns a host with the given settings, whose engine's socket does not exist.
func hostWithoutEngine(t *testing.T, settings Files) *host.Host {
	environment := env.Process().
		With("PADDOCK_CONFIG_DIR", Dir(t, settings)).
		With("PADDOCK_STATE_DIR", Dir(t, nil)).
		With("DOCKER_HOST", "unix://"+filepath.Join(env.Process().Home(), "absent.sock"))
	h := host.New(environment, io.Discard)
	t.Cleanup(h.Close)
	return h
}

// backend starts a model, and returns the settings that make it the default.
func backend(t *testing.T, script scripted.Script) Files {
	server := scripted.Start(script)
	t.Cleanup(server.Close)
	return Files{".env": "DELEGATE_BASE_URL=" + server.URL + "\nDELEGATE_MODEL=small\n"}
}

// examine returns a line for each finding.
func examine(t *testing.T, settings Files) string {
	manager := session.NewManager(hostWithoutEngine(t, settings))
	defer func() { Check(t, manager.Close()) }()
	var lines strings.Builder
	report := func(f Finding) {
		if f.Err != nil {
			lines.WriteString(f.Check + " failed: " + f.Err.Error() + "\n")
			return
		}
		lines.WriteString(f.Check + " passed: " + f.Detail + "\n")
	}
	Equal(t, Examine(t.Context(), manager, Options{Dir: Dir(t, nil), Report: report}), false) // there is no engine
	return lines.String()
}

func TestExamineLeavesOutWhatNeedsAFailedCheck(t *testing.T) {
	found := examine(t, nil)
	Contains(t, found, "config passed", "log passed", "engine failed", "backend failed")
	Lacks(t, found, "\nimage ", "\nsandbox ", "\nstaging ")

	found = examine(t, Files{"config.toml": "not toml"})
	Contains(t, found, "config failed", "log passed", "engine failed")
	Lacks(t, found, "\nbackend ")
}

func TestModelMustCallAToolAndUseItsResult(t *testing.T) {
	call := scripted.Call("get_code", `{"door":"north"}`)
	Contains(t, examine(t, backend(t, scripted.Steps(call, scripted.Echo))),
		"backend passed", "can be a delegate", "set its context_tokens")
	Contains(t, examine(t, backend(t, scripted.Say("1234"))),
		"backend failed", `it answered "1234" without calling the tool`)
	Contains(t, examine(t, backend(t, scripted.Steps(call, scripted.Say("no idea")))),
		"backend failed", "did not use the result")

	refused := examine(t, backend(t, scripted.Raw(401, `{"error":{"message":"no such key"}}`)))
	Contains(t, refused, "backend failed", "no such key")
	Lacks(t, refused, "cannot be a delegate")
}

func TestGlanceGoesOnAfterAProblemAndAsksNoModel(t *testing.T) {
	settings := backend(t, func(context.Context, scripted.Request) scripted.Reply {
		t.Error("the model was asked")
		return scripted.Reply{Text: "hello"}
	})
	found := Glance(t.Context(), hostWithoutEngine(t, settings), Dir(t, nil))
	Equal(t, len(found.Problems), 1)
	Fails(t, errors.Join(found.Problems...), "no container engine answers")
	Equal(t, found.Backends, []string{"default"})
	Equal(t, found.Policy != nil, true)

	found = Glance(t.Context(), hostWithoutEngine(t, nil), "relative")
	Equal(t, len(found.Problems), 3) // the engine, the directory and the backend
	Equal(t, found.Policy, nil)
}

func TestGlanceNeedsNoDefaultAmongSeveralBackends(t *testing.T) {
	const entry = `{"base_url":"https://models.example.com/v1","model":"small"}`
	h := hostWithoutEngine(t, Files{"models.json": `{"a":` + entry + `,"b":` + entry + `}`})
	found := Glance(t.Context(), h, Dir(t, nil))
	Equal(t, found.Backends, []string{"a", "b"})
	Equal(t, len(found.Problems), 1) // the engine
}
