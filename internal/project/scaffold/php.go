package scaffold

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

// phpRecipe is for a project with a composer.json.
//
// PHP comes from Debian, whose packages have each extension ready. The official image would have to compile them.
type phpRecipe struct{}

// A composerPackage is the part of a composer.json that counts.
type composerPackage struct {
	Require    map[string]string
	RequireDev map[string]string `json:"require-dev"`
}

// phpReleases is in the order of preference, and debianWithPHP has the release of Debian that has each.
var (
	phpReleases   = []string{"8.4", "8.2", "7.4"}
	debianWithPHP = map[string]string{"8.4": "trixie", "8.2": "bookworm", "7.4": "bullseye"}
)

// phpPackages has the Debian package of each extension whose name differs.
var phpPackages = map[string]string{
	"dom": "xml", "simplexml": "xml", "xmlreader": "xml", "xmlwriter": "xml", "xsl": "xml",
	"pdo_mysql": "mysql", "mysqli": "mysql", "pdo_pgsql": "pgsql", "pdo_sqlite": "sqlite3",
}

func (phpRecipe) plan(f folder) (part, bool) {
	if !f.has("composer.json") {
		return part{}, false
	}
	manifest := decode[composerPackage](f, "composer.json")
	isAllowed := func(release string) bool { return allowsMinor(manifest.Require["php"], "composer", release) }
	release := chooseRelease(phpReleases, f.testedVersions("php"), isAllowed)
	const install = "composer install --no-interaction --no-progress"
	image := "buildpack-deps:" + cmp.Or(debianWithPHP[release], "trixie")
	p := part{
		name:      "a PHP project",
		images:    []toolchain{{language: "php", image: image, need: wholeImage}},
		packages:  []string{"composer", "php-cli", "php-curl", "php-intl", "php-mbstring", "php-sqlite3", "php-xml", "php-zip"},
		install:   []string{install},
		reinstall: install,
		sources:   true,
		inputs:    f.inputs("composer.json", "composer.lock"),
		caches:    []string{literalGlob(f.path("vendor"))},
		env:       map[string]string{"COMPOSER_ALLOW_SUPERUSER": "1"},
		// The image's list of the project's classes is that of the day when it was built.
		before:   []string{"composer dump-autoload --quiet"},
		reports:  []string{f.path("phpunit-report.xml")},
		hasTests: len(f.glob("{test,tests,Tests,src}/**/*Test.php")) > 0,
	}
	if release == "" {
		p.notes = append(p.notes, "The image has PHP 8.4, since no release of Debian has one that composer.json allows.")
	}
	if f.has("composer.lock") {
		p.reinstall = "composer validate --no-check-all --no-check-publish --check-lock && " + install
	}
	wanted := slices.Concat(slices.Sorted(maps.Keys(manifest.Require)), slices.Sorted(maps.Keys(manifest.RequireDev)))
	for _, extension := range unique(every(`\bext-([a-z0-9_]+)`, strings.Join(wanted, " ")+requiredByLock(f))) {
		p.packages = append(p.packages, "php-"+cmp.Or(phpPackages[extension], extension))
	}
	runner := "phpunit"
	if slices.Contains(wanted, "pestphp/pest") {
		runner = "pest"
	} else if !slices.Contains(wanted, "phpunit/phpunit") && slices.Contains(wanted, "symfony/phpunit-bridge") {
		runner = "simple-phpunit"
	}
	p.test = "vendor/bin/" + runner + " --log-junit phpunit-report.xml"
	if len(f.glob("phpunit*.xml*")) == 0 {
		p.test += " " + cmp.Or(first(`^([^/]+)`, cmp.Or(f.glob("{test,tests,Tests,src}/**/*Test.php")...)), "tests")
	}
	return p, true
}

// requiredByLock returns the names of all that the locked packages require, with a space in front of each.
func requiredByLock(f folder) (names string) {
	var lock struct {
		Packages    []composerPackage
		PackagesDev []composerPackage `json:"packages-dev"`
	}
	_ = json.Unmarshal([]byte(f.read("composer.lock")), &lock) // Composer reports a file that it cannot read
	for _, locked := range slices.Concat(lock.Packages, lock.PackagesDev) {
		names += " " + strings.Join(slices.Sorted(maps.Keys(locked.Require)), " ")
	}
	return names
}
