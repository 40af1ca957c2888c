package repotask

import (
	"testing"

	"github.com/paddock/paddock/internal/eval/task"
	"github.com/paddock/paddock/internal/host"
	"github.com/paddock/paddock/internal/host/env"
	"github.com/paddock/paddock/internal/project/scaffold"
	. "github.com/paddock/paddock/internal/testenv"
)

func TestMain(m *testing.M) { Main(m) }

func TestOldStepsGetTheSourcesOnlyIfThePolicyGivesThem(t *testing.T) {
	today := Dir(t, Files{"go.mod": "module example.com/m\n", "m_test.go": "package m\n"})
	then := Dir(t, Files{"pom.xml": "<project></project>", "src/test/java/ATest.java": "class ATest {}"})
	r := &Repository{setup: &task.Setup{Host: &host.Host{Env: env.Process()}}}
	r.project.Dir = today
	r.project.Policy.Image.Dir = today
	r.project.Policy.Image.Setup = Must(scaffold.StepsFor(env.Process(), today))(t).Setup
	for _, allowed := range []bool{false, true} {
		r.project.Policy.Image.Sources = allowed
		rules, found := r.asOf(then)
		Equal(t, found, allowed)
		Equal(t, rules.Image.Sources, allowed)
	}
}
