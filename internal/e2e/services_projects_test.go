//go:build projects

package e2e

import (
	"strings"
	"testing"
	"time"

	. "github.com/paddock/paddock/internal/testenv"
)

// visitsProject keeps its data in PostgreSQL, and a copy in Redis. The images are those of scripts/service-images.
var visitsProject = Files{
	".paddock.toml": `verify = "python3 -m unittest 2>&1"
image.name = "paddock-test:clients"

[services.db]
image = "paddock-test:postgres"
env = { POSTGRES_PASSWORD = "test", POSTGRES_DB = "app" }
port = 5432
ready = "pg_isready"

[services.cache]
image = "paddock-test:redis"
port = 6379
command = ["--maxmemory", "10mb"]

[env]
DATABASE_URL = "postgres://postgres:test@db/app"
`,
	"visits.py": `import os, psycopg2, redis

db = psycopg2.connect(os.environ["DATABASE_URL"]).cursor()
db.connection.autocommit = True
cache = redis.Redis("localhost")

def visit(page):
    db.execute("insert into visits values (%s)", [page])
    return cache.incr(page)
`,
	"test_visits.py": `import unittest
from visits import cache, db, visit

class Visits(unittest.TestCase):
    def test_both_start_empty_and_count(self):
        db.execute("create table visits (page text)")
        self.assertEqual([visit("home") for _ in range(3)], [1, 2, 3])
        db.execute("select count(*) from visits")
        self.assertEqual(db.fetchone(), (3,))

    def test_command_reaches_the_server(self):
        self.assertEqual(cache.config_get("maxmemory"), {"maxmemory": str(10 << 20)})
`,
}

func TestToolchainServicesServeAProjectsTests(t *testing.T) {
	u := newUser(t, obedient)
	dir := Repo(t, visitsProject)
	Contains(t, u.run("exec", "--cd", dir, "true").stderr, "services", "paddock policy trust")
	u.ok("policy", "trust", "--yes", "--cd", dir)
	u.ok("image", "build", "--cd", dir)

	// The tests pass only on empty services, so verify must not get the delegate's.
	r := u.run("run", "--cd", dir, "--mode", "staged", "python3 -m unittest && echo passed-for-$((1+1)) | tee note")
	Contains(t, r.stdout, "passed-for-2")
	Contains(t, r.stderr, "run by Paddock: exit code 0", "Ran 2 tests")
	r = u.run("run", "--cd", dir, "--mode", "staged", "sed -i s/incr/decr/ visits.py")
	Contains(t, r.stderr, "run by Paddock: exit code 1", "[-1, -2, -3]")

	Contains(t, u.ok("doctor", "--boundary", "--cd", dir), "from db, reach the host over TCP", "from cache, read the project", "checks passed")
	Equal(t, len(u.leftovers()), 0)

	Put(t, dir, Files{".paddock.toml": strings.Replace(visitsProject[".paddock.toml"], `POSTGRES_PASSWORD = "test", `, "", 1)})
	u.ok("policy", "trust", "--yes", "--cd", dir)
	r = u.run("exec", "--cd", dir, "true")
	Contains(t, r.stderr, "service db did not start: it exited with code 1", "POSTGRES_PASSWORD is not set")
	Equal(t, r.code, 127)
}

func TestToolchainServicesDieWithTheirOwner(t *testing.T) {
	u := newUser(t, obedient)
	dir := Repo(t, visitsProject)
	u.ok("policy", "trust", "--yes", "--cd", dir)
	owner := u.command("exec", "--cd", dir, "--", "sh", "-c", "echo ready; sleep 600")
	output := Must(owner.StdoutPipe())(t)
	Check(t, owner.Start())
	Must(output.Read(make([]byte, 1)))(t)
	ids := u.leftovers()
	Equal(t, len(ids) >= 3, true)
	const volumesOf = `--format={{range .Mounts}}{{with .Name}}{{.}} {{end}}{{end}}`
	volumes := strings.Fields(Host(t, "", "docker", append([]string{"container", "inspect", volumesOf}, ids[:3]...)...))
	Equal(t, len(volumes), 2)

	Check(t, owner.Process.Kill())
	Fails(t, owner.Wait())
	Eventually(t, time.Minute, "the containers and their data are gone", func() bool {
		left := Host(t, "", "docker", "volume", "ls", "--quiet")
		return len(u.leftovers()) == 0 && !strings.Contains(left, volumes[0]) && !strings.Contains(left, volumes[1])
	})
}
