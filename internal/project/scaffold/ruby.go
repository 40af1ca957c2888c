package scaffold

import (
	"cmp"
	"strings"
)

// rubyRecipe is for a project with a Gemfile.
type rubyRecipe struct{}

// rubyReleases is in the order of preference.
var rubyReleases = []string{"3.4", "3.3", "4.0", "3.2", "3.1", "3.0", "2.7"}

func (rubyRecipe) plan(f folder) (part, bool) {
	if !f.has("Gemfile") {
		return part{}, false
	}
	p := part{
		name:   "a Ruby project",
		images: []toolchain{{language: "ruby", image: "ruby:" + rubyVersion(f), need: libraries}},
		// A gemspec often asks git for its files.
		install:   []string{"git init -q && bundle install"},
		reinstall: "bundle install",
		sources:   true,
		inputs:    f.inputs("Gemfile", "Gemfile.lock", "*.gemspec"),
		caches:    []string{"/cache"},
		env:       map[string]string{"BUNDLE_PATH": "/cache/bundle", "BUNDLE_APP_CONFIG": "/cache/bundle-settings"},
	}
	if f.has("Gemfile.lock") {
		p.reinstall = "BUNDLE_FROZEN=true bundle install"
	}
	gems := f.readAll(append(f.glob("*.gemspec"), "Gemfile", "Gemfile.lock")...)
	isRails := f.has("bin/rails")
	if isRails {
		p.env["RAILS_ENV"] = "test"
	}
	if isRails && f.has("config/database.yml") {
		p.before = []string{"bundle exec rails db:test:prepare"}
	}
	hasTests := len(f.glob("test/**/{*_test,test_*}.rb")) > 0
	switch {
	case len(f.glob("spec/**/*_spec.rb")) > 0 && strings.Contains(gems, "rspec"):
		p.test = "bundle exec rspec"
		// These drive a browser.
		if isRails && len(f.glob("spec/{system,features}/**/*_spec.rb")) > 0 {
			p.test += " --exclude-pattern 'spec/{system,features}/**/*_spec.rb'"
			p.notes = append(p.notes, "verify leaves out spec/system and spec/features, since the image has no browser.")
		}
		if strings.Contains(gems, "rspec_junit_formatter") {
			p.test += " --format progress --format RspecJunitFormatter --out rspec-report.xml"
			p.reports = []string{f.path("rspec-report.xml")}
		}
	case isRails && hasTests:
		p.test = "bundle exec rails test"
	case first(`(TestTask|task[ (]+:?['"]?(?:test|spec)\b)`, f.read("Rakefile")) != "":
		p.test = "bundle exec rake " + cmp.Or(first(`task[ (]+:?['"]?(test|spec)\b`, f.read("Rakefile")), "test")
	}
	p.hasTests = p.test != ""
	return p, true
}

// rubyVersion is exact where the Gemfile is, since Bundler then refuses any other.
func rubyVersion(f folder) string {
	pinned := cmp.Or(
		first(`(?m)^\s*ruby[ (]+["'](\d+\.\d+(?:\.\d+)?)["']`, f.read("Gemfile")),
		f.find(".ruby-version", `^\D*(\d+\.\d+(?:\.\d+)?)`),
		f.pinned("ruby", `\d+\.\d+`),
	)
	manifests := f.readAll(append(f.glob("*.gemspec"), "Gemfile")...)
	wanted := first(`(?m)(?:required_ruby_version\s*=|^\s*ruby)[^"'\n]*["']([^"']+)`, manifests)
	isAllowed := func(release string) bool { return allowsMinor(wanted, "gem", release) }
	return cmp.Or(pinned, chooseRelease(rubyReleases, f.testedVersions("ruby"), isAllowed), "3")
}
