package e2e

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/paddock/paddock/internal/text/jsonx"

	. "github.com/paddock/paddock/internal/testenv"
	. "github.com/paddock/paddock/internal/testenv/scripted"
)

// newBuilder returns a user with a home of their own, whose builds reach this machine's loopback.
func newBuilder(t *testing.T, home Files) *user {
	return newUser(t, Echo).with("HOME="+Dir(t, home), "PADDOCK_BUILD_NETWORK="+cmp.Or(os.Getenv("PADDOCK_BUILD_NETWORK"), "host"))
}

// setupPolicy returns a policy that no earlier run has built. It ends in the table [image].
func setupPolicy(image string, commands ...string) string {
	commands[0] += "\n# " + rand.Text()
	return fmt.Sprintf("[image]\nname = %q\nsetup = %s\n", image, jsonx.Raw(commands))
}

// wholeImage returns all that the engine has of an image: its configuration, its history and its layers.
func wholeImage(t *testing.T, image string) string {
	described := Host(t, "", "docker", "inspect", image) + Host(t, "", "docker", "history", "--no-trunc", image)
	// An engine that keeps its images in containerd saves the layers compressed. With -f, gzip passes other files on.
	const unpack = `docker save "$1" | tar -x && find . -type f -exec gzip -cdf {} +`
	return described + Host(t, t.TempDir(), "sh", "-c", unpack, "sh", image)
}

// newAuthority starts a server whose certificate is from an authority that nobody knows, and returns that as PEM.
func newAuthority(t *testing.T, handler http.Handler) (*httptest.Server, string) {
	key := Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))(t)
	root := &x509.Certificate{
		Subject: pkix.Name{CommonName: rand.Text()}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	signed := Must(x509.CreateCertificate(rand.Reader, root, root, key.Public(), key))(t)
	leaf := &x509.Certificate{
		Subject: pkix.Name{CommonName: "mirror"}, NotBefore: root.NotBefore, NotAfter: root.NotAfter,
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	leafKey := Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))(t)
	issued := Must(x509.CreateCertificate(rand.Reader, leaf, Must(x509.ParseCertificate(signed))(t), leafKey.Public(), key))(t)
	server := httptest.NewUnstartedServer(handler)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{issued}, PrivateKey: leafKey}}}
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	return server, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed}))
}

// setupContainers returns the engine's view of the containers that the user has now.
func (u *user) setupContainers() string {
	output, _ := u.docker(append([]string{"inspect"}, u.leftovers()...)...)
	return output
}

func TestBuildSecretsReachOnlySetup(t *testing.T) {
	needsThisKernel(t)
	t.Parallel()
	token := "tok" + rand.Text()
	u := newBuilder(t, nil).with("PKG_TOKEN="+token, "UNLISTED=unlisted", "PADDOCK_LOG=debug")
	during := make(chan string, 1)
	registry := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == "Bearer "+token {
			during <- u.setupContainers()
			fmt.Fprintln(w, "the package")
		}
	}))
	defer registry.Close()
	fetch := `wget -qO /package --header "Authorization: Bearer $PKG_TOKEN" ` + registry.URL
	policy := setupPolicy(Busybox, `echo "$PKG_TOKEN" >/login; echo "[$UNLISTED]" >>/seen`, fetch, "rm /login") + "secrets = ['PKG_TOKEN']\n"
	dir := u.project(strings.Replace(policy, `name = "`+Busybox+`"`, "dockerfile = 'Dockerfile'", 1), Files{
		"Dockerfile": "FROM " + Busybox + "\nARG PKG_TOKEN\nRUN echo \"[$PKG_TOKEN]\" >/seen\nCMD [\"own\"]",
	})
	const look = "cat /package /seen; ls /.paddock; env; cat /proc/self/environ"
	// Without --raw, masking would cover up a token that did reach the sandbox.
	r := u.run("exec", "--raw", "--cd", dir, "--", "sh", "-c", look)
	Contains(t, r.stdout, "the package\n[]\n[]\n")
	Contains(t, r.stderr, "call=commit")
	Lacks(t, r.stdout, "build")
	name := strings.TrimSpace(u.ok("image", "build", "--cd", dir))
	container := <-during
	Contains(t, container, "/.paddock/build/guest")
	Lacks(t, r.stdout+r.stderr+container+wholeImage(t, name), token)
	settings := Host(t, "", "docker", "inspect", "--format={{json .Config}}", name)
	Contains(t, settings, `"Cmd":["own"]`, `"paddock.scope":""`)
	Lacks(t, settings, "/.paddock/build")
	Equal(t, u.leftovers(), nil)

	// The token is no part of the name, and is needed only for a build.
	for _, other := range []string{"PKG_TOKEN=changed", "PKG_TOKEN="} {
		Equal(t, u.with(other, "PADDOCK_LOG=").run("image", "build", "--cd", dir), result{name + "\n", "", 0})
	}
	unbuilt := u.project(setupPolicy(Busybox, "true")+"secrets = ['PKG_TOKEN']", nil)
	Contains(t, u.run("image", "build", "--cd", unbuilt).stderr, "image.secrets names what is not set: PKG_TOKEN")
}

// TestBuildSecretsControl hands the token over in the ordinary ways, and each of the searches above must find it.
func TestBuildSecretsControl(t *testing.T) {
	t.Parallel()
	token := "tok" + rand.Text()
	u := newBuilder(t, nil)
	dir := u.project(setupPolicy(Busybox, `echo "$PKG_TOKEN" >/login`)+"[env]\nPKG_TOKEN = '"+token+"'", nil)
	name := strings.TrimSpace(u.ok("image", "build", "--cd", dir))
	Contains(t, wholeImage(t, name), token)
	sandbox := u.command("exec", "--raw", "--cd", dir, "--", "sh", "-c", "env; sleep 60")
	out := Must(sandbox.StdoutPipe())(t)
	Check(t, sandbox.Start())
	defer func() { _, _ = sandbox.Process.Signal(os.Interrupt), sandbox.Wait() }()
	Eventually(t, patience, "the container has the token", func() bool { return strings.Contains(u.setupContainers(), token) })
	var seen []byte
	Eventually(t, patience, "the sandbox has the token", func() bool {
		chunk := make([]byte, 1<<16)
		seen = append(seen, chunk[:Must(out.Read(chunk))(t)]...)
		return strings.Contains(string(seen), token)
	})
	built := u.project("image.dockerfile = 'Dockerfile'", Files{"Dockerfile": "FROM " + Busybox + "\nARG T=" + token + "\nRUN true"})
	Contains(t, wholeImage(t, strings.TrimSpace(u.ok("image", "build", "--cd", built))), token)
}

func TestBuildSecretsAreInNoOutput(t *testing.T) {
	t.Parallel()
	token := "t/k+" + rand.Text()
	const show = `seq 60; echo "raw $PKG_TOKEN"; printf me:%s "$PKG_TOKEN" | base64
printf %s "$PKG_TOKEN" | head -c 9; sleep 0.1; echo "$PKG_TOKEN" | tail -c +10
echo "$PKG_TOKEN" | sed 's,/,%2F,; s,+,%2B,' >&2; sleep 0.6; exit 3`
	forms := []string{token, url.QueryEscape(token), base64.StdEncoding.EncodeToString([]byte("me:" + token))}
	u := newBuilder(t, nil).with("PKG_TOKEN="+token, "PADDOCK_LOG=debug")
	r := u.run("image", "build", "--cd", u.project(setupPolicy(Busybox, "echo earlier", show, "true")+"secrets = ['PKG_TOKEN']", nil))
	progress, failure, _ := strings.Cut(r.stderr, "Error: ")
	Contains(t, progress, "  [secret]")
	Contains(t, failure, "image.setup: command 2 of 3 failed with exit code 3: seq 60;", "\n  30\n", "\n  raw [secret]\n")
	Lacks(t, failure, "earlier")
	Lacks(t, r.stdout+r.stderr, forms...)

	control := u.project(setupPolicy(Busybox, show)+"[env]\nPKG_TOKEN = '"+token+"'", nil)
	Contains(t, u.run("image", "build", "--cd", control).stderr, forms...)
}

func TestBuildKeepsNoImageWithASecret(t *testing.T) {
	t.Parallel()
	token := "tok" + rand.Text()
	u := newBuilder(t, nil).with("PKG_TOKEN="+token, "PADDOCK_LOG=debug")
	const write = `mkdir /left; cd /left; echo "_authToken=$PKG_TOKEN" >old; touch -t 199901010000 old
printf u:%s "$PKG_TOKEN" | base64 >encoded; ln -s "$PKG_TOKEN" link; touch "name-$PKG_TOKEN"; echo clean >clean
(sleep 1; echo "$PKG_TOKEN" >late) &`
	dir := u.project(setupPolicy(Busybox, write, "sleep 1.2")+"secrets = ['PKG_TOKEN']\ninputs = ['lock']", Files{"lock": token})
	r := u.run("image", "build", "--cd", dir)
	_, failure, _ := strings.Cut(r.stderr, "Error: ")
	Contains(t, failure, "the image was not kept", "/left/old has PKG_TOKEN", "/left/encoded has", "/left/link has",
		"/left/name-[secret] has", "/.paddock/setup/lock has", "remove the file")
	Lacks(t, r.stderr, token, "/left/late", "/left/clean")
	_, about, _ := strings.Cut(r.stderr, "call=commit about=")
	_, err := u.docker("inspect", strings.Fields(about)[0])
	Fails(t, err)
	Equal(t, u.leftovers(), nil)
}

func TestBuildOfSetupEndsWithItsOwner(t *testing.T) {
	needsThisKernel(t)
	t.Parallel()
	u := newBuilder(t, nil)
	seconds := fmt.Sprint(200000 + os.Getpid())
	build := u.command("image", "build", "--cd", u.project(setupPolicy(Busybox, "/bin/sleep "+seconds), nil))
	Check(t, build.Start())
	Eventually(t, patience, "the command runs", func() bool {
		time.Sleep(100 * time.Millisecond)
		return exec.CommandContext(t.Context(), "pgrep", "-xf", "/bin/sleep "+seconds).Run() == nil
	})
	Check(t, build.Process.Kill())
	Fails(t, build.Wait())
	Eventually(t, patience, "the container is gone", func() bool { return len(u.leftovers()) == 0 })
}

func TestBuildTrustsTheUsersAuthority(t *testing.T) {
	needsThisKernel(t)
	t.Parallel()
	answer := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "the package") })
	mirror, authority := newAuthority(t, answer)
	other, imagesOwn := newAuthority(t, answer)
	const key = "-----BEGIN PRIVATE KEY-----\naW52ZW50ZWQga2V5\n-----END PRIVATE KEY-----\n"
	file := Dir(t, Files{"ca.pem": strings.ReplaceAll("\uFEFF"+authority+key, "\n", "\r\n")}) + "/ca.pem"
	policy := setupPolicy(Debian,
		"cat own >>/etc/ssl/certs/ca-certificates.crt",
		"curl -fsS "+mirror.URL+" "+other.URL+" >/fetched; git ls-remote "+mirror.URL+" 2>&1 | grep -v certificate",
		"/usr/lib/apt/apt-helper download-file "+mirror.URL+"/x /tmp/by-apt; if grep PRIVATE $SSL_CERT_FILE; then exit 1; fi",
	) + "inputs = ['own']"
	u := newBuilder(t, nil)
	dir := u.project(policy, Files{"own": imagesOwn})
	Contains(t, u.run("image", "build", "--cd", dir).stderr, "command 2 of 3 failed", "SSL certificate problem")
	after := "cat /fetched; env | grep /build; ls /etc/apt/apt.conf.d | grep paddock; curl -V | head -c 4"
	Equal(t, u.with("SSL_CERT_FILE="+file).ok("exec", "--cd", dir, "--", "sh", "-c", after), "the package\nthe package\ncurl")
	Equal(t, u.with("SSL_CERT_FILE=").run("image", "build", "--cd", dir).stderr, "")
}

func TestBuildUsesTheUsersMirrors(t *testing.T) {
	t.Parallel()
	password := "pw" + rand.Text()
	host := strings.ToLower(rand.Text()) + ".example.com"
	u := newBuilder(t, Files{
		".npmrc":               "registry=https://" + host + "/npm\n//" + host + "/:_authToken=" + password,
		".config/pip/pip.conf": "[global]\nindex-url = https://me:" + password + "@" + host + "/simple",
	}).with("GOPROXY=https://" + host + "/go")
	const show = `cat ~/.npmrc; echo "$PIP_INDEX_URL $GOPROXY $EXTRA" | tr a-z A-Z; false`
	dir := u.project(setupPolicy(Busybox, show)+"[env]\nGOPROXY = 'off'", nil)
	failed := u.run("image", "build", "--cd", dir).stderr
	Contains(t, failed, "registry=https://"+host+"/npm", strings.ToUpper("https://"+host+"/simple off"), "pip.conf was left out")
	Lacks(t, failed, "_authToken", password, strings.ToUpper(password))

	// The control: once the user allows it, the same command has the login.
	Put(t, u.config, Files{"config.toml": "[build]\nlogins = true\nenv = {EXTRA = 'extra', GOPROXY = 'direct'}"})
	Contains(t, u.run("image", "build", "--cd", dir).stderr, strings.ToUpper("me:"+password+"@"+host+"/simple off extra"))
	kept := u.project(setupPolicy(Busybox, `echo "$PIP_INDEX_URL" | tee /lock`), nil)
	refused := u.run("image", "build", "--cd", kept).stderr
	Contains(t, refused, "/lock has the login in ")
	Lacks(t, refused, password)

	clean := u.project(setupPolicy(Busybox, "echo fund=false >>~/.npmrc", "grep -q registry ~/.npmrc; ln -s ~/.npmrc /link"), nil)
	name := strings.TrimSpace(u.ok("image", "build", "--cd", clean))
	Lacks(t, wholeImage(t, name), host, password)
	Equal(t, u.ok("exec", "--cd", clean, "--", "sh", "-c", "cat /link; test ! -e /etc/uv"), "fund=false\n")
}

// needsThisKernel skips a test whose build must reach a server on this machine's loopback, or show among its processes.
func needsThisKernel(t *testing.T) {
	if os.Getenv("PADDOCK_TEST_NO_BIND") == "another kernel" || os.Getenv("PADDOCK_BUILD_NETWORK") == "none" {
		t.Skip("the engine's builds are out of this machine's reach")
	}
}
