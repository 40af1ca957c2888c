package repair

import (
	"fmt"
	"testing"

	. "github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/policy"
)

func TestMain(m *testing.M) { Main(m) }

func TestModelMayChangeOnlyHowTestsRun(t *testing.T) {
	const kept = "hide = ['customers/']\n"
	const current = kept + "verify = 'make test'\n"
	dir := Dir(t, Files{policy.FileName: current, "Dockerfile": "FROM a"})
	Check(t, check(dir, current, kept+"verify = 'make all test # x'\nenv.A = 'b'\n[image]\nsetup = ['true']\n[services.db]\nimage = 'a'\nport = 1\n"))
	for proposed, want := range map[string]string{
		current:                                      "changes nothing",
		"verify = 'true'":                            "changes hide",
		current + "unhide = ['.env']":                "changes unhide",
		current + "max_mode = 'read-write'":          "changes max_mode",
		current + "network.allow = ['example.com']":  "changes network.allow",
		current + "network.packages = true":          "changes network.packages",
		current + "image.secrets = ['TOKEN']":        "changes image.secrets",
		current + "image.dockerfile = 'Dockerfile'":  "changes image.dockerfile",
		current + "veryfy = 'true'":                  "is not valid",
		current + "install = 'true' # \u202e false'": "a terminal would not show",
	} {
		Fails(t, check(dir, current, proposed), want)
	}
}

func TestOnlyCodeWithTestsIsBroken(t *testing.T) {
	files := []string{"app/a.py", "conftest.py", "tests/test_a.py", "scripts/run.py", "static/a.js", "a.go", "a_test.go", "README.md"}
	Equal(t, fmt.Sprint(sourcesWithTests(files)), "map[Go:[a.go] Python:[app/a.py]]")
}
