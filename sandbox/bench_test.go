package sandbox

import (
	"fmt"
	"io"
	"os/exec"
	"strings"
	"testing"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/client"

	. "github.com/paddock/paddock/internal/testenv"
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
			var boxes []*box
			first := func(box *box) { box.ok("true"); boxes = append(boxes, box) }
			s := openStaged(b, dir, overlayStaging)
			times := Medians(b, 1, func() {
				for _, box := range boxes {
					Check(b, box.Close())
				}
			}, func() { first(open(b, dir)) }, func() { first(openStaged(b, dir, overlayStaging).box) }, func() {
				s.ok("date +%N | tee -a pkg0/sub0/file0.go pkg1/sub1/file1.go new.go")
				Equal(b, strings.Count(s.review().Diff(), "diff --git"), 3)
			})
			b.ReportMetric(times[1], "read-only-ms")
			b.ReportMetric(times[2], "staged-ms")
			b.ReportMetric(times[2]/times[1], "x-read-only")
			b.ReportMetric(times[3], "change-and-diff-ms")
		})
	}
}

// BenchmarkTrivialCommand runs `echo hi` with masks on, on the source of Go's standard library.
func BenchmarkTrivialCommand(b *testing.B) {
	ctx, box := b.Context(), open(b, GoSource(b))
	box.ok("true")
	docker := Must(client.NewClientWithOpts(client.FromEnv, client.WithAPIVersionNegotiation()))(b)
	defer docker.Close()
	id := Must(docker.ContainerList(ctx, container.ListOptions{Filters: filters.NewArgs(filters.Arg("label", "paddock.owner="+box.owner.ID))}))(b)[0].ID

	times := Medians(b, 10, func() {
		created := Must(docker.ContainerExecCreate(ctx, id, container.ExecOptions{Cmd: []string{"bash", "-c", "echo hi"}, AttachStdout: true}))(b)
		stream := Must(docker.ContainerExecAttach(ctx, created.ID, container.ExecAttachOptions{}))(b)
		Contains(b, string(Must(io.ReadAll(stream.Reader))(b)), "hi\n")
		stream.Close()
		Must(docker.ContainerExecInspect(ctx, created.ID))(b)
	}, func() {
		Equal(b, string(Must(exec.CommandContext(ctx, "bash", "-c", "echo hi").Output())(b)), "hi\n")
	}, func() {
		report, _, err := box.Shell(ctx, "echo hi", 0)
		Check(b, err)
		Equal(b, report, "hi\n")
	}, func() {
		Must(box.ReadFile(ctx, "bufio/bufio.go", 0, 0))(b)
	})
	b.ReportMetric(times[3], "read_file-ms")
	b.ReportMetric(times[0], "engine-exec-ms")
	b.ReportMetric(times[1], "host-bash-ms")
	b.ReportMetric(times[2], "run_bash-ms")
	b.ReportMetric(times[0]/times[2], "x-faster-than-exec")
	b.ReportMetric(times[2]/times[1], "x-host-bash")
}
