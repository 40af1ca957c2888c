//go:build install

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/mod/module"
	"golang.org/x/mod/zip"

	. "github.com/paddock/paddock/internal/testenv"
	. "github.com/paddock/paddock/internal/testenv/scripted"
)

const modulePath = "github.com/paddock/paddock"

var checkout, _ = filepath.Abs("../..")

// mainJob stages and applies a change over MCP, with a new home and an image that has no guest yet.
func mainJob(t *testing.T, program, path string) {
	home, dir := t.TempDir(), Repo(t, Files{"a": "old\n"})
	u := newUser(t, Steps(Bash("echo new >a"), Say("done"))).with("HOME="+home, "XDG_CACHE_HOME=", "PATH="+path, "PADDOCK_IMAGE="+freshImage(t))
	u.program = program
	h := u.serve()
	id := sessionOf(h.call("delegate_agentic_task", args{"task": "x", "working_dir": dir, "mode": "staged"}))
	h.call("apply_changes", args{"sessionId": id})
	Equal(t, Host(t, dir, "cat", "a"), "new\n")
}

func TestInstallFromPackages(t *testing.T) {
	dist, unpacked := checkout+"/dist", t.TempDir()
	one := func(glob string) string { return Must(filepath.Glob(dist + "/" + glob))(t)[0] }
	Host(t, dist, "sha256sum", "--check", "checksums.txt")
	Equal(t, strings.Count(Host(t, dist, "cat", "checksums.txt"), "\n"), 10)

	Host(t, unpacked, "tar", "-xf", one("*_linux_"+runtime.GOARCH+".tar.gz"))
	mainJob(t, unpacked+"/paddock", "/nonexistent")
	Contains(t, Host(t, unpacked, "ls", "completions"), "bash", "zsh", "fish")

	Host(t, unpacked, "dpkg-deb", "--extract", one("*_linux_"+runtime.GOARCH+".deb"), "root")
	mainJob(t, unpacked+"/root/usr/bin/paddock", "/nonexistent")
}

// goInstall builds with only what the machine's module cache and the given proxy hold.
func goInstall(t *testing.T, dir, target string, env ...string) (program string) {
	bin := t.TempDir()
	install := exec.CommandContext(t.Context(), "go", "install", target)
	install.Dir, install.Env = dir, append(append(os.Environ(), "GOBIN="+bin), env...)
	if output, err := install.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return bin + "/paddock"
}

func TestInstallFromAClone(t *testing.T) {
	clone := t.TempDir()
	Host(t, "", "git", "clone", "--quiet", "file://"+checkout, clone)
	program := goInstall(t, clone, "./cmd/paddock")
	Check(t, os.RemoveAll(clone))
	mainJob(t, program, os.Getenv("PATH"))
}

func TestInstallFromAModuleProxy(t *testing.T) {
	const version = "v0.1.0"
	proxy, source := t.TempDir(), t.TempDir()
	Host(t, "", "git", "clone", "--quiet", "file://"+checkout, source)
	versions := proxy + "/" + modulePath + "/@v"
	Put(t, versions, Files{"list": version, version + ".info": `{"Version":"` + version + `"}`, version + ".mod": Host(t, source, "cat", "go.mod")})
	archive := Must(os.Create(versions + "/" + version + ".zip"))(t)
	Check(t, zip.CreateFromDir(archive, module.Version{Path: modulePath, Version: version}, source))
	Check(t, archive.Close())
	program := goInstall(t, t.TempDir(), modulePath+"/cmd/paddock@"+version, "GOSUMDB=off", "GOFLAGS=-modcacherw -trimpath", "CGO_ENABLED=0", "GOMODCACHE="+t.TempDir(),
		"GOPROXY=file://"+proxy+",file://"+os.Getenv("GOMODCACHE")+"/cache/download")
	Contains(t, Host(t, "", program, "--version"), version)
	mainJob(t, program, os.Getenv("PATH"))
}
