package ending

import (
	"errors"
	"fmt"
	"testing"

	"github.com/paddock/paddock/internal/box"
	"github.com/paddock/paddock/internal/delegate/report"
	. "github.com/paddock/paddock/internal/testenv"
)

func TestAnErrorWithSeveralCausesEndsByTheOneToActOn(t *testing.T) {
	Equal(t, Of(nil), Success)
	Equal(t, Of(errors.New("anything")), Failure)
	Equal(t, Of(fmt.Errorf("%w, because %w", ErrTimedOut, report.ErrEndpoint)), TimedOut)
	Equal(t, Of(errors.Join(box.ErrUnavailable, ErrAborted)), Aborted)
}
