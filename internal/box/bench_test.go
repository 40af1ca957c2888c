package box

import (
	"bufio"
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/client"

	"github.com/paddock/paddock/internal/box/workspace"
	. "github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/policy"
)

// BenchmarkStaging compares starts, to the first result, and times a change of three files up to its diff.
func BenchmarkStaging(b *testing.B) {
	for _, size := range []int{11_000, 110_000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			files := Files{".gitignore": ".env\n", ".env": "secret"}
			for i := range size {
				files[fmt.Sprintf("pkg%d/sub%d/file%d.go", i/500, i/10%50, i%10)] = tenLines
			}
			dir := Dir(b, files)
			var boxes []*testBox
			first := func(sandbox *testBox) { sandbox.ok("true"); boxes = append(boxes, sandbox) }
			s := openStaged(b, dir, workspace.OverlayKind)
			times := Medians(b, 1, "- read-only staged change-and-diff", func() {
				for _, sandbox := range boxes {
					Check(b, sandbox.Close())
				}
			}, func() { first(open(b, dir, unseen)) }, func() { first(openStaged(b, dir, workspace.OverlayKind, unseen).testBox) }, func() {
				s.ok("date +%N | tee -a pkg0/sub0/file0.go pkg1/sub1/file1.go new.go")
				Equal(b, strings.Count(s.review().Diff(), "diff --git"), 3)
			})
			b.ReportMetric(times[2]/times[1], "x-read-only")
		})
	}
}

// BenchmarkTrivialCommand runs `echo hi` with masks on, on the source of Go's standard library.
func BenchmarkTrivialCommand(b *testing.B) {
	ctx, sandbox := b.Context(), open(b, GoSource(b))
	// What bash loads at its start depends on these.
	environment := append(os.Environ(), strings.Fields(sandbox.ok("env | grep -E '^(SHELL|LANG|LC_[A-Z]+)='"))...)
	docker := Must(client.NewClientWithOpts(client.FromEnv, client.WithAPIVersionNegotiation()))(b)
	defer docker.Close()
	id := Must(docker.ContainerList(ctx, container.ListOptions{Filters: filters.NewArgs(filters.Arg("label", "paddock.owner="+sandbox.workspace.Owner.ID))}))(b)[0].ID

	times := Medians(b, 10, "exec host-bash run_bash read_file", func() {
		created := Must(docker.ContainerExecCreate(ctx, id, container.ExecOptions{Cmd: []string{"bash", "-c", "echo hi"}, AttachStdout: true}))(b)
		stream := Must(docker.ContainerExecAttach(ctx, created.ID, container.ExecAttachOptions{}))(b)
		Contains(b, string(Must(io.ReadAll(stream.Reader))(b)), "hi\n")
		stream.Close()
		Must(docker.ContainerExecInspect(ctx, created.ID))(b)
	}, func() {
		bash := exec.CommandContext(ctx, "bash", "-c", "echo hi")
		bash.Env = environment
		Equal(b, string(Must(bash.Output())(b)), "hi\n")
	}, func() {
		report, _, err := sandbox.Shell(ctx, "echo hi", 0)
		Check(b, err)
		Equal(b, report, "hi\n")
	}, func() {
		Must(sandbox.ReadFile(ctx, "net/http/httputil/reverseproxy.go", 0, 0))(b)
	})
	b.ReportMetric(times[0]/times[2], "x-faster-than-exec")
	b.ReportMetric(times[2]/times[1], "x-host-bash")
	b.ReportMetric(times[3]/times[1], "read_file-x-host-bash")
}

// BenchmarkRivals runs `echo hi` in the sandboxes that the Makefile has installed from npm.
func BenchmarkRivals(b *testing.B) {
	dir, modules := GoSource(b), os.Getenv("PADDOCK_TEST_TOOLS")+"/rivals/node_modules"
	sandbox := open(b, dir)
	sandbox.ok("true")
	library := exec.CommandContext(b.Context(), "node", Must(filepath.Abs("testdata/rival.mjs"))(b), modules)
	orders, answers := Must(library.StdinPipe())(b), bufio.NewReader(Must(library.StdoutPipe())(b))
	library.Dir, library.Stderr = dir, os.Stderr
	Check(b, library.Start())
	defer func() { _, _ = orders.Close(), library.Wait() }()
	// The binary itself, without the start of Node that its npm wrapper adds.
	codex := Must(filepath.Glob(modules + "/@openai/codex-linux-*/vendor/*/bin/codex"))(b)[0]
	times := Medians(b, 5, "run_bash sandbox-runtime codex", func() { Equal(b, sandbox.ok("echo hi"), "hi\n") }, func() {
		fmt.Fprintln(orders, "echo hi")
		Equal(b, Must(answers.ReadString('\n'))(b), "hi\n")
	}, func() { Contains(b, Host(b, dir, codex, "sandbox", "--", "bash", "-c", "echo hi"), "hi\n") })
	b.ReportMetric(times[1]/times[0], "x-faster-than-sandbox-runtime")
	b.ReportMetric(times[2]/times[0], "x-faster-than-codex")
}

// BenchmarkGrep searches Go's standard library for patterns with few matches, so that both read it all.
func BenchmarkGrep(b *testing.B) {
	dir := GoSource(b)
	for _, c := range [][2]string{{"literal", "ErrBufferFull"}, {"regex", `func \(\w+ \*Reader\) Read\w+\(`}, {"no-literal", `[a-z]+[0-9]{3}[A-Z][a-z]{8}`}, {"any-case", "(?i)errbufferfull"}} {
		b.Run(c[0], func(b *testing.B) {
			sandbox, found := open(b, dir), ""
			sandbox.ok("true")
			times := Medians(b, 2, "grep ripgrep", func() { found = Must(sandbox.Grep(b.Context(), c[1], "", ""))(b) }, func() {
				Equal(b, strings.Count(Host(b, dir, "rg", "--hidden", "--line-number", c[1], "."), "\n"), strings.Count(found, "\n"))
			})
			b.ReportMetric(times[0]/times[1], "x-ripgrep")
		})
	}
}

// unseen gives a sandbox rules of its own, so that it cannot use the listings of an earlier one.
func unseen(c *Config) { c.Policy.Unhide = []policy.Pattern{{Glob: rand.Text()}} }

// BenchmarkColdStart starts a new container, in a project that the process has not seen and in one that it has.
func BenchmarkColdStart(b *testing.B) {
	dir := GoSource(b)
	last := open(b, dir)
	rest := func() {
		Check(b, last.Close())
		time.Sleep(200 * time.Millisecond)
	}
	start := func(options ...option) func() {
		return func() {
			last = open(b, dir, options...)
			last.ok("true")
		}
	}
	times := Medians(b, 1, "- new-project - known-project - docker-run", rest, start(unseen), rest, start(), rest,
		func() { Host(b, "", "docker", "run", "--rm", "--network", "none", Debian, "true") })
	b.ReportMetric(times[1]/times[5], "new-x-docker-run")
	b.ReportMetric(times[3]/times[5], "known-x-docker-run")
}

func BenchmarkTenTimesTheOutput(b *testing.B) {
	sandbox := open(b, Dir(b, nil))
	times := Medians(b, 1, "10MB 100MB", func() { sandbox.ok("yes | head -c 10M") }, func() { sandbox.ok("yes | head -c 100M") })
	b.ReportMetric(times[1]/times[0], "x-usual")
}

// BenchmarkMirror compares a mirror with a bind, and in mode staged with an overlay on one. Before each start a file is edited.
func BenchmarkMirror(b *testing.B) {
	for _, size := range []int{11_000, 115_000} {
		files := Files{".gitignore": ".env\n", ".env": "secret"}
		for i := range size {
			files[fmt.Sprintf("pkg%d/sub%d/file%d.go", i/500, i/10%50, i%10)] = tenLines
		}
		dir := Dir(b, files)
		sandbox := func(b *testing.B, mode policy.Mode, options ...option) *testBox {
			options = append(options, withMode(mode), func(c *Config) { c.Layer = b.TempDir() })
			opened := open(b, dir, options...)
			opened.ok("true")
			return opened
		}
		began := time.Now()
		Check(b, sandbox(b, policy.ReadOnly, mirrored).Close())
		b.Logf("the first fill of %d files took %s", size, time.Since(began).Round(100*time.Millisecond))
		for _, mode := range []policy.Mode{policy.ReadOnly, policy.Staged} {
			b.Run(fmt.Sprint(size, "-", mode, "-command"), func(b *testing.B) {
				bind, mirror := sandbox(b, mode), sandbox(b, mode, mirrored)
				times := Medians(b, 10, "bind mirror", func() { bind.ok("echo hi") }, func() { mirror.ok("echo hi") })
				b.ReportMetric(times[1]/times[0], "x-bind")
			})
			// A server has seen the project before, and a new process has not.
			for name, memory := range map[string]option{"server": func(*Config) {}, "process": unseen} {
				b.Run(fmt.Sprint(size, "-", mode, "-start-", name), func(b *testing.B) {
					last := sandbox(b, mode)
					edit := func() {
						Check(b, last.Close())
						Put(b, dir, Files{"pkg0/sub0/file0.go": rand.Text()})
						time.Sleep(100 * time.Millisecond)
					}
					times := Medians(b, 1, "- bind - mirror", edit, func() { last = sandbox(b, mode, memory) },
						edit, func() { last = sandbox(b, mode, memory, mirrored) })
					b.ReportMetric(times[3]/times[1], "x-bind")
				})
			}
		}
	}
}
