package eval

import "math"

const (
	// falseAlarms bounds the share of runs in which a baseline fails a backend that has not changed.
	falseAlarms = 0.05
	// forOneTask is the part of that which the test of each task alone may use.
	forOneTask = 0.01
	// rounding allows for the error of sums of fractions.
	rounding = 1e-9
)

// A pair is one task's verdicts in the baseline, and now.
type pair struct {
	task        string
	before, now tally
}

// chances returns how likely each number of passes would be now, if the task's verdicts were dealt to the two runs at random.
func (p pair) chances() []float64 {
	passes := p.before.Passed + p.now.Passed
	failures := p.before.Failed + p.now.Failed
	dealt := p.now.Judged()
	chances := make([]float64, dealt+1)
	for k := max(dealt-failures, 0); k <= min(dealt, passes); k++ {
		chances[k] = math.Exp(logChoose(passes, k) + logChoose(failures, dealt-k) - logChoose(passes+failures, dealt))
	}
	return chances
}

func logChoose(n, k int) float64 {
	logFactorial := func(n int) float64 {
		value, _ := math.Lgamma(float64(n + 1))
		return value
	}
	return logFactorial(n) - logFactorial(k) - logFactorial(n-k)
}

// atMost returns the chance of k or fewer.
func atMost(chances []float64, k int) (sum float64) {
	for _, chance := range chances[:k+1] {
		sum += chance
	}
	return min(sum, 1)
}

// A testResult says whether a fall is more than luck.
type testResult struct {
	// chance is that of so few passes over all tasks, if nothing has changed. inAll is set if that is too small.
	chance float64
	inAll  bool
	// alone lists the tasks whose own fall is too unlikely.
	alone []pair
}

// compare makes two exact permutation tests, each task against itself: of all passes, and of the worst task.
// Whatever the tasks' own rates, their false alarms add up to at most falseAlarms.
func compare(pairs []pair) (result testResult) {
	sums := []float64{1}
	passed := 0
	each := make([][]float64, len(pairs))
	for i, p := range pairs {
		each[i] = p.chances()
		// A task with one outcome in both runs says nothing.
		if p.before.Passed+p.now.Passed > 0 && p.before.Failed+p.now.Failed > 0 {
			sums = convolve(sums, each[i])
			passed += p.now.Passed
		}
	}
	limit, used := limitForOneTask(each)
	for i, p := range pairs {
		if atMost(each[i], p.now.Passed) <= limit*(1+rounding) {
			result.alone = append(result.alone, p)
		}
	}
	result.chance = atMost(sums, passed)
	result.inAll = result.chance <= falseAlarms-used+rounding
	return result
}

// convolve returns the chances of the sum of two independent counts.
func convolve(a, b []float64) []float64 {
	sums := make([]float64, len(a)+len(b)-1)
	for i, x := range a {
		for j, y := range b {
			sums[i+j] += x * y
		}
	}
	return sums
}

// limitForOneTask finds how unlikely one task's result must be, so that any is that by luck in at most forOneTask of runs.
// It also returns in how many it really is, which is often none: few repeats have no result that is so unlikely.
func limitForOneTask(each [][]float64) (limit, used float64) {
	const step = 0.8
	for limit = forOneTask; ; limit *= step {
		used = 0
		for _, chances := range each {
			tail := 0.0
			for _, chance := range chances {
				if tail+chance > limit*(1+rounding) {
					break
				}
				tail += chance
			}
			used += tail
		}
		if used <= forOneTask+rounding {
			return limit, used
		}
	}
}

// toldApart is the sign test: it reports whether one backend was better on too many of the tasks for that to be luck.
func toldApart(better, worse int) bool {
	n := better + worse
	tail := 0.0
	for k := range min(better, worse) + 1 {
		tail += math.Exp(logChoose(n, k) - float64(n)*math.Ln2)
	}
	return 2*tail <= falseAlarms+rounding
}
