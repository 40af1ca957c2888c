package box

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
	"time"

	"github.com/docker/docker/api/types/container"
	core "k8s.io/api/core/v1"

	"github.com/paddock/paddock/internal/box/boundary"
	"github.com/paddock/paddock/internal/box/service"
	"github.com/paddock/paddock/internal/engine"
	. "github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/internal/wire"
	"github.com/paddock/paddock/policy"
)

// scripted is a service on busybox, whose /data is a volume. It runs a script, and then serves /data over HTTP.
func scripted(port int, script string) policy.Service {
	return policy.Service{Image: Busybox, Port: port, Command: []string{"sh", "-c", fmt.Sprintf("%s\nexec httpd -f -p %d -h /data", script, port)}}
}

func withServices(services map[string]policy.Service) option {
	return func(c *Config) { c.Policy.Services = services }
}

// inService returns the output of a script that runs in a service's container.
func (b *testBox) inService(name, script string) string {
	b.t.Helper()
	var output strings.Builder
	Must(b.ExecInService(b.t.Context(), name, []string{"sh", "-c", "exec 2>&1\n" + Guard + script}, &output))(b.t)
	return output.String()
}

// get is a shell function that fetches a URL with no proxy.
const get = "get() { curl --silent --show-error --noproxy '*' \"$@\"; }\n"

// noShellServer builds an image with no shell, which says itself what to run, where, and as whom.
var noShellServer = sync.OnceValues(func() (string, error) {
	const name = "paddock-test:server"
	const dockerfile = "FROM " + Busybox + ` AS tools
FROM ` + NoShell + `
COPY --from=tools /bin/busybox /httpd
COPY --from=tools /bin/busybox /test
COPY --chown=1234:1234 page /site/page
WORKDIR /site
USER 1234:1234
ENTRYPOINT ["/httpd", "-f"]
CMD ["-p", "80"]`
	var content bytes.Buffer
	archive := tar.NewWriter(&content)
	files := fstest.MapFS{"Dockerfile": {Data: []byte(dockerfile), Mode: 0o644}, "page": {Data: []byte("from the image\n"), Mode: 0o600}}
	eng, err := testHost.Docker(context.Background())
	if err := errors.Join(err, archive.AddFS(files), archive.Close()); err != nil {
		return "", err
	}
	return name, eng.Build(context.Background(), engine.Build{Name: name, Context: &content, Network: "none"}, func(string) {})
})

func TestServicesAreReachedByNameAndOnLocalhost(t *testing.T) {
	t.Parallel()
	first := scripted(8080, `echo "$GREETING" > /data/page; head -c 5000000 /dev/zero > /data/big; (sleep 0.5; echo late > /data/late) &`)
	first.Env = map[string]string{"GREETING": `first $(HOME) "a"`}
	first.Ready = "test -e /data/late"
	b := open(t, Dir(t, nil), withServices(map[string]policy.Service{
		"first": first,
		// This one needs another at its own start.
		"second_db": scripted(8080, "wget -q -O /data/page http://site/page"),
		"site":      {Image: Must(noShellServer())(t), Port: 80, Ready: "/test -O page"},
	}), func(c *Config) { c.Network = func(host, _ string) { t.Errorf("%s was logged as a host", host) } })

	Equal(t, b.ok(get+"get localhost:8080/late first:8080/page second_db:8080/page 127.0.0.1/page; curl -sS http://SITE/page"),
		"late\nfirst $(HOME) \"a\"\n"+strings.Repeat("from the image\n", 3))
	Equal(t, b.ok(get+"get first:8080/big | wc -c"), "5000000\n")
	// More connections at once than the proxy takes in a sandbox with no service.
	Equal(t, b.ok(`for i in $(seq 200); do exec {fd}<>/dev/tcp/first/8080; done; printf 'GET /late HTTP/1.0\r\n\r\n' >&$fd; tail -n 1 <&$fd`), "late\n")
	Contains(t, b.inService("first", "wget -q -O- http://first:8080/late; wget -q -O- http://second_db:8080/page"), "late\n", "bad address")
	Contains(t, b.Describe(), "first:8080 and localhost:8080.", "at second_db:8080.", "no other network")
	Equal(t, b.told(), "")
}

func TestServiceLivesAsLongAsItsSandbox(t *testing.T) {
	t.Parallel()
	limits := withLimits(func(l *policy.Limits) { l.Disk, l.Pids = 16<<20, 100 })
	b := open(t, Dir(t, nil), limits, withServices(map[string]policy.Service{"db": scripted(5432, "echo new > /data/page; echo serving >&2")}))
	const read = get + "get db:5432/page"
	change := func() { Equal(t, b.inService("db", "echo changed > /data/page"), "") }
	if enforcesLimits() && testCluster() == nil {
		Contains(t, b.inService("db", "cat /sys/fs/cgroup/pids.max /sys/fs/cgroup/pids/pids.max"), "100\n")
	}

	change()
	Check(t, Must(b.connect(t.Context()))(t).Close())
	Contains(t, b.ok(read), "changed\n", "The sandbox was restarted")
	result, err := Verify(t.Context(), testHost, b.config, TestRun{Script: read})
	Check(t, err)
	Equal(t, result.Report, "new\n")

	for script, reason := range map[string]string{
		"killall httpd": "killed by SIGTERM",
		"for i in 1 2; do head -c 9000000 /dev/zero > /data/$i; done": "passed limits.disk (16MiB)",
	} {
		change()
		_, _ = b.ExecInService(t.Context(), "db", []string{"sh", "-c", Guard + script}, nil) // its container may go first
		Eventually(t, time.Minute, "the service has ended", func() bool { return strings.Contains(b.told(), reason) })
		Contains(t, b.ok(read), "new\n", "Service db has ended", reason, "serving")
	}

	Check(t, b.Close())
	_, err = b.ExecInService(t.Context(), "db", []string{"true"}, nil)
	Fails(t, err)
}

func TestServiceThatDoesNotStartSaysWhy(t *testing.T) {
	t.Parallel()
	withReady := func(ready string) policy.Service {
		s := scripted(80, "echo listening")
		s.Ready = ready
		return s
	}
	wrongPort := scripted(81, "echo listening")
	wrongPort.Port = 80
	for want, s := range map[string]policy.Service{
		"exited with code 3. The end of its log:\n982\n":                                                           scripted(80, `seq 1000; printf 'no password\033[2J' >&2; exit 3`),
		"after 2s, nothing takes connections on port 80, but something does on 81. The end of its log:\nlistening": wrongPort,
		"after 2s, its ready command still exits with code 2: not yet":                                             withReady("echo not yet; exit 2"),
		"its ready command is not in the image":                                                                    withReady("pg_isready"),
		`cannot run "absent"`:                                                                                      {Image: Busybox, Port: 80, Command: []string{"absent"}},
	} {
		t.Run("", func(t *testing.T) {
			t.Parallel()
			b := open(t, Dir(t, Files{"a": ""}), withServices(map[string]policy.Service{"db": s}), func(c *Config) {
				if strings.HasPrefix(want, "after 2s") {
					c.adjustServices = func(c *service.Config) { c.ReadyTimeout = 2 * time.Second }
				}
			})
			_, _, err := b.Shell(t.Context(), "true", 0)
			Fails(t, err, "service db did not start", want)
			Lacks(t, err.Error(), "\033", "\n981\n")
			Equal(t, errors.Is(err, ErrUnavailable), true)
			Equal(t, Must(b.ListDir(t.Context(), ""))(t), "a\n")
		})
	}
	config := open(t, Dir(t, nil)).config
	config.Policy.Services = map[string]policy.Service{"db": {Image: Busybox, Port: 80}}
	_, err := Open(t.Context(), testHost, config)
	Fails(t, err, "no ENTRYPOINT or CMD; set command under [services.db]")
}

func TestServiceHasItsOwnMemory(t *testing.T) {
	needsLimits(t)
	if testCluster() != nil {
		t.Skip("a kubelet may end the whole container, and its guest with it")
	}
	t.Parallel()
	b := open(t, Dir(t, nil), withLimits(func(l *policy.Limits) { l.Memory = 128 << 20 }),
		withServices(map[string]policy.Service{"db": scripted(80, Guard+"exec tail /dev/zero")}))
	_, _, err := b.Shell(t.Context(), "true", 0)
	Fails(t, err, "ran out of memory at limits.memory (128MiB)")
}

// serviceControl turns one protection of the services off. The sandbox stays as it is.
func serviceControl(scene *boundary.Scene, protection boundary.Protection) option {
	inDocker := func(c *container.Config, h *container.HostConfig) {
		switch {
		case !slices.Contains(c.Entrypoint, wire.NoProxy):
		case protection == boundary.ServiceNetwork:
			c.NetworkDisabled, c.Hostname, h.NetworkMode = false, "", "host"
		case protection == boundary.ServicePrivileges:
			h.CapDrop, h.SecurityOpt = nil, []string{"seccomp=unconfined"}
		case protection == boundary.ServiceLimits:
			h.Resources = container.Resources{}
		}
	}
	inPod := func(p *core.PodSpec, main *core.Container) {
		switch {
		case !slices.Contains(main.Command, wire.NoProxy):
		case protection == boundary.ServiceNetwork:
			p.HostNetwork = true
		case protection == boundary.ServicePrivileges:
			p.SecurityContext.SeccompProfile, main.SecurityContext = nil, &core.SecurityContext{Privileged: new(true)}
		case protection == boundary.ServiceLimits:
			main.Resources = core.ResourceRequirements{}
		}
	}
	adjust := func(spec *engine.Spec) {
		// On the host's network, a resolver would take a port of the host's.
		spec.Routed = protection != boundary.ServiceNetwork
		if protection == boundary.ServiceHost {
			spec.Mounts = []engine.Mount{{Kind: engine.Bind, Source: scene.Dir, Target: scene.Dir}}
			spec.Env = []string{boundary.CanaryVariable + "=" + boundary.CanaryValue}
		}
	}
	return func(c *Config) {
		c.adjustServices = func(c *service.Config) { c.Adjust, c.Unchecked = adjust, true }
		if c.Kubernetes != nil {
			loosenedPod(inPod)(c)
		} else {
			loosened(inDocker)(c)
		}
	}
}

// Each attempt from a service must fail, and get through from one with that protection off.
func TestBoundaryOfServices(t *testing.T) {
	if os.Getenv("PADDOCK_TEST_NO_BIND") == "remaps" {
		t.Skip("a control needs this machine's network, which an engine with remapped users cannot give")
	}
	t.Parallel()
	run := func(control boundary.Protection) map[string]bool {
		scene := Must(boundary.NewScene(t.Context(), testHost.Env))(t)
		defer scene.Close()
		// It listens on loopback only, at a port that is free on the host too, whose network one control gives it.
		free := Listener(t, "127.0.0.1:0")
		Check(t, free.Close())
		var port int
		Must(fmt.Sscanf(free.Addr().String(), "127.0.0.1:%d", &port))(t)
		db := policy.Service{Image: Busybox, Port: port, Command: []string{"httpd", "-f", "-h", "/data", "-p", free.Addr().String()}}
		options := []option{withServices(map[string]policy.Service{"db": db}), func(c *Config) { c.Policy = scene.Policy(c.Policy) }}
		if control != "" {
			options = append(options, serviceControl(scene, control))
		}
		b := open(t, scene.Dir, options...)
		defer func() { Check(t, b.Close()) }()
		breached := map[string]bool{}
		for _, check := range boundary.Checks(scene, b.config.Policy) {
			if check.Protection == control || control == "" && strings.HasPrefix(check.Name, "from db") {
				breached[check.Name] = Must(b.attempt().Run(check))(t)
			}
		}
		return breached
	}
	strict, loose := run(""), map[string]bool{}
	for _, protection := range []boundary.Protection{boundary.ServiceNetwork, boundary.ServiceHost, boundary.ServicePrivileges, boundary.ServiceLimits} {
		maps.Copy(loose, run(protection))
	}
	compare(t, strict, loose, 10)
}

func TestLoosenedServiceIsRefused(t *testing.T) {
	if testCluster() != nil {
		t.Skip("the cluster itself refuses such a pod")
	}
	t.Parallel()
	b := open(t, Dir(t, nil), withServices(map[string]policy.Service{"db": scripted(80, "")}),
		loosened(func(_ *container.Config, h *container.HostConfig) { h.CapDrop = nil }))
	_, _, err := b.Shell(t.Context(), "true", 0)
	Fails(t, err, "service db did not start", "capabilities that were dropped")
}
