package diagnose

import (
	"fmt"
	"testing"

	. "github.com/paddock/paddock/internal/testenv"
)

func TestMain(m *testing.M) { Main(m) }

func TestEachSignNamesItsRemedy(t *testing.T) {
	for line, want := range map[string]string{
		"sh: 1: psql: not found":                                                    "install -y postgresql-client",
		"bash: line 1: node: command not found":                                     `image.toolchains: "node:lts"`,
		"make: protoc: No such file or directory":                                   "protobuf-compiler",
		"Error: connect ECONNREFUSED 127.0.0.1:27017":                               "[services.mongo]",
		`connection to server at "localhost", port 5432 failed: Connection refused`: "[services.postgres]",
		"dial tcp 127.0.0.1:6379: connect: connection refused":                      "port = 6379",
		"E   KeyError: 'DATABASE_URL'":                                              `DATABASE_URL = "..."`,
		`Error: Config validation error: "MONGODB_URL" is required`:                 `MONGODB_URL = "..."`,
		"ModuleNotFoundError: No module named 'freezegun'":                          "uv pip install PACKAGE",
		"ui/serve.go:15:12: pattern build/*: no matching files found":               "is made by a build",
		`ERROR: relation "users" does not exist`:                                    "migration",
		"Error: getaddrinfo EAI_AGAIN api.example.com":                              `allow = ["api.example.com"]`,
		"Error: listen EADDRNOTAVAIL: address not available ::1:8080":               "no IPv6",
		"listen tcp [::1]:0: bind: cannot assign requested address":                 "no IPv6",
		"Could not find a valid Docker environment":                                 "has no engine",
		"browserType.launch: Executable doesn't exist at /x":                        "drive a browser",
		"ImportError: libGL.so.1: cannot open shared object file":                   "has no libGL.so.1",
		"OSError: [Errno 30] Read-only file system: '/var/log/app/x.log'":           `image.caches: "/var/log"`,
	} {
		var r Reader
		r.Add(line)
		r.Add(line)
		Equal(t, len(r.Findings()), 1)
		Contains(t, fmt.Sprint(r.Findings()), want)
	}
}

func TestOrdinaryFailuresHaveNoCause(t *testing.T) {
	var r Reader
	for _, line := range []string{
		"KeyError: 'name'", "expected 404: user not found", "name is required", "lookup table is empty",
		"app.py:3: UserWarning: SENTRY_DSN is not set", "12:00:01 WARN cache: connect ECONNREFUSED 127.0.0.1:6379",
		"npm warn sh: husky: not found", `{"level":"warn","msg":"API_KEY is missing"}`,
	} {
		r.Add(line)
	}
	Equal(t, r.Findings(), nil)
}

func TestBuildIsNotToldToAllowAHost(t *testing.T) {
	r := Reader{OfBuild: true}
	r.Add("fatal: unable to access: Could not resolve host: git.example.com")
	Contains(t, r.Findings()[0].Cause, "the build cannot reach git.example.com")
	Lacks(t, r.Findings()[0].Remedy, "allow")
}
