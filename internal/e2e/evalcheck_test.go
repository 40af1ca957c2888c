package e2e

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	. "github.com/paddock/paddock/internal/testenv"
	. "github.com/paddock/paddock/internal/testenv/scripted"
)

func TestCheckNamesEachBadTask(t *testing.T) {
	t.Parallel()
	const done = "[ -e done ]"
	leaked := harborTask("leaked", "", done, solved("touch done"))
	leaked["leaked/environment/copy"] = leaked["leaked/solution/solve.sh"]
	leaked["leaked/environment/Dockerfile"] += "COPY copy /opt/notes\n"
	inHistory := harborTask("in-history", "", done, solved("touch done"))
	inHistory["in-history/environment/copy"] = inHistory["in-history/tests/test.sh"]
	inHistory["in-history/environment/Dockerfile"] += "COPY copy .\nRUN git init --quiet && git add copy && rm copy\n"
	tasks := suite(t, leaked, inHistory,
		harborTask("sound", "", done, solved("touch done")),
		harborTask("free", "", "true", solved("touch done")),
		harborTask("wrong", "", done, solved("touch other")),
		harborTask("unsolved", "", done, nil),
		harborTask("unread", "[", done, nil))
	r := newUser(t, Echo).run("eval", "check", tasks, "--repeat", "1")
	Equal(t, r.code, 1)
	Contains(t, r.stdout, "free: doing nothing passes", "wrong: the oracle fails", "unsolved: the task has no solution",
		"unread: it cannot run", "leaked: the agent can reach solution/solve.sh (/opt/notes)",
		"in-history: the agent can reach tests/test.sh (in the history of /app/.git)", "Sound: 1 of 7 tasks")
}

func TestCheckSeesRepeatsDisagree(t *testing.T) {
	t.Parallel()
	var asked atomic.Int32
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if asked.Add(1) > 1 {
			w.WriteHeader(http.StatusNotFound)
		}
	}))
	defer site.Close()
	tasks := suite(t, harborTask("flaky", "", "curl -sf --noproxy '' "+site.URL, solved("true")))
	r := newUser(t, Echo).run("eval", "check", tasks, "--allow-host", site.Listener.Addr().String())
	Equal(t, r.code, 1)
	Contains(t, r.stdout, "flaky: repeats disagree: the oracle passed 1 of 2 times")
}

func TestCheckFindsAHiddenFileInTheTree(t *testing.T) {
	t.Parallel()
	dir := Repo(t, Files{"value": "broken\n", "tests/check.sh": "", "backup/check": theFix["tests/check.sh"]})
	commitFiles(t, dir, "The fix", theFix)
	r := newUser(t, Echo).run("eval", "check", dir, "--repeat", "1")
	Equal(t, r.code, 1)
	Contains(t, r.stdout, "fix: the agent can reach tests/check.sh (backup/check)")
}
