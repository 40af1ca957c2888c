package repotask

import (
	"testing"

	"github.com/paddock/paddock/internal/config"
	"github.com/paddock/paddock/internal/eval/task"
	"github.com/paddock/paddock/internal/host"
	"github.com/paddock/paddock/internal/host/env"
	"github.com/paddock/paddock/internal/project/scaffold"
	. "github.com/paddock/paddock/internal/testenv"
)

func TestMain(m *testing.M) { Main(m) }

// setUpByInit returns a repository whose policy has init's steps, for a user with those settings.
func setUpByInit(t *testing.T, dir, settings string) *Repository {
	e := env.Process().With("PADDOCK_CONFIG_DIR", Dir(t, Files{"config.toml": settings}))
	r := &Repository{setup: &task.Setup{Host: &host.Host{Env: e}, Settings: Must(config.Load(e))(t)}}
	r.project.Dir = dir
	r.project.Policy.Image.Dir = dir
	r.project.Policy.Image.Setup = Must(scaffold.StepsFor(e, dir))(t).Setup
	return r
}

func TestOldStepsGetNoLoginOfTheUsers(t *testing.T) {
	today := Dir(t, Files{"go.mod": "module example.com/m\n", "m_test.go": "package m\n"})
	then := Dir(t, Files{"pom.xml": "<project></project>", "src/test/java/ATest.java": "class ATest {}"})
	for settings, mayRun := range map[string]bool{"": true, "[build.env]\nNPM_TOKEN = 'invented-token'\n": false} {
		r := setUpByInit(t, today, settings)
		r.project.Policy.Image.Sources = true
		r.project.Policy.Image.Secrets = []string{"PKG_TOKEN"}
		rules, found := r.asOf(then)
		Equal(t, found, mayRun)
		Equal(t, rules.Image.Secrets, nil)
	}
}

func TestOldStepsGetTheSourcesOnlyIfThePolicyGivesThem(t *testing.T) {
	today := Dir(t, Files{"go.mod": "module example.com/m\n", "m_test.go": "package m\n"})
	then := Dir(t, Files{"pom.xml": "<project></project>", "src/test/java/ATest.java": "class ATest {}"})
	r := setUpByInit(t, today, "")
	for _, allowed := range []bool{false, true} {
		r.project.Policy.Image.Sources = allowed
		rules, found := r.asOf(then)
		Equal(t, found, allowed)
		Equal(t, rules.Image.Sources, allowed)
	}
}
