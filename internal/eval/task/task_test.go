package task

import (
	"errors"
	"fmt"
	"io"
	"testing"

	"github.com/paddock/paddock/internal/host"
	"github.com/paddock/paddock/internal/host/env"
	. "github.com/paddock/paddock/internal/testenv"
)

func TestMain(m *testing.M) { Main(m) }

func TestTaskGetsOnlyTheVariablesThatTheUserNamed(t *testing.T) {
	h := host.New(env.Process().With("GRANTED", "yes").With("PRIVATE", "invented"), io.Discard)
	defer h.Close()
	setup := Must(NewSetup(h, Grants{Env: []string{"GRANTED"}}, nil))(t)
	filled := Must(setup.Variables(map[string]string{"A": "${GRANTED}", "B": "${PRIVATE:-none}", "C": "$PRIVATE"}))(t)
	Equal(t, filled, map[string]string{"A": "yes", "B": "none", "C": "$PRIVATE"})
	_, err := setup.Variables(map[string]string{"A": "${PRIVATE}"})
	Fails(t, err, "pass --env PRIVATE")
}

func TestPublicHostsAreNoAddressesAndNotLocalhost(t *testing.T) {
	public := Grants{AllowPublic: true}
	for name, want := range map[string]bool{"example.com": true, "LocalHost.": false, "127.0.0.1": false, "::1": false} {
		Equal(t, public.Permits(name, 443), want)
	}
	Equal(t, Grants{}.Permits("example.com", 443), false)
	Equal(t, Grants{AllowHosts: []string{"localhost:8080"}}.Permits("localhost", 8080), true)
}

func TestRewardIsTheMainOneOrTheLeast(t *testing.T) {
	Equal(t, RewardOf(map[string]float64{MainReward: 1, "style": 0}), 1)
	Equal(t, RewardOf(map[string]float64{"tests": 1, "style": 0.5}), 0.5)
	Equal(t, RewardOf(nil), 0)
	Equal(t, (&Findings{Reward: 1, Failure: "it changed the tests"}).Passed(), false)
}

func TestNoticesAreBoundedAndFlagsAreNot(t *testing.T) {
	var f Findings
	for i := range 20 {
		f.Notice(fmt.Sprint(i / 2))
	}
	f.Flag("timed out")
	f.Flag("timed out")
	Equal(t, f.Flags(), []string{"0", "1", "2", "3", "4", "timed out"})
}

func TestPipeReturnsTheErrorOfEitherEnd(t *testing.T) {
	broken := errors.New("broken")
	write := func(w io.Writer) error {
		_, err := io.WriteString(w, "never read")
		return err
	}
	Equal(t, Pipe(write, func(io.Reader) error { return broken }), broken)
	Equal(t, Pipe(func(io.Writer) error { return broken }, func(io.Reader) error { return nil }), broken)
	Check(t, Pipe(write, func(io.Reader) error { return nil }))
}
