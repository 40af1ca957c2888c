package scaffold

import (
	"maps"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/paddock/paddock/internal/host/env"
	"github.com/paddock/paddock/internal/project/mask"
	. "github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/policy"
)

func TestMain(m *testing.M) { Main(m) }

// drafted returns a project's policy as it is loaded, and a text with all that init and `policy show` say of it.
func drafted(t *testing.T, files Files) (policy.Policy, string) {
	t.Helper()
	dir := Dir(t, files)
	draft := Must(Policy(env.Process(), dir))(t)
	Put(t, dir, Files{policy.FileName: draft.Content})
	p := Must(policy.Load(dir, policy.Options{Trusted: func([]policy.Widening) bool { return true }}))(t)
	Must(mask.Inputs(env.Process(), p))(t)
	return p, strings.ReplaceAll(draft.Found+"\n"+strings.Join(draft.Notes, "\n")+"\n"+p.String(), dir, "")
}

const (
	vitest   = `{"scripts": {"test": "vitest"}}`
	hatch    = "[build-system]\nrequires = ['hatchling']\n[project]\nname = 'p'\n"
	javaTest = "src/test/java/ATest.java"
)

// examples maps what a policy must say, in parts that "|" separates, to a project. It must not say a part that starts with "!".
var examples = map[string]Files{
	`no known kind|verify = ""`: {"README": ""},

	`golang:1.25.3"|verify = "go test ./..."`:                   {"go.mod": "module m\n\ngo 1.25.3\n", "a_test.go": ""},
	`golang:1"|image.setup = []`:                                {"go.mod": "module m\ngo 1.16\n", "vendor/modules.txt": ""},
	`verify = "go test ./a/... ./b/..."`:                        {"go.work": "go 1.24\nuse (\n\t./a\n\t./b // c\n)\n", "a/go.mod": "", "b/go.mod": "", "b/b_test.go": ""},
	`"(go test ./...) && (cd 'my lib' && go test ./...)"|!demo`: {"go.mod": "", "a_test.go": "", "my lib/go.mod": "", "my lib/a_test.go": "", "demo/go.mod": "", "demo/a_test.go": ""},

	`node:22|"npm run test"|image.caches = ["node_modules"]`:   {"package.json": vitest, ".nvmrc": "v22.1.0\n", "node_modules/x/package.json": vitest},
	`node:18|pnpm@8|pnpm run test`:                             {"package.json": `{"engines": {"node": "^16 || ^18"}, "scripts": {"test": "jest"}}`, "pnpm-lock.yaml": "lockfileVersion: '6.0'\n"},
	`cli-dist@4.1.0|YARN_NODE_LINKER`:                          {"package.json": `{"packageManager": "yarn@4.1.0+sha224.ab"}`},
	`yarn@1"|"node_modules/.bin/jest"`:                         {"package.json": `{"scripts": {"test": "echo \"Error: no test specified\" && exit 1"}, "devDependencies": {"jest": "1"}}`, "yarn.lock": ""},
	`bun@1|verify = "bun test"`:                                {"package.json": "{}", "bun.lock": "", "a.test.ts": ""},
	`PATH\" && ava"|!run pack`:                                 {"package.json": `{"scripts": {"test": "ava && npm run pack", "pack": "npm install ./x && node x"}}`},
	`Node project|verify = ""`:                                 {"package.json": `{"scripts": {"test": "echo ok"}}`},
	`"npm run build && npm run test"`:                          {"package.json": `{"main": "out/i.js", "scripts": {"build": "tsc", "test": "ava"}}`, ".gitignore": "out\n", "out/i.js": ""},
	`--workspaces --if-present test|"packages/*/node_modules"`: {"package.json": `{"workspaces": {"packages": ["packages/**"]}}`, "packages/a/package.json": vitest},

	`python:3.12|--group test|--reinstall -e .|!--group docs`: {"pyproject.toml": hatch + "[dependency-groups]\ntest = ['pytest', {include-group = 'docs'}]\ndocs = []\n"},
	`python:3.10|poetry install|--with test`:                  {"pyproject.toml": "[tool.poetry.dependencies]\npython = '>=3.8,<3.11'\n[tool.poetry.group.test]\noptional = true\n"},
	`pdm export|--group test &&`:                              {"pyproject.toml": hatch, "pdm.lock": "[metadata]\ngroups = [\"default\", \"doc\", \"test\"]\n"},
	`with Hatch|--extra cli|'freezegun>=1'|!root:uri`:         {"pyproject.toml": hatch + "optional-dependencies.cli = []\n[tool.hatch.envs.test]\nfeatures = ['cli']\ndependencies = ['freezegun>=1', 'x @ {root:uri}']\n"},
	`uv sync|--reinstall -e ./libs/a &&`:                      {"pyproject.toml": "[project]\n[tool.uv.workspace]\nmembers = ['libs/*']\n", "libs/a/pyproject.toml": hatch},
	`-r requirements/test.txt|install mock &&|!docs.txt|!old`: {"setup.py": "", "requirements/test.txt": "", "requirements/docs.txt": "", "tox.ini": "[testenv]\ndeps =\n  mock\n  py27: old\n"},
	`python:3.9|"python manage.py test"`:                      {"requirements.txt": "django\n", "manage.py": "", ".python-version": "3.9.1\n"},
	`verify = "python -m pytest"|!--reinstall`:                {"test_a.py": "", "env/pyvenv.cfg": "", "env/lib/setup.py": ""},
	`toolchains = ["rust:1"]|CARGO_NET_OFFLINE|!cargo test`:   {"pyproject.toml": "[build-system]\nrequires = ['maturin']\n", "Cargo.toml": "", "test_a.py": ""},

	`"cargo test --offline --workspace"`:        {"Cargo.toml": "[workspace]\n"},
	`maven:3-eclipse-temurin-17|clean test"`:    {"pom.xml": "<release>11</release><profiles><release>21</release>", ".mvn/wrapper/maven-wrapper.properties": "/apache-maven-3.9.6-bin.zip"},
	`maven:3-eclipse-temurin-21|clean package`:  {"pom.xml": "<modules></modules><maven.compiler.release>19</maven.compiler.release>"},
	`gradle:8.5-jdk21|--offline cleanTest test`: {"build.gradle.kts": "JavaLanguageVersion.of(21)", "gradle/wrapper/gradle-wrapper.properties": "/gradle-8.5-bin.zip"},
	`git tag|--init-script`:                     {"build.gradle": "", "gradle/version.gradle": "commandLine 'git', 'describe'"},
	`a Maven project|!gradle`:                   {"pom.xml": "", "build.gradle": "", javaTest: ""},
	`name = "python:3.12"|toolchains = ["node:lts"]|(cd api && |(cd web && npm run test)|"web/node_modules"`: {
		"web/package.json": vitest, "web/a.test.ts": "", "api/pyproject.toml": hatch, "api/tests/test_a.py": "",
	},
	`a Go module|!node`:              {"go.mod": "", "a_test.go": "", "package.json": `{"scripts": {"test": "prettier"}}`},
	`package.json could not be read`: {"package.json": "{"},

	`with its devcontainer|"**/go.mod", "tools/*.sh", "etc"]|features are left out: example.com/jq:1`: {
		"go.mod": "", "tools/a.sh": "", "etc/b": "",
		".devcontainer/Dockerfile":        "FROM a\nCOPY --from=x /a /b\nCOPY tools/${NAME}.sh etc /opt/\n",
		".devcontainer/devcontainer.json": `{"features": {"example.com/jq:1": {}}, "build": {"dockerfile": "Dockerfile", "context": "..", "args": {"TZ": "${localEnv:ZONE:UTC}"}},}`,
	},
	`golang:1"|copies gone, which is missing`: {"go.mod": "", "Dockerfile": "FROM a\nCOPY gone /\n", ".devcontainer.json": `{"dockerFile": "Dockerfile"}`},
	`golang:1"|a toolchain from a feature`:    {"go.mod": "", ".devcontainer.json": `{"image": "a", "features": {"example.com/features/go:1": {}}}`},
	`only an editor can fill in`:              {".devcontainer.json": `{"image": "a:${devcontainerId}"}`},
	`made with Compose|db = {image = "postgres:17", port = 5432, env = {N = "1", P = "test"}, ready = "pg_isready -U $P"}|` +
		`cache = {image = "redis", port = 7000, command = ["redis-server", "--port", "7000"]}|web of|!app =|!web =`: {
		".devcontainer/devcontainer.json": `{"dockerComposeFile": ["compose.yml"]}`,
		".devcontainer/compose.yml": `services:
  app: {build: ., image: app, ports: [80]}
  web: {image: nginx, ports: ["8080:80"]}
  DB:
    image: postgres:${VERSION:-17}
    environment: {P: "${PASSWORD:-test}", "N": 1}
    healthcheck: {test: [CMD-SHELL, "pg_isready -U $$P"]}
  cache: {image: redis, command: redis-server --port 7000, ports: [{target: 7000}]}
`,
	},
}

// allExamples has the recipes' and the workflows'.
func allExamples() map[string]Files {
	all := maps.Clone(examples)
	maps.Copy(all, versionExamples)
	maps.Copy(all, workflowExamples)
	return all
}

func TestExamples(t *testing.T) {
	for wanted, files := range allExamples() {
		_, said := drafted(t, files)
		for part := range strings.SplitSeq(wanted, "|") {
			if unwanted, isNegated := strings.CutPrefix(part, "!"); isNegated {
				Lacks(t, said, unwanted)
			} else {
				Contains(t, said, part)
			}
		}
	}
}

func TestFilesAsWindowsSavesThem(t *testing.T) {
	for _, files := range allExamples() {
		saved := Files{}
		for name, content := range files {
			saved[name] = "\uFEFF" + strings.ReplaceAll(content, "\n", "\r\n")
		}
		clean, _ := drafted(t, files)
		got, _ := drafted(t, saved)
		Equal(t, got.Verify, clean.Verify)
		Equal(t, got.Image.Name, clean.Image.Name)
		Equal(t, got.Image.Setup, clean.Image.Setup)
		Equal(t, got.Services, clean.Services)
		Equal(t, got.Env, clean.Env)
	}
}

func TestAnyNameStaysOneWord(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		name := "x" + rapid.StringOfN(rapid.RuneFrom([]rune("a'\"\\$`;*[{ -#é")), 1, 8, -1).Draw(r, "name") + "x"
		p, _ := drafted(t, Files{name + "/package.json": vitest, name + "/a.test.js": ""})
		enter, _, _ := strings.Cut(p.Verify, " && ")
		Equal(r, Host(t, p.Image.Dir, "sh", "-c", enter+" && ls"), "a.test.js\npackage.json\n")
	})
}
