package scaffold

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/text"
)

const noBrowser = "they drive a browser, which the image does not have"

var (
	browserRunner = text.Pattern(`\b(playwright test|cypress (run|open)|wdio|testcafe|nightwatch|karma|ng test|protractor)\b|` +
		`--browser\b`)
	browserImport = text.Pattern(`(from |require\()["'](puppeteer(-core)?|playwright(-core)?|selenium-webdriver)["']`)
)

// leaveOutBrowsers keeps a Node part's command to the tests that need none. If there are no such, it sets the obstacle.
func (p *part) leaveOutBrowsers(f folder, members []string, manager nodeManager) {
	var plain, others []string
	for _, member := range members {
		script := decode[nodePackage](f.sub(member), "package.json").testScript(f.sub(member))
		if script != "" && browserRunner().MatchString(f.sub(member).reach(manager.run+script)) {
			others = append(others, f.path(member))
		} else if script != "" {
			plain = append(plain, "("+enter(".", member)+manager.run+script+")")
		}
	}
	reach := f.reach(p.test)
	// A workspace's command often runs the script of each member.
	runsMembers := len(others) > 0 && first(`(--filter|--recursive|--workspace|workspaces|turbo|lerna|\bnx\b| -r\b)`, reach) != ""
	switch {
	case !runsMembers && !browserRunner().MatchString(reach):
		p.leaveOutBrowserFiles(f, reach, manager)
	case len(plain) == 0:
		p.obstacle = noBrowser
	default:
		p.test = strings.Join(plain, " && ")
		p.noteBrowserTests(strings.Join(others, ", "))
	}
}

// leaveOutBrowserFiles is for a runner such as Jest or Vitest, of whose tests some start a browser by themselves.
// They often do so through a helper beside them, so their whole directory counts.
func (p *part) leaveOutBrowserFiles(f folder, reach string, manager nodeManager) {
	drives := map[string]bool{}
	for _, file := range f.glob("**/*.{test,spec}.{js,ts,jsx,tsx,mjs}") {
		drives[path.Dir(file)] = drives[path.Dir(file)] || browserImport().MatchString(f.read(file))
	}
	dirs := slices.DeleteFunc(slices.Sorted(maps.Keys(drives)), func(dir string) bool { return !drives[dir] })
	if len(dirs) == 0 {
		return
	}
	if len(dirs) == len(drives) {
		p.obstacle = noBrowser
		return
	}
	// Arguments go to the last command of a script, which must be the runner. Any other is trusted to choose its files.
	if first(`(?:^|\n|&& )(vitest)\b[^&|;\n]*\s*$`, reach) == "" {
		return
	}
	if manager.name == "npm" && strings.HasPrefix(p.test, manager.run) {
		p.test += " --"
	}
	for _, dir := range dirs {
		p.test += " --exclude " + text.ShellWord(path.Join(dir, "**"))
	}
	p.noteBrowserTests(f.path(strings.Join(dirs, ", ")))
}

func (p *part) noteBrowserTests(dirs string) {
	p.notes = append(p.notes, "verify leaves out the tests in "+text.Line(dirs, 200)+", since "+noBrowser+".")
}
