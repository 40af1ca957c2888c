package e2e

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"runtime"
	"strings"
	"testing"

	. "github.com/paddock/paddock/internal/testenv"
	. "github.com/paddock/paddock/internal/testenv/scripted"
)

// A registry serves images on loopback, to the one user whose Docker configuration is in config.
type registry struct {
	t            *testing.T
	host, config string
	// content holds blobs and manifests, by digest or by tag.
	content map[string]stored
}

type stored struct{ kind, body string }

const distribution = "application/vnd.docker.distribution."

func newRegistry(t *testing.T) *registry {
	r := &registry{t: t, content: map[string]stored{}}
	login := base64.StdEncoding.EncodeToString([]byte("me:" + rand.Text()))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if request.Header.Get("Authorization") != "Basic "+login {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		found, exists := r.content[path.Base(request.URL.Path)]
		if !exists {
			http.NotFound(w, request)
			return
		}
		w.Header().Set("Content-Type", found.kind)
		w.Header().Set("Content-Length", fmt.Sprint(len(found.body)))
		w.Header().Set("Docker-Content-Digest", digestOf(found.body))
		_, _ = w.Write([]byte(found.body))
	}))
	t.Cleanup(server.Close)
	r.host = server.Listener.Addr().String()
	r.config = Dir(t, Files{"config.json": fmt.Sprintf(`{"auths": {%q: {"auth": %q}}}`, r.host, login)})
	return r
}

func digestOf(body string) string { return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(body))) }

// put returns the fields of a descriptor.
func (r *registry) put(kind, body string) string {
	r.content[digestOf(body)] = stored{kind, body}
	return fmt.Sprintf(`"mediaType": %q, "digest": %q, "size": %d`, kind, digestOf(body), len(body))
}

// publish returns the name of an image that exists for those architectures. Each has this machine's busybox as its shell,
// its architecture in /arch, and as /bin/env a program that no machine can run.
func (r *registry) publish(tag string, architectures ...string) string {
	busybox := Host(r.t, "", "docker", "run", "--rm", "--network=none", Busybox, "cat", "/bin/busybox")
	var manifests []string
	for _, arch := range architectures {
		var layer bytes.Buffer
		w := tar.NewWriter(&layer)
		for name, content := range (Files{"bin/sh": busybox, "bin/env": "\x7fELF", "arch": arch + "\n", "run": rand.Text()}) {
			Check(r.t, w.WriteHeader(&tar.Header{Name: name, Mode: 0o755, Size: int64(len(content))}))
			Must(w.Write([]byte(content)))(r.t)
		}
		Check(r.t, w.Close())
		platform := fmt.Sprintf(`"os": "linux", "architecture": %q`, arch)
		config := fmt.Sprintf(`{%s, "config": {}, "history": [{}], "rootfs": {"type": "layers", "diff_ids": [%q]}}`,
			platform, digestOf(layer.String()))
		manifest := fmt.Sprintf(`{"schemaVersion": 2, "mediaType": "%smanifest.v2+json", "config": {%s}, "layers": [{%s}]}`,
			distribution, r.put("application/vnd.docker.container.image.v1+json", config),
			r.put("application/vnd.docker.image.rootfs.diff.tar.gzip", gzipped(r.t, layer.Bytes())))
		manifests = append(manifests, fmt.Sprintf(`{%s, "platform": {%s}}`, r.put(distribution+"manifest.v2+json", manifest), platform))
	}
	kind := distribution + "manifest.list.v2+json"
	list := fmt.Sprintf(`{"schemaVersion": 2, "mediaType": %q, "manifests": [%s]}`, kind, strings.Join(manifests, ","))
	r.put(kind, list)
	r.content[tag] = stored{kind, list}
	name := r.host + "/image:" + tag
	r.t.Cleanup(func() { Host(r.t, "", "sh", "-c", `docker rmi "$0" || true`, name) })
	return name
}

func gzipped(t *testing.T, content []byte) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	Must(w.Write(content))(t)
	Check(t, w.Close())
	return packed.String()
}

func TestDockerfileStartsFromAPrivateImage(t *testing.T) {
	t.Parallel()
	r := newRegistry(t)
	dockerfile := "FROM " + r.publish("private", runtime.GOARCH) + "\nRUN --mount=type=tmpfs,target=/t cat /arch >/made"
	Contains(t, newUser(t, Echo).runIn(dockerfile, "true").stderr, "Error: build the project's image", r.host)
	Equal(t, newUser(t, Echo).with("DOCKER_CONFIG="+r.config).runIn(dockerfile, "cat /made").stdout, runtime.GOARCH+"\n")
}

func TestImagePlatform(t *testing.T) {
	t.Parallel()
	if runtime.GOARCH != "amd64" {
		t.Skip("needs a machine that runs a second architecture without emulation")
	}
	r := newRegistry(t)
	both := r.publish("both", "amd64", "386")
	built := r.publish("built", "amd64", "386")
	foreign := r.publish("foreign", "s390x")
	u := newUser(t, Echo).with("DOCKER_CONFIG=" + r.config)
	const script = "cat /arch; " + guestsWordSize
	dockerfile := Files{"Dockerfile": "FROM " + built + "\nARG TARGETARCH\nRUN echo $TARGETARCH >>/arch"}
	run := func(image string) result {
		return u.run("exec", "--cd", u.project("[image]\n"+image, dockerfile), "--mode", "staged", "--", "sh", "-c", script)
	}
	Equal(t, run("name = '"+both+"'").stdout, "amd64\n2\n")
	other := run("platform = 'linux/386'\nname = '" + both + "'")
	Equal(t, other.stdout, "386\n1\n")
	Lacks(t, other.stderr, "does not match", "Error")
	Equal(t, run("platform = 'linux/386'\ndockerfile = 'Dockerfile'").stdout, "386\n386\n1\n")

	Contains(t, run("name = '"+foreign+"'").stderr, "does not exist for linux/amd64", "set image.platform")
	Contains(t, run("platform = 'linux/s390x'\nsetup = ['true']\nname = '"+foreign+"'").stderr,
		"cannot run programs for linux/s390x", "emulation")
	Contains(t, run("name = '"+foreign+"'").stderr, "is for linux/s390x, not for linux/amd64", `image.platform = "linux/s390x"`)
	Contains(t, run("platform = 'linux/arm64'\nname = '"+foreign+"'").stderr, "not for linux/arm64", "The pull for linux/arm64 failed")
	Contains(t, u.with("DOCKER_DEFAULT_PLATFORM=x86").run("exec", "--cd", Dir(t, nil), "true").stderr, `DOCKER_DEFAULT_PLATFORM`, `"x86"`)
}

func TestImagePlatformIsCheckedAndTakesTrust(t *testing.T) {
	t.Parallel()
	u := newUser(t, Echo)
	for _, bad := range []string{"amd64", "windows/amd64", "linux/x86_64", "linux/", "linux/arm64/8", "linux/amd64,linux/arm64"} {
		dir := Dir(t, Files{".paddock.toml": "[image]\nplatform = '" + bad + "'"})
		Contains(t, u.run("policy", "check", "--cd", dir).stderr, "line 2", `image.platform is "`+bad+`"`, `such as "linux/amd64"`)
	}
	Put(t, u.config, Files{"config.toml": "[policy.image]\nplatform = ' Linux/ARM64/v8 '"})
	Contains(t, u.ok("policy", "show", "--cd", Dir(t, Files{".paddock.toml": "image.name = 'a'"})), `image.platform = "linux/arm64/v8"`)
	dir := Dir(t, Files{".paddock.toml": "image.platform = 'linux/amd64'"})
	Contains(t, u.run("exec", "--cd", dir, "true").stderr, "image.platform", "paddock policy trust")
}
