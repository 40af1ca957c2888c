package scaffold

import (
	"cmp"
	"strconv"
)

// javaReleases are those with long-term support, for which there are images.
var javaReleases = []int{8, 11, 17, 21, 25}

// usualJava compiles for Java 7 and later, and nearly every plug-in runs on it.
const usualJava = 17

// pinnedJava returns the release that the files of a version manager name, or 0.
func pinnedJava(f folder) int {
	release, _ := strconv.Atoi(cmp.Or(
		f.find(".java-version", `^\D*(?:1\.)?(\d+)`),
		f.find(".sdkmanrc", `(?m)^java=(\d+)`),
		f.pinned("java", `\d+`),
	))
	return release
}

// testedJava returns the oldest release on which the project's CI runs its tests, or 0.
func testedJava(f folder) (oldest int) {
	for _, version := range f.testedVersions("java") {
		release := highest([]string{first(`^(?:1\.)?(\d+)`, version)})
		oldest = min(cmp.Or(oldest, release), cmp.Or(release, oldest))
	}
	return oldest
}

// highest returns the greatest of some numbers, or 0.
func highest(numbers []string) (most int) {
	for _, number := range numbers {
		value, _ := strconv.Atoi(number)
		most = max(most, value)
	}
	return most
}

// javaFor returns the first release with an image that is no older than the wanted one.
func javaFor(wanted int) int {
	for _, release := range javaReleases {
		if release >= wanted {
			return release
		}
	}
	return wanted
}

// withRepository puts makeRepository in front of a command if a build's files mention git.
func withRepository(f folder, files, command string) []string {
	if first(`(?i)(["'>]git[ "'<]|git.?(commit|version)|grgit|buildnumber|axion)`, f.readAll(f.glob(files)...)) == "" {
		return []string{command}
	}
	return []string{makeRepository, command}
}

func hasJavaTests(f folder) bool {
	return len(f.glob("**/src/*[tT]est/**/*.{java,kt,groovy,scala}")) > 0 || len(f.glob("**/*Test.java")) > 0
}
