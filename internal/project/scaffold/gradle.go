package scaffold

import (
	"cmp"
	"fmt"

	"golang.org/x/mod/semver"
)

// gradleRecipe is for a Gradle build, in the version that its wrapper names.
type gradleRecipe struct{}

// ignoreTestFailures lets setup fetch all that the tests need, whether or not they pass.
const ignoreTestFailures = "echo 'allprojects { tasks.withType(Test).configureEach { ignoreFailures = true } }' >/tmp/init.gradle"

func (gradleRecipe) plan(f folder) (part, bool) {
	if !f.has("settings.gradle", "settings.gradle.kts", "build.gradle", "build.gradle.kts") {
		return part{}, false
	}
	version := cmp.Or(f.find("gradle/wrapper/gradle-wrapper.properties", `gradle-(\d+(?:\.\d+)+)-(?:bin|all)`), "8")
	image := fmt.Sprintf("gradle:%s-jdk%d", version, gradleJava(f, "v"+version))
	const gradle = "gradle --no-daemon --console=plain --no-build-cache"
	const fetch = ignoreTestFailures + " && " + gradle + " --init-script /tmp/init.gradle test"
	return part{
		name:    "a Gradle build",
		images:  []toolchain{{language: "java", image: image, need: wholeImage}},
		install: withRepository(f, "**/*.gradle{,.kts}", fetch),
		sources: true,
		inputs:  f.inputs("**/*.gradle", "**/*.gradle.kts", "**/gradle.properties", "**/*.lockfile", "gradle/*.toml"),
		caches:  []string{"/cache"},
		env:     map[string]string{"GRADLE_USER_HOME": "/cache/gradle"},
		// Without cleanTest, results that the user's own run left would count as up to date.
		test:     gradle + " --offline cleanTest test",
		hasTests: hasJavaTests(f),
	}, true
}

// gradleJava returns the release that the build asks for, as far as that version of Gradle runs on it.
func gradleJava(f folder, version string) int {
	builds := f.readAll(f.glob("**/*.gradle{,.kts}")...)
	wanted := cmp.Or(highest(every(`(?:JavaLanguageVersion\.of|jvmToolchain)\((\d+)\)`, builds)), pinnedJava(f))
	if wanted == 0 {
		wanted = max(usualJava, highest(every(`Compatibility\s*=\s*(?:JavaVersion\.VERSION_|["'])?(\d+)`, builds)))
	}
	switch {
	case semver.Compare(version, "v7.3") < 0:
		wanted = min(wanted, 11)
	case semver.Compare(version, "v9") >= 0:
		wanted = max(wanted, usualJava)
	}
	return javaFor(wanted)
}
