package packages

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	. "github.com/paddock/paddock/internal/testenv"
)

func TestMain(m *testing.M) { Main(m) }

// manifestsWith has, for each kind of manifest, one with the version of a dependency and a setting of another kind to fill in.
var manifestsWith = Files{
	"package.json":   `{"dependencies": {"a": "%s"}, "scripts": {"test": "%s"}}`,
	"composer.json":  `{"require": {"a/a": "%s"}, "scripts": {"test": "%s"}}`,
	"pyproject.toml": "[project]\nname = 'p'\ndependencies = ['a==%s']\n[tool.pytest.ini_options]\naddopts = '%s'\n",
	"Cargo.toml":     "[dev-dependencies]\ntest-case = '%s'\n[lib]\nname = '%s'\n",
	"setup.cfg":      "[options]\ninstall_requires =\n  a==%s\n[tool:pytest]\naddopts = %s\n",
	"build.gradle":   "dependencies {\n  implementation 'g:a:%s'\n}\ntest { exclude '%s' }\n",
	"a/App.csproj":   `<Project><PackageReference Include="A" Version="%s" /><Name>%s</Name></Project>`,
	"pom.xml": "<project><dependencies><dependency><groupId>g</groupId><artifactId>a</artifactId><version>%s</version></dependency>" +
		"</dependencies><properties><skipTests>%s</skipTests></properties></project>",
}

func TestDependenciesAreToldFromOtherSettings(t *testing.T) {
	for file, format := range manifestsWith {
		t.Run(file, func(t *testing.T) {
			old := fmt.Sprintf(format, "1.0", "x")
			upgraded := fmt.Sprintf(format, "2.0", "x")
			reset := fmt.Sprintf(format, "1.0", "y")
			both := fmt.Sprintf(format, "2.0", "y")
			Equal(t, Needs(file, old) == Needs(file, reset), true)
			Equal(t, Needs(file, old) == Needs(file, upgraded), false)
			Equal(t, Needs(file, old) == Needs(file, "\uFEFF"+strings.ReplaceAll(old, "\n", "\r\n")), true)
			Equal(t, OnlyNeedsDiffer(file, old, upgraded), true)
			Equal(t, OnlyNeedsDiffer(file, old, both), false)
			if dependencyPattern(file) == nil {
				joined := WithNeedsOf(file, old, both)
				Equal(t, Needs(file, joined), Needs(file, both))
				Equal(t, OnlyNeedsDiffer(file, old, joined), true)
			}
		})
	}
	// What cannot be read may say anything.
	Equal(t, Needs("package.json", "{"), "{")
	Equal(t, OnlyNeedsDiffer("package.json", "{}", "{"), false)
	Equal(t, Needs("package.json", `{"scripts": {"postinstall": "x"}}`) == Needs("package.json", "{}"), false)
}

func TestOldManifestLosesAnInstallScriptWithItsPackage(t *testing.T) {
	const old = `{"dependencies": {"hooks": "1"}, "scripts": {"prepare": "hooks", "postinstall": "old", "test": "old"}}`
	joined := WithNeedsOf("package.json", old, `{"scripts": {"postinstall": "new", "test": "new"}}`)
	Equal(t, joined, `{"scripts":{"postinstall":"old","test":"old"}}`)
}

func npmLock(entries ...string) string {
	var packages []string
	for _, entry := range entries {
		words := strings.Fields(entry)
		const format = "    \"node_modules/%s\": {\n      \"version\": %q,\n      \"resolved\": \"https://%s/a.tgz\",\n      \"integrity\": %q\n    }"
		packages = append(packages, fmt.Sprintf(format, words[0], words[1], words[2], words[3]))
	}
	return "{\n  \"lockfileVersion\": 3,\n  \"packages\": {\n" + strings.Join(packages, ",\n") + "\n  }\n}\n"
}

func TestCompare(t *testing.T) {
	before := npmLock("gone 1.0.0 example.com sha512-a", "moved 1.0.0 example.com sha512-b", "same 1.0.0 example.com sha512-c",
		"swapped 1.0.0 example.com sha512-d")
	after := npmLock("moved 2.0.0 example.com sha512-e", "new 3.0.0 example.com sha512-f", "same 1.0.0 example.com sha512-c",
		"swapped 1.0.0 example.org sha512-g")
	const want = "[removed gone 1.0.0 moved moved from 1.0.0 to 2.0.0 added new 3.0.0 replaced swapped 1.0.0 by another download of that version]"
	Equal(t, fmt.Sprint(Compare("web/package-lock.json", before, after)), want)
	Equal(t, fmt.Sprint(Compare("package-lock.json", before, "\uFEFF"+strings.ReplaceAll(after, "\n", "\r\n"))), want)
	Equal(t, NewHosts(before, after), []string{"example.org"})
	Equal(t, NewHosts("", `"funding": {"url": "https://example.net/"}`), nil)
	Equal(t, fmt.Sprint(Compare("requirements/test.txt", "", "a==1\n")), "[added a 1]")
	Equal(t, Compare("Dockerfile", "FROM a:1", "FROM a:2"), nil)
}

func TestAnyContentCanBeCompared(t *testing.T) {
	files := strings.Fields("package-lock.json yarn.lock pnpm-lock.yaml bun.lock uv.lock Cargo.lock go.mod go.sum pom.xml Gemfile.lock")
	pieces := []string{"\n", "  ", "\"", "{", "}", ":", "@", "a", "version", "packages:", "[[package]]", "name = ", "\x1b", "(", "node_modules/"}
	rapid.Check(t, func(r *rapid.T) {
		content := strings.Join(rapid.SliceOf(rapid.SampledFrom(pieces)).Draw(r, "content"), "")
		file := rapid.SampledFrom(files).Draw(r, "file")
		Equal(r, Compare(file, content, content), nil)
		Lacks(r, fmt.Sprint(Compare(file, "", content)), "\x1b", "\n")
	})
}

func TestRegistriesThatAProjectNames(t *testing.T) {
	for file, content := range (Files{
		".npmrc":             "@acme:registry=https://user:password@example.com/r/\r\nfund=https://example.org/\n",
		".yarnrc.yml":        "npmScopes:\n  acme:\n    npmRegistryServer: \"https://example.com/r/\"\n",
		"requirements.txt":   "--extra-index-url https://example.com/r/\na @ https://example.org/a.zip\n",
		"pyproject.toml":     "[project.urls]\nurl = 'https://example.org/'\n[[tool.uv.index]]\nname = 'a'\nurl = 'https://example.com/r/'\n",
		"uv.lock":            `source = { registry = "https://example.com/r/" }` + "\n" + `sdist = { url = "https://example.org/a.zip" }`,
		".cargo/config.toml": "[registries.acme]\nindex = \"sparse+https://example.com/r/\"\n",
		"build.gradle.kts":   `repositories { maven { url = uri("https://example.com/r/") } }`,
		"pom.xml": "<url>https://example.org</url><repository><id>a</id><url>https://example.com/r/</url></repository>" +
			"<distributionManagement><repository><url>https://example.org/</url></repository></distributionManagement>",
	}) {
		found := RegistriesIn(file, content)
		if len(found) != 1 || found[0].URL != "https://example.com/r/" {
			t.Errorf("%s names %v", file, found)
		}
	}
}
