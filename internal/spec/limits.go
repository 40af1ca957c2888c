package spec

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/paddock/paddock/policy"
)

// Limits bounds a delegation. A zero is no value.
type Limits struct {
	// MaxIterations holds for each try with its repairs, and the others for all tries together.
	MaxIterations int
	// Timeout does not count time in the queue, building an image or waiting for an answer.
	Timeout    time.Duration
	MaxCostUSD float64
}

// capped refuses what the caller asked for above a policy's cap, and lowers a default to it.
func capped[N ~int | ~int64 | ~float64](key string, asked, fallback, most N) (N, error) {
	switch {
	case asked < 0 || math.IsNaN(float64(asked)):
		return 0, fmt.Errorf("%s must not be negative", key)
	case most > 0 && asked > most:
		return 0, fmt.Errorf("%v is above the policy's limits.%s, %v; ask for less, or raise that", asked, key, most)
	case asked > 0:
		return asked, nil
	case most > 0 && (fallback == 0 || fallback > most):
		return most, nil
	}
	return fallback, nil
}

// Within returns the limits in force: these, else the defaults, and none above the policy's.
func (l Limits) Within(defaults Limits, caps policy.Limits) (Limits, error) {
	iterations, errIterations := capped("max_iterations", l.MaxIterations, defaults.MaxIterations, caps.MaxIterations)
	timeout, errTimeout := capped("timeout", l.Timeout, defaults.Timeout, caps.Timeout)
	cost, errCost := capped("max_cost_usd", l.MaxCostUSD, defaults.MaxCostUSD, caps.MaxCostUSD)
	limits := Limits{MaxIterations: iterations, Timeout: timeout, MaxCostUSD: cost}
	return limits, errors.Join(errIterations, errTimeout, errCost)
}
