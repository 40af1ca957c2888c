package service

import (
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/internal/wire"
	"github.com/paddock/paddock/policy"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestHealthCheckGetsTheTimeThatDockerGivesIt(t *testing.T) {
	check := engine.Health{Test: []string{"CMD-SHELL", "pg_isready -q"}, Interval: 10 * time.Second, StartPeriod: time.Minute}
	await := func(t *testing.T, healthyAfter time.Duration) error {
		began := time.Now()
		return AwaitHealth(t.Context(), check, func(args []string, _ time.Duration, output io.Writer) (int, error) {
			testenv.Equal(t, args, []string{"/bin/sh", "-c", "pg_isready -q"})
			if time.Since(began) >= healthyAfter {
				return 0, nil
			}
			_, err := io.WriteString(output, "no response")
			return 2, err
		})
	}
	synctest.Test(t, func(t *testing.T) {
		testenv.Check(t, await(t, 89*time.Second))
		testenv.Fails(t, await(t, 92*time.Second), "still exits with code 2: no response")
	})
}

func TestMemberReplacesWhatItsImageRuns(t *testing.T) {
	image := engine.Image{Entrypoint: []string{"entry"}, Command: []string{"serve"}}
	args := func(m Member) []string { return Definition{own: m.Over(image)}.args() }
	testenv.Equal(t, args(Member{}), []string{"entry", "serve"})
	testenv.Equal(t, args(Member{Command: []string{"migrate"}}), []string{"entry", "migrate"})
	testenv.Equal(t, args(Member{Entrypoint: []string{"other"}}), []string{"other"})

	image.Health = engine.Health{Test: []string{"CMD", "ping"}, Retries: 5, Timeout: time.Second}
	merged := Member{Health: engine.Health{Retries: 9}}.Over(image).Health
	testenv.Equal(t, merged, engine.Health{Test: []string{"CMD", "ping"}, Retries: 9, Timeout: time.Second})
}

func TestServicesAreReachedOnlyAtTheirOwnNameAndPort(t *testing.T) {
	at := func(name string, port int) Definition {
		return Definition{Name: name, Service: policy.Service{Port: port}}
	}
	g := &Group{definitions: []Definition{at("db", 5432), at("replica", 5432), at("cache", 6379)}}
	for host, want := range map[string]bool{"DB": true, "localhost": true, "127.0.0.1": true, "cache": false, "example.com": false} {
		testenv.Equal(t, g.Find(host, 5432) != nil, want)
	}
	testenv.Equal(t, g.Find("localhost", 22) == nil, true)
	// The replica's name would lead back to the database, which has the same port.
	testenv.Equal(t, g.routesOf(g.definitions[0]).Names, []wire.NameRoute{{Name: "db"}, {Name: "cache", Port: 6379}})
}
