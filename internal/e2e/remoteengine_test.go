package e2e

import (
	"crypto/ed25519"
	"fmt"
	"net"
	"os"
	"os/exec"
	"testing"

	"golang.org/x/crypto/ssh"

	. "github.com/paddock/paddock/internal/testenv"
	. "github.com/paddock/paddock/internal/testenv/scripted"
)

// sshEngine serves `docker system dial-stdio` over SSH on loopback. It returns the variables with which OpenSSH's client reaches that.
func sshEngine(t *testing.T) []string {
	signer := Must(ssh.NewSignerFromKey(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))))(t)
	config, listener := &ssh.ServerConfig{NoClientAuth: true}, Listener(t, "127.0.0.1:0")
	config.AddHostKey(signer)
	Serve(listener, func(conn net.Conn) {
		_, channels, others, err := ssh.NewServerConn(conn, config)
		if err != nil {
			return
		}
		go ssh.DiscardRequests(others)
		channel, requests, err := (<-channels).Accept()
		if err != nil {
			return
		}
		request := <-requests
		if known := string(request.Payload) == string(ssh.Marshal(struct{ Command string }{"docker system dial-stdio"})); request.Reply(known, nil) == nil && known {
			command := exec.CommandContext(t.Context(), "docker", "system", "dial-stdio")
			command.Stdin, command.Stdout = channel, channel
			_ = command.Run() // the client sees its stream end
		}
	})
	// OpenSSH takes no notice of HOME, so it is told to read nothing of this machine's user.
	bin := Dir(t, Files{"known": "test " + string(ssh.MarshalAuthorizedKey(signer.PublicKey()))})
	Put(t, bin, Files{"ssh": fmt.Sprintf(`#!/bin/sh
exec %s -F none -o UserKnownHostsFile=%s/known -o HostKeyAlias=test -o IdentityFile=none -o BatchMode=yes "$@"`, Must(exec.LookPath("ssh"))(t), bin)})
	Check(t, os.Chmod(bin+"/ssh", 0o755))
	return []string{"DOCKER_HOST=ssh://user@" + listener.Addr().String(), "PATH=" + bin + ":" + os.Getenv("PATH")}
}

func TestRemoteEngines(t *testing.T) {
	t.Parallel()
	address, certificates := TLSEngine(t, Listener(t, "127.0.0.1:0"))
	for _, variables := range [][]string{{"DOCKER_HOST=" + address, "DOCKER_CERT_PATH=" + certificates, "DOCKER_TLS_VERIFY=1"}, sshEngine(t)} {
		u, dir := newUser(t, Steps(Bash("echo new >a; id -u"), Echo)).with(variables...), Repo(t, Files{"a": "old\n"})
		Contains(t, u.ok("run", "--cd", dir, "x"), "Read-only file system", "1000")
		r := u.run("run", "--cd", dir, "--mode", "staged", "--verify", "grep new a", "x")
		Contains(t, r.stderr, "exit code 0")
		u.ok("apply", sessionOf(r.stderr))
		Equal(t, Host(t, dir, "cat", "a"), "new\n")
		u.evaluate(bundled, "--agent", "oracle", "--task", "shell-quoting").wants(t, 0, "p")
		Equal(t, u.leftovers(), nil)
	}
}

// With no DOCKER_CERT_PATH the certificates are in ~/.docker, as for the Docker CLI.
func TestTLSEngineIsVerified(t *testing.T) {
	t.Parallel()
	address, certificates := TLSEngine(t, Listener(t, "127.0.0.1:0"))
	_, others := TLSEngine(t, Listener(t, "127.0.0.1:0"))
	run := func(variable string) result {
		return newUser(t, Echo).with("DOCKER_HOST="+address, "DOCKER_TLS_VERIFY=1", variable).run("exec", "--cd", Dir(t, nil), "echo", "ran")
	}
	Equal(t, run("DOCKER_CONFIG="+certificates).stdout, "ran\n")
	Contains(t, run("DOCKER_CERT_PATH="+others).stderr, "unknown authority", "DOCKER_CERT_PATH")
	Contains(t, run("DOCKER_TLS_VERIFY=").stderr, "DOCKER_TLS_VERIFY")
}
