package scaffold

import (
	"cmp"
	"fmt"

	"golang.org/x/mod/semver"
)

// gradleRecipe is for a Gradle build, in the version that its wrapper names.
type gradleRecipe struct{}

// runNoTests lets Gradle fetch all that the tests need, which it does only as it comes to run them.
const runNoTests = "echo 'allprojects { tasks.withType(Test).configureEach { filter.includeTestsMatching(\"noTest\"); " +
	"filter.failOnNoMatchingTests = false; ignoreFailures = true } }' >/tmp/init.gradle"

func (gradleRecipe) plan(f folder) (part, bool) {
	if !f.has("settings.gradle", "settings.gradle.kts", "build.gradle", "build.gradle.kts") {
		return part{}, false
	}
	version := cmp.Or(f.find("gradle/wrapper/gradle-wrapper.properties", `gradle-(\d+(?:\.\d+)+)-(?:bin|all)`), "8.14")
	const gradle = "gradle --no-daemon --console=plain --no-build-cache"
	const fetch = runNoTests + " && " + gradle + " --init-script /tmp/init.gradle test"
	wanted, isToolchain := gradleJava(f)
	oldest, newest := javaOfGradle("v" + version)
	release := min(max(wanted, oldest), newest)
	p := part{
		name:      "a Gradle build",
		images:    []toolchain{{language: "java", image: fmt.Sprintf("gradle:%s-jdk%d", version, release), need: bare}},
		install:   withRepository(f, "**/*.gradle{,.kts}", fetch),
		reinstall: fetch + " clean", // or the tests would not read the sources, which they must to speak for them
		sources:   true,
		inputs:    f.inputs("**/*.gradle", "**/*.gradle.kts", "**/gradle.properties", "**/*.lockfile", "gradle/*.toml"),
		caches:    []string{"/cache"},
		env:       map[string]string{"GRADLE_USER_HOME": "/cache/gradle"},
		// Without cleanTest, results that the user's own run left would count as up to date.
		test:     gradle + " --offline cleanTest test",
		hasTests: hasJavaTests(f),
	}
	// Gradle runs on one JDK, and can build with another.
	if isToolchain && wanted != release {
		p.images = append(p.images, toolchain{language: "second java", image: fmt.Sprint("eclipse-temurin:", wanted), need: bare})
	}
	return p, true
}

// gradleJava returns the release that the build asks for, and whether it takes no other.
func gradleJava(f folder) (release int, isToolchain bool) {
	builds := f.readAll(f.glob("**/*.gradle{,.kts}")...)
	if wanted := highest(every(`(?:JavaLanguageVersion\.of|jvmToolchain)\((\d+)\)`, builds)); wanted > 0 {
		return javaFor(wanted), true
	}
	compatible := highest(every(`Compatibility\s*=\s*(?:JavaVersion\.VERSION_|["'])?(\d+)`, builds))
	return javaFor(cmp.Or(pinnedJava(f), max(usualJava, compatible, testedJava(f)))), false
}

// javaOfGradle returns the releases of Java with which a version of Gradle has an image.
func javaOfGradle(version string) (oldest, newest int) {
	switch isBefore := func(other string) bool { return semver.Compare(version, other) < 0 }; {
	case isBefore("v5"):
		return 8, 8
	case isBefore("v7.3"):
		return 8, 11
	case isBefore("v8.5"):
		return 8, 17
	case isBefore("v9"):
		return 8, 21
	case isBefore("v9.1"):
		return 17, 21
	}
	return 17, 25
}
