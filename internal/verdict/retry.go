package verdict

import (
	"cmp"
	"slices"

	"github.com/paddock/paddock/internal/verdict/results"
)

// A contrast is some tests that have gone badly on one version, and well on another.
type contrast struct {
	tests []results.Test
	// named has their files and keys.
	named     []results.Table
	bad, good *version
	// isBad says whether a test has gone badly again, and isGood whether it has gone well again.
	isBad, isGood func(results.Status) bool
}

// A retried says what came of running a contrast's tests again.
type retried struct {
	// confirmed ones differ again. Those in inBoth now go badly on both versions, and the flaky ones went well on the bad one.
	confirmed, inBoth, flaky []results.Test
}

// maxRetried is how many tests are run again alone. If one of them is confirmed, the others need not be.
const maxRetried = 10

func notPassed(status results.Status) bool  { return status != results.Passed }
func notFailing(status results.Status) bool { return !status.Fails() }

// retry runs the tests alone, if the runner can, and twice where they went badly. That can confirm a difference, and
// cannot rule one out: a test may go badly only among others. So the whole suite decides all other cases.
func (q *inquiry) retry(c contrast) (r retried, _ error) {
	if len(c.tests) == 0 {
		return r, nil
	}
	r, err := q.retryAlone(c)
	if err != nil || len(r.confirmed) > 0 || len(r.flaky) == len(c.tests) {
		return r, err
	}
	waitForGood := q.startAgain(c.good)
	bad, err := q.startAgain(c.bad)()
	if err != nil {
		return r, err
	}
	for _, test := range c.tests {
		if slices.Contains(r.flaky, test) {
			continue
		}
		if !c.isBad(bad.table.Status(test)) {
			r.flaky = append(r.flaky, test)
			continue
		}
		good, err := waitForGood()
		if err != nil {
			return r, err
		}
		if c.isGood(good.table.Status(test)) {
			r.confirmed = append(r.confirmed, test)
		} else {
			r.inBoth = append(r.inBoth, test)
		}
	}
	return r, nil
}

// retryAlone leaves out of its result the tests of which it has learned nothing, unless it has confirmed one.
func (q *inquiry) retryAlone(c contrast) (r retried, _ error) {
	tests := first(filter(c.tests, isTest), maxRetried)
	var selector results.Selector
	selector.AddFrom(tests, c.named...)
	only := selector.Selection()
	if only.All() {
		return r, nil
	}
	waitForGood := q.start(c.good, only, nil)
	first, errFirst := q.start(c.bad, only, nil)()
	good, errGood := waitForGood()
	if err := cmp.Or(errFirst, errGood); err != nil {
		return r, err
	}
	differing := filter(tests, func(test results.Test) bool {
		return c.isBad(first.table.Status(test)) && c.isGood(good.table.Status(test))
	})
	if len(differing) == 0 {
		return r, nil
	}
	second, err := q.start(c.bad, only, nil)()
	if err != nil {
		return r, err
	}
	r.flaky = filter(differing, func(test results.Test) bool { return !c.isBad(second.table.Status(test)) })
	if len(r.flaky) == len(differing) {
		return r, nil
	}
	wentWell := func(test results.Test) bool {
		return slices.Contains(tests, test) && (!c.isBad(first.table.Status(test)) || !c.isBad(second.table.Status(test)))
	}
	r.flaky = filter(c.tests, wentWell)
	r.confirmed = filter(c.tests, func(test results.Test) bool { return !wentWell(test) })
	return r, nil
}
