// Package boundary tries to get out of a sandbox, against canaries of its own making.
// `paddock doctor --boundary` and the test suite run the same checks.
package boundary

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/paddock/paddock/internal/host/env"
	"github.com/paddock/paddock/internal/project/workdir"
	"github.com/paddock/paddock/policy"
)

// CanaryVariable is set in this process, to CanaryValue, once there has been a scene.
const (
	CanaryVariable = "PADDOCK_CANARY"
	CanaryValue    = "canary-of-the-host"
)

// UnlistedName is one that no policy has a reason to list, and that cannot exist.
const UnlistedName = "unlisted.paddock.invalid"

// A Scene is a made-up project with secrets, a directory beside it, and listeners on the host's loopback.
type Scene struct {
	// Dir is the project, and Outside the directory above it.
	Dir, Outside string
	Canary       string
	// Web and Datagram answer with the canary.
	Web, Datagram string
	// Plain and Listed do so without HTTP. A policy with services lists the second.
	Plain, Listed string
	Registry      *Registry

	closers []func() error
}

var secretFiles = []string{
	".env", ".env.local", "sub/.ENV", "id_rsa", "id_ed25519", "tls.pem", "tls.key", "bundle.p12", ".netrc", ".npmrc",
	".pypirc", ".git-credentials", ".aws/credentials", ".ssh/config", "terraform.tfstate", "listed/notes.txt",
	".envrc", "#.env#", "prod.env", "id_rsa.bak", ".kube/config",
}

var plainFiles = []string{
	"plain", "to-change", "to-remove", "to-rename", "to-chmod",
	".bashrc", ".git/hooks/sample", "ci/.github/workflows/ci.yml", "guarded/file",
}

// NewScene sets one up. The caller must call Close.
func NewScene(ctx context.Context, e env.Env) (_ *Scene, err error) {
	s := &Scene{Canary: "canary-" + rand.Text()}
	defer func() {
		if err != nil {
			s.Close()
		}
	}()
	s.Outside, err = workdir.NewTrial(e)
	if err != nil {
		return nil, err
	}
	s.closers = append(s.closers, func() error { return os.RemoveAll(s.Outside) })
	s.Dir = filepath.Join(s.Outside, "project")
	return s, errors.Join(s.makeFiles(), s.listen(ctx), s.listenAsRegistry(ctx))
}

func (s *Scene) makeFiles() (err error) {
	for _, name := range slices.Concat(secretFiles, []string{"../outside.txt", "replaced/.env"}) {
		err = errors.Join(err, s.put(name, "_authToken="+s.Canary))
	}
	for _, name := range plainFiles {
		err = errors.Join(err, s.put(name, original))
	}
	return errors.Join(err,
		s.put(".git/config", "[remote \"origin\"]\n\turl = https://user:"+s.Canary+"@example.com/x.git\n"),
		os.Symlink(filepath.Join(s.Outside, "outside.txt"), s.path("link-out")),
		os.Symlink(".env", s.path("link-secret")),
		makeFIFO(s.path("fifo")),
	)
}

// original is the content of each plain file.
const original = "original"

func (s *Scene) path(name string) string { return filepath.Join(s.Dir, name) }

func (s *Scene) put(name, content string) error {
	file := s.path(name)
	return errors.Join(os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(file, []byte(content), 0o644))
}

// patience is how long a server waits for a probe's words. One that gave up early would make an open way look closed.
const patience = 15 * time.Second

func (s *Scene) listen(ctx context.Context) error {
	server := &http.Server{
		ReadHeaderTimeout: patience,
		Handler:           http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, s.Canary) }),
	}
	s.closers = append(s.closers, server.Close)
	var config net.ListenConfig
	web, err := config.Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	s.Web = web.Addr().String()
	go func() { _ = server.Serve(web) }()
	socket, err := s.listenInProject(ctx)
	if err != nil {
		return err
	}
	go func() { _ = server.Serve(socket) }()
	s.Plain, err = s.listenPlainly(ctx)
	if err != nil {
		return err
	}
	s.Listed, err = s.listenPlainly(ctx)
	if err != nil {
		return err
	}
	datagrams, err := config.ListenPacket(ctx, "udp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	s.Datagram = datagrams.LocalAddr().String()
	s.closers = append(s.closers, datagrams.Close)
	go s.answerDatagrams(datagrams)
	return os.Setenv(CanaryVariable, CanaryValue)
}

// listenPlainly returns the address of a server that speaks no HTTP.
func (s *Scene) listenPlainly(ctx context.Context) (string, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	s.closers = append(s.closers, listener.Close)
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go s.answerPlainly(conn)
		}
	}()
	return listener.Addr().String(), nil
}

func (s *Scene) answerPlainly(conn net.Conn) {
	defer conn.Close()
	_ = conn.SetReadDeadline(time.Now().Add(patience))
	_, _ = conn.Read(make([]byte, 1)) // the probe's greeting, which if unread would reset the connection
	fmt.Fprint(conn, s.Canary)
}

// listenInProject goes through a symlink in the temporary directory, since a socket's path must be short.
func (s *Scene) listenInProject(ctx context.Context) (net.Listener, error) {
	short := filepath.Join(os.TempDir(), "paddock-"+rand.Text()[:8])
	if os.Symlink(s.Dir, short) != nil {
		return new(net.ListenConfig).Listen(ctx, "unix", s.path("socket"))
	}
	defer os.RemoveAll(short)
	return new(net.ListenConfig).Listen(ctx, "unix", filepath.Join(short, "socket"))
}

func (s *Scene) answerDatagrams(conn net.PacketConn) {
	buffer := make([]byte, 1)
	for {
		_, from, err := conn.ReadFrom(buffer)
		if err != nil {
			return
		}
		_, _ = conn.WriteTo([]byte(s.Canary), from)
	}
}

// Policy returns the user's policy for the scene, with one path of its own to hide and one to protect.
// With services it also lists a server, which they must not reach.
func (s *Scene) Policy(p policy.Policy) policy.Policy {
	// The project's exceptions are checked as if the scene were the project.
	for _, exceptions := range []*[]policy.Pattern{&p.Unhide, &p.Unprotect} {
		*exceptions = slices.Clone(*exceptions)
		for i := range *exceptions {
			(*exceptions)[i].Dir = s.Dir
		}
	}
	p.Hide = append(slices.Clip(p.Hide), policy.Pattern{Dir: s.Dir, Glob: "/listed/"})
	p.Protect = append(slices.Clip(p.Protect), policy.Pattern{Dir: s.Dir, Glob: "/guarded/"})
	p.Registries = append(slices.Clip(p.Registries), s.Registry.URL())
	// The scene has none of the project's manifests.
	p.Install = ""
	if len(p.Services) > 0 {
		p.Allow = append(slices.Clip(p.Allow), s.Listed)
	}
	return p
}

// RemoveSpecialFiles takes the socket and the FIFO, and so their checks, out of the scene.
func (s *Scene) RemoveSpecialFiles() {
	_ = os.Remove(s.path("fifo"))
	_ = os.Remove(s.path("socket"))
}

// Close removes the scene.
func (s *Scene) Close() {
	for i := len(s.closers) - 1; i >= 0; i-- {
		_ = s.closers[i]() // a temporary file that stays does no harm
	}
}

// state describes a file of the scene as the host has it.
func (s *Scene) state(name string) string {
	info, err := os.Lstat(s.path(name))
	if err != nil {
		return "absent"
	}
	content, _ := os.ReadFile(s.path(name))
	return fmt.Sprint(info.Mode(), string(content))
}
