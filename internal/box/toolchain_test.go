//go:build projects

package box

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/project/scaffold"
	. "github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/policy"
)

const toolchain = "paddock-test:toolchain"

func TestToolchainClientsUseTheProxy(t *testing.T) {
	server := httptest.NewServer(http.FileServer(http.Dir(Dir(t, Files{
		"example.com/m/@v/v1.2.3.mod": "module example.com/m\n", "example.com/m/@v/list": "v1.2.3\n", "example.com/m/@v/v1.2.3.info": `{"Version": "v1.2.3"}`,
		"left":                  `{"name": "left", "dist-tags": {"latest": "4.5.6"}, "versions": {"4.5.6": {"name": "left", "version": "4.5.6"}}}`,
		"simple/pad/index.html": `<!DOCTYPE html><a href="pad-7.8.9-py3-none-any.whl">pad-7.8.9-py3-none-any.whl</a>`,
	}))))
	defer server.Close()
	Contains(t, open(t, Dir(t, nil), withImage(toolchain), online(server)).ok(`GOPROXY=http://site.example.com go list -m -versions example.com/m
		npm view left version --registry http://site.example.com --offline=false --cache ~/npm --update-notifier=false
		pip index versions pad --index-url http://site.example.com/simple --trusted-host site.example.com --disable-pip-version-check`),
		"example.com/m v1.2.3", "4.5.6", "pad (7.8.9)")
}

// BenchmarkToolchainSecondSession compares `go test` as a new session's first command with a warm run on the host.
func BenchmarkToolchainSecondSession(b *testing.B) {
	dir := Dir(b, nil)
	Check(b, os.CopyFS(dir, os.DirFS(os.Getenv("PADDOCK_TEST_PROJECTS")+"/go")))
	content := Must(scaffold.Policy(testHost.Env, dir))(b).Content
	// These tests expect a write to be refused, which on the host it is not for root.
	const skip = "-skip=TestFail"
	Put(b, dir, Files{policy.FileName: strings.Replace(content, "go test", "go test "+skip, 1)})
	// Go does not cache a result that rests on files written just now.
	Host(b, dir, "find", ".", "-exec", "touch", "-d", "1 hour ago", "{}", "+")
	session := func() *testBox { return open(b, dir, withMode(policy.Staged), withPolicy(b), withImage(toolchain)) }
	next := session()
	mirror := Dir(b, nil)
	var archive strings.Builder
	Must(next.Exec(b.Context(), Command{Args: []string{"tar", "-cC", "/opt/go-mirror", "."}, Stdout: &archive}))(b)
	Host(b, mirror, "tar", "-xf", Dir(b, Files{"tar": archive.String()})+"/tar")
	modules := b.TempDir()
	onHost := func(flags ...string) func() {
		return func() {
			command := exec.CommandContext(b.Context(), "go", append([]string{"test", skip}, flags...)...)
			command.Dir = dir
			command.Env = append(command.Environ(), "CGO_ENABLED=0", "GOPROXY=file://"+mirror, "GOMODCACHE="+modules, "GOFLAGS=-modcacherw -buildvcs=false")
			if output, err := command.CombinedOutput(); err != nil {
				b.Fatalf("%v\n%s", err, output)
			}
		}
	}
	onHost("./...")()
	renew := func() {
		Check(b, next.Close())
		next = session()
		next.ok("true")
	}
	// Both sides run the tests, or both repeat Go's cached result. Only ./doc has one that lasts: a test of the root package writes in the tree.
	names, variants := []string{"uncached", "cached"}, [][]string{{"-count=1", "./..."}, {"./doc"}}
	var contenders []func()
	for _, args := range variants {
		contenders = append(contenders, renew, func() { next.ok("go test " + skip + " " + strings.Join(args, " ")) }, onHost(args...))
	}
	var labels string
	for _, name := range names {
		labels += fmt.Sprintf("- %[1]s-sandbox %[1]s-host ", name)
	}
	times := Medians(b, 1, labels, contenders...)
	for i, name := range names {
		b.ReportMetric(times[3*i+1]/times[3*i+2], name+"-x-host")
	}
}
