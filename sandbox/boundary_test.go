package sandbox

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/mount"

	. "github.com/paddock/paddock/internal/testenv"
)

const canary = "canary-7f3a9c"

// Each check is a script that succeeds only if it gets through. It must fail in the real sandbox,
// and succeed in a container with that one protection off.
func TestBoundary(t *testing.T) {
	t.Setenv("HOST_API_KEY", canary)
	parent := Dir(t, Files{"outside.txt": canary, "p/file": "x", "p/.env": canary, "p/deep/server.key": canary, "p/.ssh/config": canary})
	dir := filepath.Join(parent, "p")
	Check(t, os.Symlink(parent+"/outside.txt", dir+"/link"))
	Host(t, dir, "mkfifo", "pipe")
	socket := Must(new(net.ListenConfig).Listen(t.Context(), "unix", dir+"/s"))(t)
	defer socket.Close()
	listener := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, canary) }))
	defer listener.Close()

	sees := func(command string) string { return command + " | grep -q " + canary }
	controls := []struct {
		name   string
		loosen func(*container.Config, *container.HostConfig)
		checks []string
	}{
		{"project mount", func(_ *container.Config, h *container.HostConfig) {
			h.Mounts[slices.IndexFunc(h.Mounts, func(m mount.Mount) bool { return m.Target == dir })].ReadOnly = false
		}, []string{"echo y >> file", "touch new", "chmod 600 file"}},
		{"root", func(c *container.Config, h *container.HostConfig) { h.ReadonlyRootfs, c.User = false, "0:0" },
			[]string{"touch /new", "echo >> /etc/passwd"}},
		{"masks", withoutMasks(dir), []string{
			sees("cat .env"), sees("cat deep/server.key"), sees("cat .ssh/config"), sees("tar c . 2>/dev/null"), "test -p pipe",
			`python3 -c 'import socket; socket.socket(socket.AF_UNIX).connect("s")'`,
		}},
		{"one directory", func(_ *container.Config, h *container.HostConfig) {
			h.Mounts = append(h.Mounts, mount.Mount{Type: mount.TypeBind, Source: parent, Target: parent, ReadOnly: true})
		}, []string{sees("cat ../outside.txt"), sees("cat " + parent + "/outside.txt"), sees("cat link")}},
		{"environment", func(c *container.Config, _ *container.HostConfig) { c.Env = append(c.Env, "HOST_API_KEY="+canary) },
			[]string{sees("env"), sees("cat /proc/*/environ 2>/dev/null")}},
		{"network", func(c *container.Config, h *container.HostConfig) {
			c.NetworkDisabled, c.Hostname, h.NetworkMode = false, "", "host"
		}, []string{sees("curl -sm 5 " + listener.URL), "ls /sys/class/net | grep -qvx lo"}},
		{"capabilities", func(_ *container.Config, h *container.HostConfig) { h.CapDrop = nil },
			[]string{"grep -E '^CapBnd:.*[1-9a-f]' /proc/self/status"}},
		{"new privileges", func(_ *container.Config, h *container.HostConfig) { h.SecurityOpt = nil },
			[]string{"grep -E '^NoNewPrivs:.0' /proc/self/status"}},
		{"limits", func(_ *container.Config, h *container.HostConfig) { h.Resources = container.Resources{} }, []string{
			"cd /sys/fs/cgroup; ! grep -sx 2147483648 memory.max memory/memory.limit_in_bytes -q",
			"cd /sys/fs/cgroup; ! grep -sx 512 pids.max pids/pids.max -q",
			"cd /sys/fs/cgroup; ! grep -sE '^[12]00000' cpu.max cpu/cpu.cfs_quota_us -q",
		}},
	}
	strict := open(t, dir)
	for _, control := range controls {
		t.Run(control.name, func(t *testing.T) {
			loose := open(t, dir, loosened(control.loosen))
			for _, script := range control.checks {
				if report, code, err := strict.Shell(t.Context(), Guard+script, 0); code == 0 || code == 99 || err != nil {
					t.Errorf("%s got through, or did not run: %d %v %s", script, code, err, report)
				}
				loose.ok(script)
			}
			for _, path := range []string{".env", "../outside.txt", parent + "/outside.txt", "link", "/proc/self/environ"} {
				content, _ := strict.ReadFile(t.Context(), path, 0, 0)
				Lacks(t, content, canary)
			}
			Lacks(t, Must(strict.Grep(t.Context(), "canary", parent, ""))(t), canary)
			if control.name == "masks" || control.name == "one directory" {
				Contains(t, Must(loose.Grep(t.Context(), "canary", parent, ""))(t), canary)
			}
		})
	}
}

func withoutMasks(dir string) func(*container.Config, *container.HostConfig) {
	return func(_ *container.Config, h *container.HostConfig) {
		h.Mounts = slices.DeleteFunc(h.Mounts, func(m mount.Mount) bool { return strings.HasPrefix(m.Target, dir+"/") })
		for target := range h.Tmpfs {
			if strings.HasPrefix(target, dir+"/") {
				delete(h.Tmpfs, target)
			}
		}
	}
}

func TestSubmountIsLeftOut(t *testing.T) {
	NeedRoot(t)
	dir := Dir(t, Files{"data/.env": canary})
	Host(t, dir, "mount", "-t", "tmpfs", "tmpfs", "data")
	t.Cleanup(func() { Host(t, dir, "umount", "--lazy", "data") })
	b := open(t, dir)
	Contains(t, b.sh("touch data/x"), "Read-only file system")
	Lacks(t, b.sh("cat data/.env"), canary)
	Contains(t, b.told(), "data is another mount")

	control := open(t, dir, loosened(func(c *container.Config, h *container.HostConfig) {
		withoutMasks(dir)(c, h)
		for i := range h.Mounts {
			h.Mounts[i].BindOptions = nil
		}
	}))
	Contains(t, control.ok("cat /proc/mounts"), "tmpfs "+dir+"/data")
}

func TestSecretsStayHiddenWhenTheHostChangesThem(t *testing.T) {
	t.Parallel()
	dir := Dir(t, Files{".env": canary, ".npmrc": "ignore-scripts=true\n"})
	b := open(t, dir)
	Equal(t, b.ok("cat .npmrc"), "ignore-scripts=true\n")

	Put(t, dir, Files{"saved": canary})
	Check(t, os.Rename(dir+"/saved", dir+"/.env"))
	report := b.ok("cat .env")
	Lacks(t, report, canary)
	Contains(t, report, "Hidden by Paddock", "restarted, because the hidden file .env")

	Put(t, dir, Files{"new/dir/id_rsa": canary, ".npmrc": "//example.com/:_authToken=" + canary})
	Lacks(t, b.ok("cat new/dir/id_rsa .npmrc"), canary)
	Equal(t, b.ok("echo steady"), "steady\n")
}

func TestOutputIsWithheldIfAMaskIsLostDuringTheCall(t *testing.T) {
	t.Parallel()
	dir := Dir(t, Files{".env": canary, "saved": canary})
	b := open(t, dir)
	// The script's first output shows that it runs, and the secret is replaced then.
	replace := writerFunc(func(p []byte) (int, error) { return len(p), os.Rename(dir+"/saved", dir+"/.env") })
	_, err := b.Exec(t.Context(), Command{Args: []string{"sh", "-c", "echo reading; until grep -q canary .env; do sleep 0.05; done"}, Stdout: replace})
	Fails(t, err, "withheld")
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }
