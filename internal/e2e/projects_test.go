//go:build projects

package e2e

import (
	"os"
	"regexp"
	"strings"
	"testing"

	. "github.com/paddock/paddock/internal/testenv"
)

var officialImage = regexp.MustCompile(`"(golang|node|python|rust|maven|gradle|ruby|buildpack-deps):[\w.-]+"`)

// initialised gives a project the policy that init writes, on the images of scripts/language-images, and trusts it.
func (u *user) initialised(dir string) string {
	u.ok("init", "--cd", dir)
	Put(u.t, dir, Files{".paddock.toml": officialImage.ReplaceAllString(read(u.t, dir+"/.paddock.toml"), `"paddock-test:$1"`)})
	u.ok("policy", "trust", "--yes", "--cd", dir)
	return dir
}

func under(dir string, files Files) Files {
	moved := Files{}
	for name, content := range files {
		moved[dir+"/"+name] = content
	}
	return moved
}

// Each project has a file whose name starts with "answer". Its tests pass while that has 42, and fail with 41.
var (
	goModule = Files{
		"go.mod":    "module example.com/m\ngo 1.24\n",
		"answer.go": "package m\nconst Answer = 42\n",
		"m_test.go": "package m\nimport \"testing\"\nfunc TestAnswer(t *testing.T) { if Answer != 42 { t.Fail() } }\n",
	}
	// The host's node_modules is for another system.
	typeScript = Files{
		"package.json": `{"type": "module", "scripts": {"test": "vitest"},
			"dependencies": {"ms": "2"}, "devDependencies": {"@types/ms": "2", "vitest": "3", "vite": "6"}}`,
		"src/answer.ts":                "import ms from 'ms'\nexport const answer: number = ms('42ms')\n",
		"src/all.test.ts":              "import {test, expect} from 'vitest'\nimport {answer} from './answer'\ntest('it', () => expect(answer).toBe(42))\n",
		"node_modules/ms/package.json": `{"main": "index.js"}`,
		"node_modules/ms/index.js":     "throw new Error('built for macOS')",
	}
	pythonPackage = Files{
		"src/demo/__init__.py": "",
		"src/demo/answer.py":   "ANSWER = 42\n",
		"tests/test_it.py": "import importlib.metadata, six\nfrom demo.answer import ANSWER\n" +
			"def test_it():\n    assert (ANSWER, importlib.metadata.version('demo')) == (42, '1.2')\n",
		".venv/pyvenv.cfg": "home = /opt/homebrew/bin\n",
	}
	cProgram = Files{
		"answer.c":   "int answer(void) { return 42; }\n",
		"check_it.c": "int answer(void);\nint main(void) { return answer() != 42; }\n",
	}
	java = Files{
		"src/main/java/answer.java":     "class answer { static int get() { return 42; } }",
		"src/test/java/AnswerTest.java": "public class AnswerTest { @org.junit.Test public void it() { org.junit.Assert.assertEquals(42, answer.get()); } }",
	}
)

// nodeWorkspace has a package that is built, and one whose test imports that. The host has an old build.
func nodeWorkspace(manager, protocol string) Files {
	return Files{
		".gitignore":   "dist\nnode_modules\n",
		"package.json": `{"name": "top", "private": true, "workspaces": ["packages/*"]` + manager + `}`,
		"packages/lib/package.json": `{"name": "@demo/lib", "version": "1.0.0", "main": "dist/index.js",
			"scripts": {"build": "mkdir -p dist && cp answer.js dist/index.js"}, "dependencies": {"ms": "2"}}`,
		"packages/lib/answer.js":     "module.exports = require('ms')('42ms')",
		"packages/lib/dist/index.js": "module.exports = 42",
		"packages/app/package.json": `{"name": "app", "version": "1.0.0", "scripts": {"test": "node --test"},
			"dependencies": {"@demo/lib": "` + protocol + `*"}}`,
		"packages/app/app.test.js": "require('node:test')('it', () => require('node:assert').equal(require('@demo/lib'), 42))",
	}
}

// yarnLock is that of nodeWorkspace. Since version 2, Yarn runs no script without one.
const yarnLock = `__metadata:
  version: 8
"@demo/lib@workspace:*, @demo/lib@workspace:packages/lib":
  {version: 0.0.0-use.local, resolution: "@demo/lib@workspace:packages/lib", dependencies: {ms: "npm:2"}, languageName: unknown, linkType: soft}
"app@workspace:packages/app":
  {version: 0.0.0-use.local, resolution: "app@workspace:packages/app", dependencies: {"@demo/lib": "workspace:*"}, languageName: unknown, linkType: soft}
"ms@npm:2":
  {version: 2.1.3, resolution: "ms@npm:2.1.3", languageName: node, linkType: hard}
"top@workspace:.":
  {version: 0.0.0-use.local, resolution: "top@workspace:.", languageName: unknown, linkType: soft}
`

func pyproject(requires, backend, rest string) Files {
	return Files{"pyproject.toml": "[build-system]\nrequires = ['" + requires + "']\nbuild-backend = '" + backend + "'\n" +
		"[project]\nname = 'demo'\nversion = '1.2'\nrequires-python = '>=3.10'\ndependencies = ['six']\n" + rest}
}

func smallProjects() map[string]Files {
	extension := together(pythonPackage, pyproject("setuptools", "setuptools.build_meta", "[dependency-groups]\ntest = ['pytest']\n"), Files{
		"setup.py": "from setuptools import *\nsetup(ext_modules=[Extension('demo.answer', ['src/demo/answer.c'])])\n",
		"src/demo/answer.c": `#include <Python.h>
			static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "answer"};
			PyMODINIT_FUNC PyInit_answer(void) { PyObject *m = PyModule_Create(&definition); PyModule_AddIntConstant(m, "ANSWER", 42); return m; }`,
	})
	delete(extension, "src/demo/answer.py")
	return map[string]Files{
		"go workspace":   together(under("lib", goModule), Files{"go.work": "go 1.24\nuse ./lib\n"}),
		"npm":            typeScript,
		"pnpm workspace": together(nodeWorkspace("", "workspace:"), Files{"pnpm-workspace.yaml": "packages: ['packages/*']\n"}),
		"yarn workspace": nodeWorkspace(`, "packageManager": "yarn@1.22.22"`, ""),
		"yarn 4":         together(nodeWorkspace(`, "packageManager": "yarn@4.4.1"`, "workspace:"), Files{"yarn.lock": yarnLock}),
		"bun": {
			"package.json": `{"dependencies": {"ms": "2"}}`, "bunfig.toml": "",
			"answer.ts":   "import ms from 'ms'\nexport const answer = ms('42ms')\n",
			"all.test.ts": "import {test, expect} from 'bun:test'\nimport {answer} from './answer'\ntest('it', () => expect(answer).toBe(42))\n",
		},
		"pip with C": extension,
		"uv workspace": together(under("libs/demo", together(pythonPackage, pyproject("hatchling", "hatchling.build", ""))),
			Files{"pyproject.toml": "[tool.uv.workspace]\nmembers = ['libs/*']\n"}),
		"poetry": together(pythonPackage, pyproject("poetry-core", "poetry.core.masonry.api", "[tool.poetry.group.test.dependencies]\npytest = '*'\n")),
		"pdm":    together(pythonPackage, pyproject("pdm-backend", "pdm.backend", "[tool.pdm.dev-dependencies]\ntest = ['pytest']\n")),
		"hatch":  together(pythonPackage, pyproject("hatchling", "hatchling.build", "[tool.hatch.envs.default]\ndependencies = ['pytest']\n")),
		"cargo workspace": {
			"Cargo.toml":        "[workspace]\nmembers = ['lib']\nresolver = '2'\n",
			"lib/Cargo.toml":    "[package]\nname = 'demo'\nversion = '1.0.0'\nedition = '2021'\n[dependencies]\nitoa = '1'\n",
			"lib/src/answer.rs": "pub const ANSWER: u8 = 42;\n",
			"lib/src/lib.rs":    "pub mod answer;\n#[test]\nfn it() { assert_eq!(itoa::Buffer::new().format(answer::ANSWER), \"42\") }\n",
		},
		"maven": together(java, Files{"pom.xml": `<project><modelVersion>4.0.0</modelVersion>
			<groupId>example</groupId><artifactId>demo</artifactId><version>1</version><dependencies><dependency>
			<groupId>junit</groupId><artifactId>junit</artifactId><version>4.13.2</version></dependency></dependencies></project>`}),
		"gradle": together(java, Files{"build.gradle": "plugins { id 'java' }\nrepositories { mavenCentral() }\n" +
			"dependencies { testImplementation 'junit:junit:4.13.2' }\n"}),
		"make": together(cProgram, Files{"Makefile": "check_it: answer.o check_it.o\ntest: check_it\n\t./check_it\n"}),
		"cmake": together(cProgram, Files{"CMakeLists.txt": "cmake_minimum_required(VERSION 3.20)\nproject(demo C)\nenable_testing()\n" +
			"add_executable(check_it answer.c check_it.c)\nadd_test(NAME it COMMAND check_it)\n"}),
		"bundler": {
			"Gemfile":         "source 'file:///mirror'\ngem 'rspec'\n",
			"lib/answer.rb":   "ANSWER = 42\n",
			"spec/it_spec.rb": "require 'answer'\nRSpec.describe('it') { it('is') { expect(ANSWER).to eq(42) } }\n",
		},
		"two languages": together(under("api", goModule), under("web", typeScript)),
	}
}

func TestToolchainRecipes(t *testing.T) {
	for name, files := range smallProjects() {
		t.Run(name, func(t *testing.T) {
			u := newUser(t, obedient)
			dir := u.initialised(Repo(t, files))
			u.ok("verify", "--cd", dir)
			broken := 0
			for file, content := range files {
				if !strings.Contains("/"+file, "/answer.") {
					continue
				}
				Put(t, dir, Files{file: strings.Replace(content, "42", "41", 1)})
				r := u.run("verify", "--cd", dir)
				Contains(t, r.stderr, "the tests failed")
				Lacks(t, r.stderr, "image.setup")
				Equal(t, r.code, 1)
				Put(t, dir, Files{file: content})
				broken++
			}
			Equal(t, broken > 0, true)
			r := u.run("run", "--cd", dir, "--mode", "staged", "echo >> README.md")
			Contains(t, r.stderr, "run by Paddock: exit code 0", "1 file")
		})
	}
}

func TestToolchainRunnersThatFindNoTests(t *testing.T) {
	for _, files := range []Files{
		{"go.mod": goModule["go.mod"], "answer.go": goModule["answer.go"]},
		{"package.json": `{"scripts": {"test": "node --test"}}`},
		{"Cargo.toml": "[package]\nname = 'demo'\nversion = '1.0.0'\n", "src/lib.rs": ""},
	} {
		u := newUser(t, obedient)
		r := u.run("verify", "--cd", u.initialised(Dir(t, files)))
		Equal(t, r.code, 1)
		Contains(t, r.stderr, "found no tests")
	}
}

func TestToolchainRealProjects(t *testing.T) {
	for name, want := range map[string]string{"go": "ok  \tgithub.com/spf13/cobra/doc", "node": "# ok"} {
		dir := Dir(t, nil)
		Check(t, os.CopyFS(dir, os.DirFS(os.Getenv("PADDOCK_TEST_PROJECTS")+"/"+name)))
		u := newUser(t, obedient)
		r := u.run("run", "--cd", u.initialised(dir), "--mode", "staged", "echo >> README.md")
		Contains(t, r.stderr, "run by Paddock: exit code 0", want)
	}
}
