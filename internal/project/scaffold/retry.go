package scaffold

import (
	"slices"
	"strings"

	"golang.org/x/mod/semver"
)

// A guess is a version of Python that the project does not name, with the others that it allows.
// Its pinned packages may need another, which only their installation shows.
type guess struct {
	chosen  string
	allowed []string
}

// olderPythons are tried in turn for packages that do not build. Between them they have wheels for most years.
var olderPythons = []string{"3.11", "3.9"}

// After returns a draft that may do better than this one, whose image.setup has failed with some output.
func (d Draft) After(output string) (_ Draft, found bool) {
	old := d.python.chosen
	next := first(`(?i)requires.python\W{0,4}>=?\s*(3\.\d+)`, output)
	if next == "" || semver.Compare("v"+next, "v"+old) <= 0 {
		isOlder := func(release string) bool { return semver.Compare("v"+release, "v"+old) < 0 }
		at := slices.IndexFunc(olderPythons, isOlder)
		const cannotBuild = `(Failed to build|Build failures|not supporting PEP 517|have a source distribution or wheel)`
		if at < 0 || first(cannotBuild, output) == "" {
			return d, false
		}
		next = olderPythons[at]
	}
	if !slices.Contains(d.python.allowed, next) {
		return d, false
	}
	d.Content = strings.ReplaceAll(d.Content, `"python:`+old+`"`, `"python:`+next+`"`)
	d.Notes = []string{"The project names no version of Python, and its packages do not install on " + old +
		". Trying " + next + "."}
	isTried := func(release string) bool { return release == next || release == old }
	d.python = guess{chosen: next, allowed: slices.DeleteFunc(slices.Clone(d.python.allowed), isTried)}
	return d, true
}
