package policy

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

var verifyKeys = []key{
	{
		name: "verify",
		doc:  "The command that Paddock runs after a delegate has changed files",
		kind: stringKind,
		set:  setVerify,
		show: func(p *Policy) string { return strconv.Quote(p.Verify) },
	},
	stringList{
		name:         "verify_reports",
		doc:          "Globs for the JUnit files that verify writes, if Paddock does not know its test runner",
		needsNoTrust: true,
		field:        func(p *Policy) *[]string { return &p.VerifyReports },
		written:      func(f *file) []string { return f.VerifyReports },
		checkEntry:   checkReportGlob,
	}.key(),
	stringList{
		name:         "known_failures",
		doc:          "Tests that do not count for a verdict",
		needsNoTrust: true,
		field:        func(p *Policy) *[]string { return &p.KnownFailures },
		written:      func(f *file) []string { return f.KnownFailures },
		checkEntry:   checkKnownFailure,
	}.key(),
	{
		name: "install",
		doc:  "The command that installs the project's packages in a sandbox, after their manifests have changed",
		kind: stringKind,
		set:  setInstall,
		show: func(p *Policy) string { return strconv.Quote(p.Install) },
	},
}

func setVerify(p *Policy, f *file) (widens bool, _ error) {
	p.Verify = strings.TrimSpace(f.Verify)
	p.VerifyDir = f.dir
	// The user's own settings are for every project.
	if f.isUsers {
		p.VerifyDir = ""
	}
	return true, nil
}

func setInstall(p *Policy, f *file) (widens bool, _ error) {
	p.Install = strings.TrimSpace(f.Install)
	p.InstallDir = f.dir
	if f.isUsers {
		p.InstallDir = ""
	}
	return true, nil
}

func checkReportGlob(glob string) error {
	if !doublestar.ValidatePattern(glob) || strings.Contains(glob, `\`) || strings.HasSuffix(glob, "/") {
		return fmt.Errorf(`has %q, which can match no file; use a glob with forward slashes, such as "reports/*.xml"`, glob)
	}
	return nil
}

func checkKnownFailure(name string) error {
	if strings.Trim(name, "*:/ ") == "" {
		return fmt.Errorf(`has %q, with which no test would count; name a test as `+"`paddock verify`"+` does`, name)
	}
	return nil
}
