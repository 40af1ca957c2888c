package spec

import (
	"strings"
	"testing"
	"time"

	. "github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/policy"
)

func TestCredentialsStayWithTheirURL(t *testing.T) {
	earlier := Address{URL: "http://a.example", Token: "invented", Headers: map[string]string{"X-Key": "invented"}}
	Equal(t, Address{}.Over(earlier), earlier)
	Equal(t, Address{URL: "http://b.example"}.Over(earlier), Address{URL: "http://b.example"})
}

func TestAFollowUpInheritsWhatItLeavesOut(t *testing.T) {
	earlier := Settings{
		Label: "l", Dir: "/d", Mode: "staged", Agent: "builtin", Backend: "b", Model: "m", Instructions: "i",
		Verify: "v", Repairs: new(1), Escalate: []string{"e"}, Tools: []string{"grep"}, Extensions: true,
	}
	var same Settings
	same.Inherit(earlier)
	Equal(t, same, earlier)

	other := Settings{Backend: "other", Verify: "w", Repairs: new(0), Escalate: []string{}, Tools: []string{"run_bash"}}
	other.Inherit(earlier)
	want := earlier
	want.Backend, want.Model, want.Verify, want.Repairs, want.Escalate = "other", "", "w", new(0), []string{}
	Equal(t, other, want)
}

func TestCheckNamesTheFault(t *testing.T) {
	Check(t, Spec{Prompt: "x"}.Check())
	for want, s := range map[string]Spec{
		"is empty":      {Prompt: " \n"},
		"2 MiB":         {Prompt: strings.Repeat("x", MaxPrompt+1)},
		"200 bytes":     {Prompt: "x", Role: strings.Repeat("x", maxLabel+1)},
		"from 0 to 20":  {Prompt: "x", Settings: Settings{Repairs: new(-1)}},
		"from 1 to 16":  {Prompt: "x", Attempts: 17},
		"up to 8 backe": {Prompt: "x", Settings: Settings{Escalate: make([]string, 9)}},
	} {
		Fails(t, s.Check(), want)
	}
}

func TestAPolicyLowersADefaultAndRefusesARequest(t *testing.T) {
	defaults := Limits{MaxIterations: 100, Timeout: time.Hour}
	caps := policy.Limits{MaxIterations: 10, MaxCostUSD: 2}
	Equal(t, Must(Limits{Timeout: time.Minute}.Within(defaults, caps))(t), Limits{MaxIterations: 10, Timeout: time.Minute, MaxCostUSD: 2})
	_, err := Limits{MaxIterations: 11, Timeout: -1}.Within(defaults, caps)
	Fails(t, err, "limits.max_iterations", "timeout must not be negative")
}
