package e2e

import (
	"os"
	"strings"
	"testing"

	. "github.com/paddock/paddock/internal/testenv"
)

// installTools leaves tools where installers do. Each prints its name.
const installTools = `tool() { mkdir -p "${1%/*}"; printf '#!/bin/sh\n%s\n' "${2:-echo ${1##*/}}" >"$1"; chmod u+x "$1"; }
tool /root/bin/on-path
tool /root/.local/share/uv/tools/linked/bin/linked; ln -s /root/.local/share/uv/tools/linked/bin/linked /usr/local/bin
tool /root/.cargo/bin/proxy 'echo >>$HOME/.rustup/settings.toml; exec $HOME/.rustup/toolchains/stable/bin/through-home'
tool /root/.rustup/toolchains/stable/bin/through-home; touch /root/.rustup/settings.toml
tool /opt/jdk/bin/from-profile; echo 'export JAVA_HOME=/opt/jdk PAGER=less; PATH=$JAVA_HOME/bin:$PATH' >/etc/profile.d/jdk.sh
(umask 077; tool /opt/strict/bin/strict 'cat /opt/strict/lib/name'; mkdir /opt/strict/lib; echo strict >/opt/strict/lib/name)
echo 'PATH=$PATH:/opt/strict/bin' >/etc/profile.d/strict.sh
site=$(python3 -c 'import site; print(site.getusersitepackages())')
(umask 077; mkdir -p "$site"); echo 'print("module")' >"$site/module.py"
mkdir -p /root/.cache/go-build /root/.npm/_cacache; touch /root/.cache/go-build/old /root/.npm/_cacache/old
(umask 077; echo private >/root/.netrc; mkdir /root/.ssh); echo private >/root/.ssh/config

useradd --create-home dev; chmod 700 /home/dev
tool /home/dev/.nvm/versions/node/v1/bin/from-bashrc
echo 'PATH=$NVM_DIR/versions/node/v1/bin:$PATH; nvm() { echo nvm; }' >/home/dev/.nvm/nvm.sh
echo 'export NVM_DIR="$HOME/.nvm"; . "$NVM_DIR/nvm.sh"' >>/home/dev/.bashrc
chown -R dev /home/dev
`

func TestBuildSharesTheImagesTools(t *testing.T) {
	t.Parallel()
	const all = "on-path; linked; proxy; from-profile; strict; python3 -m module; from-bashrc; . ~/.nvm/nvm.sh; nvm; " +
		"echo $JAVA_HOME $PAGER; mkdir -p ~/.cache/go-build/new ~/.npm/_cacache/new ~/.local/share/new $NVM_DIR/new && echo writable"
	const want = "on-path\nlinked\nthrough-home\nfrom-profile\nstrict\nmodule\nfrom-bashrc\nnvm\n/opt/jdk cat\nwritable\n"
	for _, who := range []string{"caller", "ordinary user"} {
		t.Run(who, func(t *testing.T) {
			t.Parallel()
			dir := Dir(t, Files{
				"install":       installTools,
				".paddock.toml": "[image]\ndockerfile = 'Dockerfile'\ninputs = ['install']\nsetup = ['true']",
				"Dockerfile": "FROM " + Debian + "\nCOPY install /\nRUN sh -e /install\n" +
					"ENV PATH=/root/bin:/root/.cargo/bin:$PATH\nUSER dev\n",
			})
			u := newUser(t, obedient)
			if who != "caller" {
				rootless := strings.Contains(Host(t, "", "docker", "info", "--format={{.SecurityOptions}}"), "rootless")
				if rootless || engineIsPodman(t) || os.Getenv("PADDOCK_TEST_NO_BIND") == "another kernel" {
					t.Skip("this engine's socket is for one user")
				}
				u.demote(dir)
			}
			u.ok("policy", "trust", "--yes", "--cd", dir)
			Equal(t, u.ok("exec", "--cd", dir, "--", "sh", "-c", all), want)
			Equal(t, u.ok("exec", "--cd", dir, "--", "from-bashrc"), "from-bashrc\n")
			r := u.run("run", "--cd", dir, "--mode", "staged", "--verify", "from-profile | rev", "touch new; "+all)
			Contains(t, r.stdout+r.stderr, want, "eliforp-morf")
			if who != "caller" {
				Equal(t, u.run("exec", "--cd", dir, "--", "sh", "-c", "cat /root/.netrc /root/.ssh/config ~/.netrc ~/.ssh/config").stdout, "")
			}
		})
	}
}

func TestRecentFormatsOfGit(t *testing.T) {
	t.Parallel()
	root := Dir(t, nil)
	RecentGit(t, root, `git init -q --ref-format=reftable main; cd main; echo x >file; git add .; git commit -qm first
		git worktree add -q --relative-paths ../side`)
	Contains(t, read(t, root+"/side/.git"), "gitdir: ../main/.git")
	u := newUser(t, obedient).with("PADDOCK_IMAGE=")
	const script = "git status --short; git log --format=%s"
	for _, workspace := range []string{"mirror", "bind"} {
		Put(t, u.config, Files{"config.toml": "sandbox.workspace = '" + workspace + "'"})
		Equal(t, u.ok("exec", "--cd", root+"/main", "--", "sh", "-ec", script), "first\n")
		r := u.run("exec", "--cd", root+"/side", "--mode", "staged", "--", "sh", "-ec", "git commit -q --allow-empty -m second; "+script)
		Equal(t, r.stdout, "second\nfirst\n")
		Lacks(t, r.stderr, "Git does not work")
	}

	// This is how git 2.39 answers.
	old := `FROM ` + Busybox + `
RUN printf '#!/bin/sh\necho "fatal: unknown repository extensions found:" >&2; exit 128' >/bin/git; chmod +x /bin/git`
	Put(t, root+"/side", Files{"Dockerfile": old, ".paddock.toml": "image.dockerfile = 'Dockerfile'"})
	u.ok("policy", "trust", "--yes", "--cd", root+"/side")
	Contains(t, u.run("exec", "--cd", root+"/side", "--", "true").stderr, "relative worktrees, which take git 2.48", "image.setup")
}
