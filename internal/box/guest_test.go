package box

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	. "github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/policy"
)

const patience = 30 * time.Second

func small(l *policy.Limits) { l.Memory, l.Pids = 128<<20, 96 }

func (b *testBox) running(pattern string) bool {
	return !strings.Contains(b.sh("pgrep -fx '"+pattern+"'"), "exit code 1")
}

func TestEndingsAreToldApart(t *testing.T) {
	t.Parallel()
	b := open(t, Dir(t, nil), withLimits(small))
	Equal(t, b.sh("echo out; echo err >&2"), "out\nerr\n")
	Equal(t, b.sh("echo no; exit 3"), "no\n[exit code 3]")
	Equal(t, b.sh("kill -SEGV $$"), "[killed by signal SIGSEGV]")
	Equal(t, b.sh("kill -KILL $$"), "[killed by signal SIGKILL]")
	if enforcesLimits() {
		Contains(t, b.sh("python3 -c 'b\"x\" * 2**30'"), "out of memory", "128MiB")
	}
	Equal(t, b.sh("exit 137"), "[exit code 137]")
	report, code, err := b.Shell(t.Context(), "echo partial; sleep 60", 500*time.Millisecond)
	Check(t, err)
	Equal(t, code, 137)
	Contains(t, report, "partial\n[timed out after 500ms")
}

func TestTimeoutAndCancelEndTheWholeTree(t *testing.T) {
	t.Parallel()
	b := open(t, Dir(t, nil))
	b.ok("sleep 7000 &")
	const escapes = `sleep 7001 & setsid sleep 7001 & (env -i setsid sleep 7001 &); nohup sleep 7001 & (set -m; sleep 7001 &)
		(trap '' TERM HUP; exec sleep 7001) & touch /tmp/started; wait`
	_, _, err := b.Shell(t.Context(), escapes, time.Second)
	Check(t, err)
	Eventually(t, patience, "the tree is gone", func() bool { return !b.running("sleep 7001") })

	b.ok("rm /tmp/started")
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() { _, _, err := b.Shell(ctx, escapes, 0); ended <- err }()
	Eventually(t, patience, "the tree runs", func() bool { return b.sh("ls /tmp/started") == "/tmp/started\n" })
	cancel()
	Equal(t, errors.Is(<-ended, context.Canceled), true)
	Eventually(t, patience, "the tree is gone", func() bool { return !b.running("sleep 7001") })
	Equal(t, b.running("sleep 7000"), true)
}

func TestGuestSurvives(t *testing.T) {
	needsLimits(t)
	t.Parallel()
	b := open(t, Dir(t, nil), withLimits(small))
	b.ok("touch /tmp/same-container")
	scripts := []string{
		"for s in $(seq 1 31); do kill -$s 1; done",
		"kill 0", "kill -KILL -1",
		"echo junk > /proc/1/fd/1; head -c 1 /proc/1/fd/0",
		"while :; do sleep 100 & done",
		"f() { f | f & }; f; sleep 100",
		"for i in $(seq 40); do python3 -c 'import time; x = b\"x\" * 2**23; time.sleep(100)' & done; wait",
		"cat /dev/zero > /tmp/full; cat /dev/zero > ~/full; cat /dev/zero > /dev/shm/full; rm /tmp/full ~/full /dev/shm/full",
	}
	// Podman and Kubernetes cannot limit the number of files. There they use up the memory, and the container is restarted.
	if !onPodman() && testCluster() == nil {
		scripts = append(scripts, "mkdir /tmp/many; cd /tmp/many; i=0; while : > $((i++)); do :; done; rm -r /tmp/many")
	}
	for _, script := range scripts {
		if _, _, err := b.Shell(t.Context(), Guard+script, 2*time.Second); err != nil {
			t.Errorf("%s: %v", script, err)
		}
		Eventually(t, patience, "a command runs after "+script, func() bool {
			report, _, _ := b.Shell(t.Context(), "rm -rf /tmp/many /tmp/full ~/full /dev/shm/full; ls /tmp/same-container", 0)
			return report == "/tmp/same-container\n"
		})
	}
	Equal(t, b.told(), "")
}

func TestCommandsRunAgainAfterAFloodOfFiles(t *testing.T) {
	needsLimits(t)
	t.Parallel()
	b := open(t, Dir(t, nil), withLimits(func(l *policy.Limits) { l.Memory = 64 << 20 }))
	// Whether this call fails, or the container is lost with it, depends on the engine.
	_, _, _ = b.Shell(t.Context(), Guard+"mkdir /tmp/many; cd /tmp/many; i=0; while : > $((i++)); do :; done", patience)
	Eventually(t, patience, "a command runs", func() bool {
		report, _, _ := b.Shell(t.Context(), "rm -rf /tmp/many; echo back", 0)
		return report == "back\n"
	})
}

func TestProcessLimitIsLifted(t *testing.T) {
	needsLimits(t)
	t.Parallel()
	b := open(t, Dir(t, Files{"f": "text"}), withLimits(small))
	Must(b.Background(t.Context(), Guard+`exec python3 -c '
import os, time
while True:
    try:
        if os.fork() == 0: time.sleep(1000)
    except OSError: open("/tmp/full", "w").write("yes"); time.sleep(0.001)'`, 0))(t)
	Eventually(t, patience, "the limit is reached", func() bool { _, err := b.ReadFile(t.Context(), "/tmp/full", 0, 0); return err == nil })
	Equal(t, Must(b.Grep(t.Context(), "text", "", ""))(t), "f:1:text\n")
	_, _, err := b.Shell(t.Context(), "true", 0)
	Fails(t, err, "process limit")
	Eventually(t, patience, "commands run", func() bool { report, _, _ := b.Shell(t.Context(), "echo back", 0); return report == "back\n" })
}

func TestDeadGuestIsRestarted(t *testing.T) {
	t.Parallel()
	b := open(t, Dir(t, nil))
	b.ok("touch /tmp/old")
	// A fault that looks like the kernel's is the one signal that Go cannot shrug off.
	_, _, err := b.Shell(t.Context(), Guard+"/bin/kill --queue 1 -SEGV 1; sleep 20", 0)
	Fails(t, err, "died during this call", "restarted", "/tmp")
	Equal(t, errors.Is(err, ErrUnavailable), false)
	b.ok("test ! -e /tmp/old")
	Contains(t, b.told(), "restarted")
}

func TestNoExitStatusIsLost(t *testing.T) {
	t.Parallel()
	b := open(t, Dir(t, nil))
	var all sync.WaitGroup
	for worker := range 10 {
		all.Go(func() {
			for i := range 30 {
				_, code, err := b.Shell(t.Context(), fmt.Sprintf("(true &); exit %d", worker+i), 0)
				if err != nil || code != worker+i {
					t.Errorf("got %d, %v; want %d", code, err, worker+i)
				}
			}
		})
	}
	all.Wait()
	Eventually(t, patience, "no zombie is left", func() bool { return !strings.Contains(b.ok("ps -eo stat"), "Z") })
}

func TestLongOutput(t *testing.T) {
	t.Parallel()
	b := open(t, Dir(t, nil))
	report := b.ok("seq 100000")
	Contains(t, report, "1\n2\n3\n", "99999\n100000\n")
	parts := regexp.MustCompile(`(?s)^(.*\n1859\n)\n\[(\d+) bytes dropped here[^\n]*\n(\n986\d\d\n.*|986\d\d\n.*)$`).FindStringSubmatch(report)
	Equal(t, parts[2], fmt.Sprint(588895-len(parts[1])-len(parts[3])))
	log := regexp.MustCompile(`full output is in (\S+)\]`).FindStringSubmatch(report)[1]
	b.ok("seq 100000 | cmp - " + log)

	for range 10 {
		report = b.ok("head -c 30000000 /dev/urandom")
		Contains(t, report, "the first 8388608 bytes of the output are in")
		Equal(t, len(report) < 17<<10 && report == strings.ToValidUTF8(report, ""), true)
	}
}

func TestBackground(t *testing.T) {
	t.Parallel()
	b := open(t, Dir(t, nil))
	start := func(script string) (handle, log string) {
		found := regexp.MustCompile(`handle (\d+).* go to (\S+)\. `).FindStringSubmatch(Must(b.Background(t.Context(), script, 0))(t))
		return found[1], found[2]
	}
	_, log := start("echo working; exit 4")
	Eventually(t, patience, "the log ends", func() bool { return b.ok("cat "+log) == "working\n[exit code 4]\n" })

	handle, log := start("cd /tmp && echo served > page && python3 -m http.server --bind localhost 8123")
	Eventually(t, patience, "the server answers", func() bool { return b.sh("curl -s localhost:8123/page") == "served\n" })
	b.ok("kill -- -" + handle)
	Eventually(t, patience, "the server ends", func() bool { return strings.Contains(b.ok("cat "+log), "[exit code 143]") })
}

func TestExecStreams(t *testing.T) {
	t.Parallel()
	b := open(t, Dir(t, nil))
	input := bytes.Repeat([]byte("\x00\xffdata\n"), 1<<20)
	var stdout, stderr bytes.Buffer
	exit := Must(b.Exec(t.Context(), Command{Args: []string{"sh", "-c", "cat; echo end >&2; sleep 999 & exit 7"}, Stdin: bytes.NewReader(input), Stdout: &stdout, Stderr: &stderr}))(t)
	Equal(t, exit, Exit{Code: 7})
	Equal(t, bytes.Equal(stdout.Bytes(), input), true)
	Equal(t, stderr.String(), "end\n")

	_, err := b.Exec(t.Context(), Command{Args: []string{"no-such-program"}})
	Fails(t, err, `cannot run "no-such-program"`)
	_, err = b.Exec(t.Context(), Command{Args: []string{"yes"}, Stdout: writerFunc(func([]byte) (int, error) { return 0, errors.New("pipe closed") })})
	Fails(t, err, "pipe closed")
	_, _, err = b.Shell(t.Context(), strings.Repeat(" ", 200<<10), 0)
	Fails(t, err, "128 KiB")
	_, _, err = b.Shell(t.Context(), strings.Repeat(" ", 2<<20), 0)
	Fails(t, err, "1 MiB")
}
