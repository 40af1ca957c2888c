//go:build projects

package e2e

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/store"
	. "github.com/paddock/paddock/internal/testenv"
)

// A packageManager is a project that uses one, and a delegate's commands for it.
type packageManager struct {
	image string
	files Files
	// tool installs it outside Paddock. Lock then writes the lock file, and frozen installs from that without changing it.
	tool, lock, frozen string
	// good adds a package, uses it, and moves another to a version that works. Added names the first.
	good, added string
	// breaking moves that one to a version without what the project uses. Stale changes only the manifest.
	breaking, stale string
}

func nodeManager(pin, tool, lock, frozen, add string) packageManager {
	return packageManager{
		image: "node", tool: tool, lock: lock, frozen: frozen, added: "is-number",
		files: Files{
			"package.json": `{"name": "app", "version": "1.0.0", ` + pin + `"scripts": {"test": "node --test"}, "dependencies": {"uuid": "3.3.2"}}`,
			"app.js":       "module.exports = require('uuid/v4')().length\n",
			"app.test.js":  "require('node:test')('it', () => require('node:assert').equal(require('./app'), 36))\n",
			".gitignore":   "node_modules\n.yarn\n.pnp.*\n",
		},
		good:     add + ` is-number uuid@3.4.0 && echo "require('is-number')" >>app.js && node app.js`,
		breaking: add + " uuid@9.0.1",
		stale:    "sed -i s/3.3.2/3.4.0/ package.json",
	}
}

func pythonManager(files Files, tool, lock, frozen, add string) packageManager {
	return packageManager{
		image: "python", tool: tool, lock: lock, frozen: frozen, added: "six",
		files: together(files, Files{
			"app.py":      "from itsdangerous import JSONWebSignatureSerializer\n",
			"test_app.py": "def test_it():\n    import app\n",
			".gitignore":  "__pycache__\n.venv\n.pytest_cache\n",
		}),
		good:     add + " six itsdangerous==2.0.1 && echo 'import six' >>app.py && python app.py",
		breaking: add + " itsdangerous==2.2.0",
		stale:    "sed -i s/2.0.0/2.0.1/ pyproject.toml",
	}
}

func packageManagers() map[string]packageManager {
	const project = "[project]\nname = 'app'\nversion = '1'\nrequires-python = '>=3.10'\ndependencies = ['itsdangerous==2.0.0']\n"
	const pom = `<project><modelVersion>4.0.0</modelVersion><groupId>example</groupId><artifactId>app</artifactId><version>1</version>
		<dependencies>
		<dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.13.2</version></dependency>
		<dependency><groupId>com.google.guava</groupId><artifactId>guava</artifactId><version>19.0</version></dependency>
		</dependencies></project>`
	guava := Files{
		"src/main/java/App.java": "class App { static String name() { return com.google.common.base.Objects.toStringHelper(\"a\").toString(); } }\n",
		"src/test/java/AppTest.java": "public class AppTest { @org.junit.Test public void it() { " +
			"org.junit.Assert.assertEquals(\"a{}\", App.name()); } }\n",
		".gitignore": "target\nbuild\n.gradle\n",
	}
	const usesLang = "echo 'class Blank { String s = org.apache.commons.lang3.StringUtils.trim(null); }' >>src/main/java/App.java"
	pip := pythonManager(Files{"requirements.txt": "itsdangerous==2.0.0\n"}, "true", "true", "pip install -r requirements.txt",
		`add() { pip install "$@" && pip freeze | grep -E '^(six|itsdangerous)=' >requirements.txt; }; add`)
	pip.stale = "echo itsdangerous==99.0.0 >requirements.txt"
	return map[string]packageManager{
		"npm":  nodeManager("", "true", "npm install", "npm ci", "npm install"),
		"pnpm": nodeManager(`"packageManager": "pnpm@10.17.1", `, "npm i -g pnpm@10.17.1", "pnpm install", "pnpm install --frozen-lockfile", "pnpm add"),
		"yarn": nodeManager("", "true", "yarn install", "yarn install --frozen-lockfile", "yarn add"),
		"yarn 4": nodeManager(`"packageManager": "yarn@4.4.1", `, "npm i -g --force @yarnpkg/cli-dist@4.4.1", "yarn install",
			"yarn install --immutable", "yarn add"),
		"uv":  pythonManager(Files{"pyproject.toml": project}, "pip install uv", "uv lock", "uv sync --locked", "uv add"),
		"pip": pip,
		"poetry": pythonManager(Files{"pyproject.toml": project}, "pip install uv && uv tool install poetry && PATH=$PATH:~/.local/bin",
			"poetry lock", "poetry check --lock && poetry install --no-root", "poetry add"),
		"go": {
			image: "golang", tool: "true", lock: "go mod tidy", frozen: "go build -mod=readonly ./... && go mod verify", added: "github.com/google/uuid",
			files: Files{
				"go.mod":      "module example.com/app\n\ngo 1.24\n\nrequire github.com/satori/go.uuid v1.1.0\n",
				"app.go":      "package app\n\nimport uuid \"github.com/satori/go.uuid\"\n\nvar ID = uuid.NewV4().String()\n",
				"app_test.go": "package app\n\nimport \"testing\"\n\nfunc TestID(t *testing.T) {\n\tif len(ID) != 36 {\n\t\tt.Fail()\n\t}\n}\n",
			},
			good: `printf 'package app\nimport _ "github.com/google/uuid"\n' >more.go && ` +
				"go get github.com/google/uuid@v1.6.0 github.com/satori/go.uuid@v1.2.0 && go build ./...",
			breaking: "go get github.com/satori/go.uuid@v1.2.1-0.20181028125025-b2ce2384e17b",
			stale:    "sed -i s/v1.1.0/v1.2.0/ go.mod",
		},
		"cargo": {
			image: "rust", tool: "true", lock: "cargo generate-lockfile", frozen: "cargo fetch --locked", added: "hex",
			files: Files{
				"Cargo.toml": "[package]\nname = \"app\"\nversion = \"1.0.0\"\nedition = \"2021\"\n\n[dependencies]\nitoa = \"=0.4.7\"\n",
				"src/lib.rs": "pub fn write(to: &mut Vec<u8>) -> usize { itoa::write(to, 42).unwrap() }\n",
				"tests/a.rs": "#[test]\nfn it() { assert_eq!(app::write(&mut vec![]), 2) }\n",
			},
			good:     "cargo add hex itoa@=0.4.8 && echo 'pub use hex;' >>src/lib.rs && cargo check",
			breaking: "cargo add itoa@1 && cargo fetch",
			stale:    "sed -i s/0.4.7/0.4.8/ Cargo.toml",
		},
		"maven": {
			image: "maven", tool: "true", lock: "true", frozen: "mvn --batch-mode --quiet --strict-checksums compile",
			added: "org.apache.commons:commons-lang3", files: together(guava, Files{"pom.xml": pom}),
			good: "sed -i -e s/19.0/20.0/ -e 's|<dependencies>|&<dependency><groupId>org.apache.commons</groupId><artifactId>commons-lang3</artifactId>" +
				"<version>3.14.0</version></dependency>|' pom.xml && " + usesLang + " && mvn --batch-mode --quiet compile",
			breaking: "sed -i s/19.0/21.0/ pom.xml",
		},
		"gradle": {
			image: "gradle", tool: "true", lock: "true", frozen: "gradle --no-daemon --quiet classes", added: "org.apache.commons:commons-lang3",
			files: together(guava, Files{"build.gradle": "plugins { id 'java' }\nrepositories { mavenCentral() }\n" +
				"dependencies {\n  testImplementation 'junit:junit:4.13.2'\n  implementation 'com.google.guava:guava:19.0'\n}\n"}),
			good: `sed -i -e s/19.0/20.0/ -e "s|^dependencies {|&\n  implementation 'org.apache.commons:commons-lang3:3.14.0'|" build.gradle && ` +
				usesLang + " && gradle --no-daemon --quiet classes",
			breaking: "sed -i s/19.0/21.0/ build.gradle",
		},
	}
}

// outside runs a script in a plain container with the network, on a copy of a project. It then copies the lock file back.
func (m packageManager) outside(t *testing.T, dir, script string) {
	const locks = "package-lock.json pnpm-lock.yaml yarn.lock uv.lock poetry.lock go.mod go.sum Cargo.lock"
	line := fmt.Sprintf("cp -r /project /app && cd /app && %s && %s && for f in %s; do [ ! -e $f ] || cp $f /project; done", m.tool, script, locks)
	network := "--network=" + cmp.Or(os.Getenv("PADDOCK_BUILD_NETWORK"), "default")
	Host(t, dir, "docker", "run", "--rm", network, "--volume", dir+":/project", "paddock-test:"+m.image, "sh", "-c", line)
}

func TestToolchainDelegateChangesDependencies(t *testing.T) {
	for name, m := range packageManagers() {
		t.Run(name, func(t *testing.T) {
			u := newUser(t, obedient)
			dir := Repo(t, m.files)
			m.outside(t, dir, m.lock)
			u.initialised(dir)
			commit := func() {
				Host(t, dir, "sh", "-c", "git add -A && git -c user.name=a -c user.email=a@example.com commit -qm next")
			}
			commit()
			delegate := func(work string, want store.Verdict) verified {
				t.Helper()
				ran := u.run("run", "--json", "--cd", dir, "--mode", "staged", "--repairs=0", "("+work+") && echo worked")
				got := decode[verified](t, ran.stdout)
				if got.Verify.Verdict != want || !strings.Contains(got.FinalMessage, "worked") {
					t.Fatalf("%s: the verdict is %q, want %s\n%s%s", work, got.Verify.Verdict, want, ran.stdout, ran.stderr)
				}
				return got
			}
			delegate(m.breaking, store.Failing)
			if m.stale != "" {
				delegate(m.stale, store.Failing)
			}
			good := delegate(m.good, store.Passed)
			Contains(t, good.Changes.Summary, "added "+m.added, "moved ")
			Lacks(t, fmt.Sprint(good.Notices), "refused")
			Lacks(t, u.ok("diff", good.SessionID), "127.", "localhost", ".paddock")
			u.ok("apply", good.SessionID)

			commit()
			m.outside(t, dir, m.frozen)
			Equal(t, Host(t, dir, "git", "status", "--porcelain"), "")
			next := u.run("verify", "--cd", dir)
			Equal(t, next.code, 0)
			Lacks(t, next.stderr, "image.setup")
		})
	}
}
