package scaffold

import (
	"slices"
	"strings"

	"github.com/git-pkgs/vers"
)

// allows reports whether a range of versions, in a package manager's own syntax, has any from one release up to the next.
// A range that is empty or cannot be read allows all.
func allows(wanted, scheme, release, next string) bool {
	allowed, err := vers.ParseNative(strings.TrimSpace(wanted), scheme)
	if strings.TrimSpace(wanted) == "" || err != nil {
		return true
	}
	// The library would count the next release's own previews.
	if allowed.Contains(release) || allowed.Contains(next) {
		return true
	}
	return slices.ContainsFunc(allowed.Intervals, func(interval vers.Interval) bool {
		return interval.Min != "" && vers.Compare(interval.Min, release) >= 0 && vers.Compare(interval.Min, next) <= 0
	})
}

// allowsMajor is allows for all of a release such as "22".
func allowsMajor(wanted, scheme, major string) bool {
	return allows(wanted, scheme, major+".0.0", major+".999.999")
}

// allowsMinor is allows for all of a release such as "3.12".
func allowsMinor(wanted, scheme, minor string) bool {
	return allows(wanted, scheme, minor+".0", minor+".999")
}

// chooseRelease returns the first of some releases that is allowed, or "". It prefers one that the project's CI tests.
func chooseRelease(releases, tested []string, isAllowed func(release string) bool) string {
	allowed := slices.DeleteFunc(slices.Clone(releases), func(release string) bool { return !isAllowed(release) })
	for _, release := range allowed {
		isIt := func(version string) bool { return strings.HasPrefix(strings.TrimPrefix(version, "v")+".", release+".") }
		if slices.ContainsFunc(tested, isIt) {
			return release
		}
	}
	return append(allowed, "")[0]
}
