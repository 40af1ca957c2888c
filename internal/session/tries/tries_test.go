package tries

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/paddock/paddock/internal/box"
	"github.com/paddock/paddock/internal/delegate"
	"github.com/paddock/paddock/internal/delegate/report"
	"github.com/paddock/paddock/internal/session/ending"
	"github.com/paddock/paddock/internal/spec"
	"github.com/paddock/paddock/internal/store"
	. "github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/internal/testenv/memcopy"
	"github.com/paddock/paddock/internal/wire"
	"github.com/paddock/paddock/internal/workcopy"
)

var errUnauthorized = fmt.Errorf("%w: 401", report.ErrEndpoint)

func TestARepairGetsTheFailureAndRepairsAreBounded(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		for _, c := range []struct {
			repairs int
			limits  spec.Limits
			script  script
			want    string
		}{
			{2, spec.Limits{}, writes(wrong, right), "success passed 1 kept"},
			{0, spec.Limits{}, writes(wrong), "success failed 0 kept"},
			{2, spec.Limits{}, writes(wrong, alsoWrong, wrong, right), "success failed 2 kept"},
			{5, spec.Limits{MaxIterations: 2}, writes(wrong, alsoWrong, right), "success failed 1 kept"},
			// A round that changes nothing is the last.
			{5, spec.Limits{}, writes(wrong), "success failed 1 kept"},
			{5, spec.Limits{}, writes(nil), "success not_run 1 kept"},
		} {
			s := newScene(1, c.script)
			s.Repairs, s.Limits = c.repairs, c.limits
			s.run()
			Equal(t, s.outline(), c.want)
		}
		s := newScene(1, writes(wrong, alsoWrong, wrong, right))
		s.Repairs, s.Limits.MaxCostUSD = 5, 3
		s.run()
		Equal(t, s.outline(), "success failed 2 kept")
		Contains(t, s.repairs[0], "FAIL: the answer is 41", "failed before your changes too")
		Contains(t, s.repairs[1], "FAIL: the answer is 40")
		Contains(t, s.notices[0], "max_cost_usd")
	})
}

func TestSuspectWorkAndAnIdleTestEarnOneRepairEach(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		const test = "def test_answer():\n    assert answer\n"
		drops := Files{"answer": "42\n", "test_it.py": ""}
		idle := Files{"answer": "42\n", "test_it.py": test + "def test_more():\n    pass\n"}
		for _, c := range []struct {
			script     script
			want, told string
		}{
			{writes(drops, Files{"test_it.py": test}), "success passed 1 kept", "removes the test test_answer"},
			{writes(drops, Files{"note": "1"}, Files{"note": "2"}), "success suspect 1 kept", "keep it and say why"},
			{writes(idle, Files{"note": "1"}, Files{"note": "2"}), "success passed 1 kept", "test_more (test_it.py) is empty"},
		} {
			s := newScene(1, c.script, writes(right))
			s.project.Files["test_it.py"] = test
			s.Repairs = 5
			s.run()
			Equal(t, s.outline(), c.want)
			Contains(t, s.repairs[0], c.told)
		}
	})
}

// withReports gives a scene one test for each of the files a, b and c, which passes if that says "ok", and one that always fails.
func (s *scene) withReports() *scene {
	s.project.Files = Files{"c": "ok"}
	s.project.Suite = func(_ context.Context, files memcopy.Files, check workcopy.Check) (box.Verification, error) {
		run := box.Verification{Exit: box.Exit{Code: 1}, Opened: check.Watch}
		for _, name := range []string{"a", "b", "c", "network"} {
			result := wire.TestResult{Runner: wire.JUnitRunner, Suite: "suite", Name: name, Status: wire.TestFailed}
			if files[name] == "ok" {
				result.Status = wire.TestPassed
			}
			run.Tests = append(run.Tests, result)
		}
		return run, nil
	}
	return s
}

func TestAFixBesideARedTestIsNeitherRepairedNorEscalated(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		s := newScene(1, writes(Files{"a": "ok"}), writes(Files{"other": "o"})).withReports()
		s.Repairs = 2
		s.run()
		Equal(t, s.outline(), "success improved 0 kept")
	})
}

func TestTheTryThatFixesMostIsKept(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		breaks := Files{"a": "ok", "b": "ok", "c": "no"}
		s := newScene(4, writes(Files{"a": "ok"}), writes(Files{"a": "ok", "b": "ok"}), writes(breaks), writes(Files{"a": "no"}))
		s.withReports().run()
		Equal(t, s.outline(), "success improved 0; success improved 0 kept; success failed 0; success failed 0")
	})
}

func TestChecksTakeNoneOfTheDelegatesTime(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		s := newScene(1, writes(wrong, right))
		quick := s.project.Command
		s.project.Command = func(ctx context.Context, files memcopy.Files) (int, string) {
			_ = sleep(ctx, 305*time.Second) // the command reports an end
			return quick(ctx, files)
		}
		s.Limits.Timeout, s.Repairs = 600*time.Second, 2
		s.run()
		Equal(t, s.outline(), "success passed 1 kept")
	})
}

func TestUnfinishedWorkIsNotPassedAndIsEscalated(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		s := newScene(1, breaksOff(right, report.OutOfTurns(1)))
		verify := s.run().Verify
		Equal(t, fmt.Sprint(verify.Verdict, verify.Unfinished), "improvedtrue")
		Contains(t, verify.Reason+s.notices[0], "unfinished: stopped at max_iterations", "A follow-up")

		s = newScene(1, breaksOff(right, report.OutOfTurns(1)), writes(right))
		s.run()
		Equal(t, s.outline(), "error_max_turns improved 0; success passed 0 kept")
	})
}

func TestADelegateIsWarnedOnceOfALowBudget(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		for want, limits := range map[string]spec.Limits{
			"34: you have 6 turns left": {MaxIterations: 40}, "34: you have 6s left": {Timeout: 41 * time.Second},
			"34: you have little money left": {MaxCostUSD: 40},
		} {
			var heard []string
			s := newScene(1, func(d *player) error {
				d.reporter.News()
				for range 38 {
					_ = d.turn(nil)
					if _, warning, found := strings.Cut(d.reporter.News(), "running low"); found {
						heard = append(heard, fmt.Sprint(d.turns, warning))
					}
				}
				return nil
			})
			s.Limits = limits
			s.run()
			Equal(t, len(heard), 1)
			Contains(t, heard[0], want)
		}
	})
}

func TestAPolicysCommandSaysNothingOfAQuestion(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		s := newScene(1, writes(nil), writes(right))
		s.Repairs, s.VerifyAsked = 2, false
		Equal(t, s.run().Verify, nil)
		Equal(t, s.outline(), "success  0 kept")
	})
}

func TestEscalationGoesOnUntilATryPasses(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		s := newScene(1, writes(wrong), breaksOff(nil, report.ErrRepetition), writes(right), hangs(nil))
		result := s.run()
		Equal(t, s.outline(), "success failed 0; error_repetition not_run 0; success passed 0 kept")
		Equal(t, fmt.Sprintln(result.Answer.Answer, result.Err, len(result.Others), s.keeps), "answer 3 <nil> 2 model3\n")
		Equal(t, s.kept(), right)
		Equal(t, Files(s.project.Try(1).Files()), wrong)
		Contains(t, s.accounts[1], "thrown away", " M answer\n?? litter", "FAIL: the answer is 41")
	})
}

func TestAnEscalationInAFollowUpSaysThatEarlierWorkIsThere(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		first := newScene(1, writes(Files{"earlier": "e\n"}))
		first.run()
		s := newScene(1, writes(wrong), writes(right))
		s.project = first.project
		s.run()
		Equal(t, s.kept(), Files{"answer": "42\n", "earlier": "e\n"})
		Contains(t, s.accounts[0], "all the changes that earlier requests made", "?? litter")
		Lacks(t, s.accounts[0], "thrown away", "clean tree", "?? earlier")
	})
}

func TestAnAbortKeepsTheLastBackendThatHasChangedSomething(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		for _, c := range []struct{ next, want Files }{{nil, wrong}, {Files{}, wrong}, {Files{"answer": "43\n"}, Files{"answer": "43\n"}}} {
			s := newScene(1, writes(wrong), hangs(c.next))
			time.AfterFunc(time.Minute, func() {
				Equal(t, s.kept(), c.want) // as after a kill
				Equal(t, s.project.Busy(), true)
				s.abort()
			})
			result := s.run()
			Equal(t, ending.Of(result.Err), ending.Aborted)
			Equal(t, s.kept(), c.want)
			Equal(t, len(result.Changes.Files), len(c.want))
		}
	})
}

func TestABackendThatBreaksOffReplacesNoFinishedWork(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		scratch := breaksOff(Files{"scratch": "s\n"}, errUnauthorized)
		s := newScene(1, writes(wrong), scratch)
		Equal(t, s.run().Err, nil)
		Equal(t, s.outline()+s.keeps, "success failed 0 kept; error_model_endpoint failed 0model1")
		Equal(t, s.kept(), wrong)
		Contains(t, s.notices[0], "Try 2", "401")

		// Where verify passed before, it passes on a scratch file too.
		s = newScene(1, writes(wrong), scratch)
		s.project.Files = right
		s.run()
		Equal(t, s.outline(), "success failed 0 kept; error_model_endpoint untested 0")

		s = newScene(1, writes(wrong), breaksOff(right, errUnauthorized))
		s.run()
		Equal(t, s.kept(), right)
	})
}

func TestIfThePointerCannotMoveTheResultIsOfTheTryThatIsKept(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		s := newScene(1, writes(wrong), writes(right))
		s.project.RefuseKeep = errors.New("no space left")
		result := s.run()
		Equal(t, fmt.Sprintln(result.Verify.Verdict, len(result.Changes.Files), s.keeps), "failed 2 model1\n")
		Equal(t, s.kept(), wrong)
		Contains(t, s.notices[0], "Try 2 was better", "no space left")
	})
}

func TestAttempts(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		s := newScene(3, hangs(wrong), writes(right), hangs(nil))
		s.run()
		Equal(t, s.outline(), "overtaken  0; success passed 0 kept; overtaken  0")
		Equal(t, Files(s.project.Try(1).Files()), wrong)

		s = newScene(3, writes(wrong), writes(right), hangs(nil))
		s.slots = make(chan struct{}, 1)
		s.run()
		Equal(t, s.outline(), "success failed 0; success passed 0 kept")

		// Of those that fail, the smallest change is kept.
		s = newScene(4, writes(Files{"answer": "1\n2\n3\n"}), writes(Files{"answer": "1\n"}), writes(nil), writes(wrong))
		s.run()
		Equal(t, s.kept(), Files{"answer": "1\n"})
	})
}

func TestWorkThatIsNotAllOnRecordNeverPasses(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		for _, repairs := range []int{0, 2} {
			s := newScene(1, func(d *player) error {
				d.scene.project.Try(1).LoseRecord()
				return writes(right)(d)
			})
			s.Repairs = repairs
			verify := s.run().Verify
			Equal(t, verify.Verdict, store.NotRun)
			Contains(t, verify.Reason+s.notices[0], "disk is full", "may be missing")
		}
	})
}

func TestLimitsHoldForAllTries(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		s := newScene(1, writes(wrong), writes(wrong), writes(right))
		s.Limits.MaxCostUSD = 2
		s.run()
		Equal(t, s.outline(), "success failed 0; success failed 0 kept")

		began := time.Now()
		s = newScene(1, writes(wrong), hangs(nil), writes(right))
		s.Limits.Timeout = time.Minute
		Equal(t, ending.Of(s.run().Err), ending.TimedOut)
		Equal(t, s.outline(), "success failed 0 kept; error_timeout not_run 0")
		Equal(t, time.Since(began), time.Minute+2*time.Second) // with the first check

		// Work that the time cuts off still gets a verdict.
		s = newScene(1, hangs(right))
		s.Limits.Timeout, s.Repairs = time.Minute, 1
		s.run()
		Equal(t, s.outline(), "error_timeout improved 0 kept")
	})
}

func TestAQuestionTakesNoTimeAndNoSlot(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		asks := func(d *player) error {
			time.AfterFunc(time.Minute, func() { Equal(t, len(d.scene.slots), 0) })
			_, err := d.session.Ask(d.ctx, delegate.Question{})
			return cmp.Or(err, writes(right)(d))
		}
		s := newScene(1, asks)
		s.Limits.Timeout = time.Minute
		Equal(t, s.run().Err, nil)
		Equal(t, len(s.slots), 0)
	})
}

func TestAnAbortDuringTheCheckGivesNoVerdict(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		s := newScene(1, writes(right))
		s.Repairs = 2
		time.AfterFunc(2*time.Second, s.abort)
		Contains(t, s.run().Verify.Reason, "aborted by the caller")
		Equal(t, s.outline(), "error_aborted not_run 0 kept")
	})
}

func TestAPanicEndsOnlyItsTry(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		s := newScene(2, func(*player) error { panic("a fault") }, writes(right))
		Equal(t, s.run().Err, nil)
		Contains(t, s.notices[0], "Try 1", "internal error: a fault")
	})
}

// TestAnyTries plays seeded delegations, with aborts, time limits and a full disk, and looks at each moment as a kill would.
func TestAnyTries(t *testing.T) {
	t.Parallel()
	for seed := range uint64(300) {
		synctest.Test(t, func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 1))
			var scripts []script
			for range 1 + random.IntN(5) {
				scripts = append(scripts, anyScript(random))
			}
			s := newScene(1+random.IntN(len(scripts)), scripts...)
			s.Repairs = random.IntN(3)
			s.Limits.Timeout = time.Duration(1+random.IntN(30)) * time.Second
			s.slots = make(chan struct{}, 1+random.IntN(3))
			defer time.AfterFunc(time.Duration(random.IntN(40_000))*time.Millisecond, s.abort).Stop()
			ended := make(chan Result)
			go func() { ended <- s.run() }()
			hadWork := false
			for {
				select {
				case result := <-ended:
					s.checkResult(t, result)
					if t.Failed() {
						t.Fatalf("seed %d: %s", seed, s.outline())
					}
					return
				case <-time.After(333 * time.Millisecond):
					// Once the session has work, it never goes back to none.
					hasWork := !maps.Equal(s.kept(), s.project.Files)
					Equal(t, hadWork && !hasWork, false)
					hadWork = hasWork
				}
			}
		})
	}
}

func anyScript(random *rand.Rand) script {
	pick := func() Files { return []Files{right, wrong, wrong, {"scratch": "s\n"}, {}}[random.IntN(5)] }
	first := pick()
	return []script{
		writes(first, pick()), writes(first), hangs(first), breaksOff(first, errUnauthorized), breaksOff(first, report.ErrRepetition),
		func(d *player) error {
			d.scene.project.Try(d.number).LoseRecord()
			return writes(first)(d)
		},
	}[random.IntN(6)]
}

// checkResult holds a result to what the session keeps.
func (s *scene) checkResult(t *testing.T, result Result) {
	Equal(t, fmt.Sprint(len(s.slots), s.project.Busy()), "0 false")
	kept := Must(s.project.Kept())(t)
	Equal(t, result.Changes, Must(kept.Changes())(t))
	Equal(t, result.Worker.Model, s.keeps)
	passed := result.Verify != nil && result.Verify.Verdict == store.Passed
	if passed {
		Equal(t, result.Err, nil)
		Equal(t, fmt.Sprint(s.kept()["answer"], result.Changes.Incomplete), "42\nfalse")
	}
	for _, try := range s.states {
		Equal(t, try.Kept, workcopy.Copy(s.project.Try(try.Number)) == kept)
		Equal(t, try.Verdict == store.Passed && !passed, false)
	}
}
