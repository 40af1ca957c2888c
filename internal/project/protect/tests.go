package protect

import (
	"github.com/paddock/paddock/internal/project/ignore"
	"github.com/paddock/paddock/internal/text"
)

var (
	tests = ignore.Folded(
		"*_test.*", "*_tests.*", "*-test.*", "*_unittest.*", "test_*", "test-*", "test.*", "tests.*",
		"*.test.*", "*.test-d.*", "*.spec.*", "*_spec.*", "*.cy.*", "*.e2e.*", "*.e2e-spec.*",
		"run_test", "run_tests", "run-tests", "run-tests.*", "runtests", "runtests.*",
		"*.bats", "*.feature", "*.t", "*.phpt", "*.tftest.hcl",
		"test/", "tests/", "__tests__/", "spec/", "specs/", "e2e/", "cypress/", "*.tests/", "*.test/", "*.unittests/",
		"*_tests/", "*-tests/",
		// What tests compare with, or are given.
		"testdata/", "__fixtures__/", "__mocks__/", "__snapshots__/", "*-snapshots/", "*.snap", "*.ambr", "*.golden",
	)
	// In these names only a capital tells a test from a word such as "latest".
	testClasses = text.Pattern(`(^|/)(Test[A-Z]\w*|\w*(Tests?|TestCase|Spec|IT))` +
		`\.(java|kt|scala|groovy|cs|fs|vb|swift|php|m|cpp|cc)$|(^|/)\w+Tests/|(^|/)src/\w+Test/`)

	testSetup = ignore.Folded(
		"Makefile", "GNUmakefile", "*.mk", "Justfile", "Taskfile.y*ml", "Rakefile", "CMakeLists.txt", "meson.build",
		"conftest.py", "pytest.ini", ".pytest.ini", "pytest.toml", "tox.ini", "setup.cfg", "pyproject.toml", "noxfile.py",
		"sitecustomize.py", "usercustomize.py", "*.pth", ".coveragerc", "mypy.ini", "ruff.toml", ".ruff.toml", ".flake8",
		"package.json", ".npmrc", "bunfig.toml", "deno.json*", "tsconfig*.json", "node_modules/",
		"jest.*", "vitest.*", "vite.config.*", "setupTests.*", ".mocharc*", "karma.conf.*", "ava.config.*", ".taprc",
		"playwright.config.*", "cypress.config.*", "babel.config.*", ".babelrc*",
		"eslint.config.*", ".eslintrc*", ".eslintignore",
		"go.mod", "go.work", ".golangci.*", "Cargo.toml", ".cargo", "nextest.toml",
		"pom.xml", ".mvn", "mvnw", "*.gradle", "*.gradle.kts", "gradle.properties", "gradlew",
		".rspec", "phpunit.xml*", "*.runsettings",
	)
)

// IsTest reports whether a slash-separated path has the name of a test, or of a test's data.
func IsTest(file string) bool {
	return tests.Covers(canonical(file), false) || testClasses().MatchString(file)
}

// IsTestSetup reports whether a file can decide which tests run, and how.
func IsTestSetup(file string) bool { return testSetup.Covers(canonical(file), false) }
