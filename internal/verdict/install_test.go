package verdict

import (
	"context"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/box"
	. "github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/internal/testenv/memcopy"
	"github.com/paddock/paddock/internal/wire"
	"github.com/paddock/paddock/internal/workcopy"
)

func manifest(version, options string) string {
	return "[project]\ndependencies = ['a==" + version + "']\n[tool.pytest.ini_options]\naddopts = '" + options + "'\n"
}

// installingScene has passing tests, and an install that fails unless the manifest asks for the version in the lock file.
func installingScene(lock string) *scene {
	s := newScene(Files{"pyproject.toml": manifest("1", ""), "uv.lock": lock})
	s.Files["calc.py"] = s.fix()
	s.Suite = func(ctx context.Context, files memcopy.Files, check workcopy.Check) (box.Verification, error) {
		installs := check.InstallAnyway || files["pyproject.toml"] != s.Files["pyproject.toml"] || files["uv.lock"] != lock
		if installs && !strings.Contains(files["pyproject.toml"], "a=="+files["uv.lock"]) {
			failed := box.Verification{Install: box.Install{Failed: true}, FailedOtherwise: true, Report: "stale lock", Excerpt: "stale lock"}
			failed.Code = 1
			return failed, nil
		}
		run, err := s.run(ctx, files, check)
		run.Install.Done = installs
		return run, err
	}
	return s
}

func TestChangedDependencyIsJudgedOnItsInstall(t *testing.T) {
	upgrade := Files{"pyproject.toml": manifest("2", ""), "uv.lock": "2"}
	Contains(t, line(installingScene("1").decide(t, upgrade)), "passed: with the packages installed anew")

	// The old settings of the tests are tried with the new packages.
	upgrade["pyproject.toml"] = manifest("2", "-v")
	Contains(t, line(installingScene("1").decide(t, upgrade)), "passed: ")

	stale := Files{"pyproject.toml": manifest("2", "")}
	result := installingScene("1").decide(t, stale)
	Contains(t, line(result), "failed: the changed packages cannot be installed")
	Contains(t, result.Failure, "stale lock")
	Contains(t, line(installingScene("0").decide(t, stale)), "not_run", "fails even without the change")
}

func TestTestsThatMissAPackageAreNotHeldAgainstTheChange(t *testing.T) {
	for product, want := range map[string]string{"7": "not_run:  | the policy has no command", "6\n": "passed"} {
		s := installingScene("1")
		s.Suite = func(ctx context.Context, files memcopy.Files, check workcopy.Check) (box.Verification, error) {
			run, err := s.run(ctx, files, check)
			run.Install.Obstacle = "the policy has no command to install them"
			return run, err
		}
		Contains(t, line(s.decide(t, Files{"calc.py": s.edit("calc.py", "6", product)})), want)
	}
}

func TestChangeThatTheCommandRewritesIsUntestedBesideAFix(t *testing.T) {
	for third, want := range map[string]string{"README.md": "| the command writes over gen.py", "schema.json": "passed"} {
		s := newScene(Files{"gen.py": ""})
		s.Suite = func(ctx context.Context, files memcopy.Files, check workcopy.Check) (box.Verification, error) {
			run, err := s.run(ctx, files, check)
			run.Written = []wire.Path{"gen.py"}
			run.Opened = append(run.Opened, "schema.json")
			return run, err
		}
		Contains(t, line(s.decide(t, Files{"calc.py": s.fix(), "gen.py": "x = 1\n", third: "{}"})), want)
	}
}
