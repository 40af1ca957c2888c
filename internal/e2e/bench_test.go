package e2e

import (
	"context"
	"database/sql"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/shirou/gopsutil/v4/process"
	_ "modernc.org/sqlite"

	. "github.com/paddock/paddock/internal/testenv"
	. "github.com/paddock/paddock/internal/testenv/scripted"
)

// BenchmarkSpawn compares spawn's answer with the time from then until the model has its first tool result.
func BenchmarkSpawn(b *testing.B) {
	u, dir := newUser(b, puppet), Dir(b, nil)
	h, id := u.serve(), ""
	h.call("run", args{"prompt": "true", "cwd": dir})
	times := Medians(b, 1, "- spawn container-start", u.settle, func() {
		id = decode[snapshot](b, h.call("spawn", args{"prompt": "true", "cwd": dir})).SessionID
	}, func() { h.wait(id) })
	b.ReportMetric(times[1]/times[2], "x-container-start")
}

// BenchmarkStatus asks for one session's status in a small log and in a large one.
func BenchmarkStatus(b *testing.B) {
	var contenders []func()
	for _, size := range []int{100, 100_000} {
		u := newUser(b, puppet)
		h := u.serve()
		h.call("run", args{"id": "s", "prompt": "true", "cwd": Dir(b, nil)})
		db := Must(sql.Open("sqlite", u.state+"/delegations.db?_pragma=busy_timeout(9000)"))(b)
		Must(db.ExecContext(b.Context(), fmt.Sprintf(`WITH RECURSIVE n(i) AS (SELECT 2 UNION ALL SELECT i + 1 FROM n WHERE i < %d)
			INSERT INTO delegations (id, task, status, session_key) SELECT i, 'task', 'completed', i FROM n;
			INSERT INTO sessions SELECT id, id, '{}', '', id, 0 FROM delegations WHERE id > 1;
			INSERT INTO events SELECT d.id, seq, ts, type, data, NULL FROM delegations d, events WHERE d.id > 1 AND delegation_id = 1 AND seq < 4`, size)))(b)
		Check(b, db.Close())
		contenders = append(contenders, func() { Equal(b, h.status("s").State, "done") })
	}
	times := Medians(b, 20, "100-rows 100000-rows", contenders...)
	b.ReportMetric(times[1]/times[0], "x-small-log")
}

// BenchmarkUnappliedSessions compares the processor time of `run` and of `ls` beside 2,000 old sessions
// that have unapplied changes with that beside one.
func BenchmarkUnappliedSessions(b *testing.B) {
	const rounds = 20
	var cpu [2][2]float64
	for i, count := range []int{1, 2000} {
		u, dir := newUser(b, obedient), Dir(b, nil)
		id := u.stage(dir, "echo x > f")
		db := Must(sql.Open("sqlite", u.state+"/delegations.db"))(b)
		Must(db.ExecContext(b.Context(), `WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?)
			INSERT INTO delegations (id, task, status, session_key, ended_at) SELECT i, 'task', 'completed', i, '2020' FROM n WHERE i > 1;
			INSERT INTO sessions SELECT d.id, d.id, json_set(settings, '$.layer', '' || d.id), '', d.id, unapplied
				FROM delegations d, sessions WHERE d.id > 1 AND key = 1`, count))(b)
		Check(b, db.Close())
		Host(b, u.state+"/layers", "sh", "-c", fmt.Sprintf("for i in $(seq 2 %d); do cp -r %s $i; done", count, id))
		for j, args := range [][]string{{"run", "--cd", dir, "true"}, {"ls", "-n", "2"}} {
			for range rounds {
				command := u.command(args...)
				Check(b, command.Run())
				cpu[i][j] += (command.ProcessState.UserTime() + command.ProcessState.SystemTime()).Seconds() * 1000 / rounds
			}
		}
	}
	b.ReportMetric(cpu[1][0], "run-cpu-ms")
	b.ReportMetric(cpu[1][0]/cpu[0][0], "x-run-beside-one")
	b.ReportMetric(cpu[1][1]/cpu[0][1], "x-ls-beside-one")
	b.ReportMetric(0, "ns/op")
}

// BenchmarkAbort times an abort, from another process, until the running command has ended and that is logged.
func BenchmarkAbort(b *testing.B) {
	u, dir := newUser(b, puppet), Dir(b, nil)
	h, other := u.serve(), u.serve()
	Medians(b, 1, "- abort", func() {
		u.settle()
		h.call("spawn", args{"id": "s", "prompt": "sleep 600", "cwd": dir})
		u.untilSleeping()
	}, func() { Contains(b, other.call("abort", args{"sessionId": "s"}), `"state":"aborted"`) })
}

// BenchmarkStagedTurns compares the server's processor time for a delegation with that for one of ten times the turns.
// Each turn writes a new file, so the layer grows with every one.
func BenchmarkStagedTurns(b *testing.B) {
	const rounds = 4
	for _, staging := range []string{"overlay", "copy"} {
		for _, turns := range []int{20, 50} {
			b.Run(fmt.Sprint(staging, "-", turns), func(b *testing.B) {
				var usual, tenTimes float64
				for range rounds {
					usual += stagedTurnsCPU(b, staging, turns)
					tenTimes += stagedTurnsCPU(b, staging, 10*turns)
				}
				b.ReportMetric(usual/rounds, "usual-cpu-ms")
				b.ReportMetric(tenTimes/rounds, "ten-times-cpu-ms")
				b.ReportMetric(tenTimes/usual, "x-usual")
				b.ReportMetric(0, "ns/op")
			})
		}
	}
}

// stagedTurnsCPU returns the milliseconds of processor time that a running server spends on one delegation.
func stagedTurnsCPU(b *testing.B, staging string, turns int) float64 {
	var turn atomic.Int32
	u := newUser(b, func(ctx context.Context, r Request) Reply {
		if n := int(turn.Add(1)); n > 1 && n <= turns+1 {
			return Bash(fmt.Sprintf("echo %d > file%[1]d", n))(ctx, r)
		}
		return Say("done")(ctx, r)
	}).staging(staging)
	h := u.serve()
	server := Must(process.NewProcess(int32(h.process.Process.Pid)))(b)
	delegate := func() (answer string, cpu float64) {
		answer = h.call("delegate_agentic_task", args{"task": "x", "working_dir": Dir(b, nil), "mode": "staged", "max_iterations": turns + 1})
		times := Must(server.Times())(b)
		return answer, (times.User + times.System) * 1000
	}
	_, before := delegate() // this one has no turns, and pays for the server's start
	answer, after := delegate()
	Contains(b, answer, fmt.Sprint(turns, " files changed"))
	return after - before
}
