package sandbox_test

import (
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	. "github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/sandbox"
)

func TestMain(m *testing.M) { Main(m) }

// The logic has its tests under internal/box. This one shows that each public name reaches it.
func TestFromOpenToApply(t *testing.T) {
	ctx := t.Context()
	dir := Repo(t, Files{"a.txt": "one\n", "AGENTS.md": "Be brief.\n"})
	config := sandbox.Config{Dir: dir, Policy: policy.Default(), Layer: t.TempDir(), Workspace: "copy"}
	config.Policy.Mode = policy.Staged
	config.Policy.Allow = []string{"example.com"}
	var refused, notices []string
	config.Network = func(host, _ string) { refused = append(refused, host) }
	config.Notify = func(notice string) { notices = append(notices, notice) }
	box := Must(sandbox.Open(ctx, config))(t)
	defer box.Close()

	Equal(t, box.Dir(), dir)
	Equal(t, box.Writable() && box.Online(), true)
	Contains(t, box.Describe(), dir, "example.com")
	Contains(t, Must(box.Guidance(ctx))(t), "Be brief.")
	Must(box.WriteFile(ctx, "b.txt", "two two\n"))(t)
	Must(box.EditFile(ctx, "b.txt", "two", "three", true))(t)
	Contains(t, Must(box.ReadFile(ctx, "b.txt", 1, 1))(t), "three three")
	Contains(t, Must(box.ListDir(ctx, ""))(t), "a.txt", "b.txt")
	Contains(t, Must(box.FindFiles(ctx, "b.*", ""))(t), "b.txt")
	Contains(t, Must(box.Grep(ctx, "one", "", "*.txt"))(t), "a.txt:1:one")
	Contains(t, Must(box.Background(ctx, "sleep 60", 0))(t), "log")
	_, err := box.Fetch(ctx, "http://localhost.example.org/")
	Fails(t, err, "refused")
	report, code, err := box.Shell(ctx, "grep -c 'upperdir.*"+config.Layer+"' /proc/mounts", 0)
	Check(t, err)
	Equal(t, code, 1)
	Contains(t, report, "0\n")

	var stdout, stderr strings.Builder
	exit := Must(box.Exec(ctx, sandbox.Command{
		Args:  []string{"sh", "-c", "cat; echo $WORD >&2; sleep 60"},
		Stdin: strings.NewReader("in"), Stdout: &stdout, Stderr: &stderr, Env: []string{"WORD=given"}, Timeout: 2 * time.Second,
	}))(t)
	Equal(t, exit.TimedOut, true)
	Equal(t, stdout.String()+" "+stderr.String(), "in given\n")
	Check(t, box.Close())
	Contains(t, strings.Join(refused, " "), "localhost.example.org")
	Contains(t, strings.Join(notices, " "), "Network access was refused")

	report, _, err = sandbox.Verify(ctx, config, "cat b.txt", 0)
	Check(t, err)
	Equal(t, report, "three three\n")
	patch, revision, err := sandbox.Diff(config.Layer)
	Check(t, err)
	Contains(t, patch, "+three three")
	Check(t, sandbox.Apply(config.Layer, revision))
	Equal(t, string(Must(os.ReadFile(dir+"/b.txt"))(t)), "three three\n")
}

func TestMissingEngineIsErrUnavailable(t *testing.T) {
	t.Setenv("DOCKER_HOST", "unix://"+t.TempDir()+"/none")
	_, err := sandbox.Open(t.Context(), sandbox.Config{Dir: Dir(t, nil), Policy: policy.Default()})
	Equal(t, errors.Is(err, sandbox.ErrUnavailable), true)
	fatal, isFatal := errors.AsType[interface {
		error
		Fatal() bool
	}](err)
	Equal(t, isFatal && fatal.Fatal(), true)
}
