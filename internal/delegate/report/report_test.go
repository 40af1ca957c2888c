package report

import (
	"errors"
	"testing"

	. "github.com/paddock/paddock/internal/testenv"
)

func TestMain(m *testing.M) { Main(m) }

// Callers tell how work ended by errors.Is, and users by the name of the setting in the text.
func TestEachEndingMatchesOnlyItsOwnReason(t *testing.T) {
	cause := errors.New("at /n: want a number")
	endings := map[error]error{ErrMaxIterations: OutOfTurns(7), ErrMaxCost: OutOfMoney(0.5), ErrOutputSchema: Misfit(cause)}
	for reason, err := range endings {
		for other := range endings {
			Equal(t, errors.Is(err, other), errors.Is(reason, other))
		}
		Equal(t, errors.Is(err, ErrEndpoint), false)
	}
	Fails(t, endings[ErrMaxIterations], "max_iterations (7)", "raise it")
	Fails(t, endings[ErrMaxCost], "max_cost_usd ($0.5)", "raise it")
	Equal(t, errors.Is(endings[ErrOutputSchema], cause), true)
}
