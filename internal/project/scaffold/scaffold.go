// Package scaffold writes a project's first policy, from what its own files say of its toolchains and its tests.
//
// Each toolchain has a recipe, in a file of its own, with a line in the table in recipe.go. A recipe knows how to install
// and test offline. The project's CI then adds what only the project knows: variables, services, and steps before the tests.
package scaffold

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/host/env"
	"github.com/paddock/paddock/internal/text"
)

// Draft is a policy that is yet to be written.
type Draft struct {
	// Content is the text of the file, and Found says what the project was taken for.
	Content, Found string
	// Notes says what the policy leaves out.
	Notes []string

	python guess
}

// A plan is what the policy will say.
type plan struct {
	Steps
	// found says what the project was taken for.
	found               string
	install             string
	python              guess
	reports             []string
	image, devcontainer string
	toolchains          []string
	services            []service
	notes               []string
}

// Policy drafts one for the project in dir.
func Policy(e env.Env, dir string) (Draft, error) {
	top, err := readProject(e, dir)
	if err != nil {
		return Draft{}, err
	}
	p := planFor(top)
	if p.useDevcontainer(top) {
		p.found += ", with its devcontainer"
	}
	return Draft{Content: p.String(), Found: p.found, Notes: slices.Concat(top.faults(), p.notes), python: p.python}, nil
}

func planFor(top folder) *plan {
	parts, notes := findParts(top)
	p := combine(parts)
	p.found = describe(parts)
	p.notes = slices.Concat(p.notes, notes, top.suitesLeftOut(parts), top.emptySubmodules())
	for _, part := range parts {
		p.takeSettings(top, part)
	}
	p.proposeServices(top, parts)
	if p.install != "" {
		p.notes = append(p.notes, "network.packages is on: a delegate that changes files can download from the project's "+
			"package registries, which see the names that it asks for. Remove the line to turn that off.")
	}
	return p
}

// emptySubmodules names those that were never checked out. A sandbox cannot fetch them.
func (f folder) emptySubmodules() (notes []string) {
	for _, dir := range every(`(?m)^\s*path\s*=\s*(.*\S)`, f.read(".gitmodules")) {
		if entries, err := os.ReadDir(filepath.Join(f.root, dir)); err == nil && len(entries) == 0 {
			notes = append(notes, "The submodule "+text.Line(dir, 200)+" is empty. If the tests need it, run: "+
				"git submodule update --init --recursive")
		}
	}
	return notes
}

// combine makes one image of what all the parts need, and one command of their tests.
func combine(parts []part) *plan {
	p := &plan{Steps: Steps{Env: map[string]string{}}}
	var images []toolchain
	var packages, tools, installs, reinstalls, tests []string
	// Where two parts set one variable, the one nearer the top has the say.
	for _, part := range slices.Backward(parts) {
		maps.Copy(p.Env, part.env)
	}
	for _, part := range parts {
		images = append(images, part.images...)
		packages = append(packages, part.packages...)
		tools = append(tools, part.tools...)
		p.Inputs = append(p.Inputs, part.inputs...)
		p.Caches = append(p.Caches, part.caches...)
		if p.python.chosen == "" {
			p.python = part.python
		}
		p.Sources = p.Sources || part.sources
		p.notes = append(p.notes, part.notes...)
		for _, command := range part.install {
			installs = append(installs, enter(".", part.dir)+command)
		}
		if part.reinstall != "" {
			reinstalls = append(reinstalls, enter(".", part.dir)+part.reinstall)
		}
		if part.test != "" {
			tests = append(tests, part.verify())
			p.reports = append(p.reports, part.reports...)
		}
	}
	p.chooseImages(images)
	if len(packages) > 0 {
		tools = slices.Insert(tools, 0, aptInstall(packages))
	}
	p.Setup = unique(append(tools, installs...))
	p.Inputs = unique(p.Inputs)
	p.Caches = unique(p.Caches)
	p.Verify = inTurn(tests)
	p.install = inTurn(reinstalls)
	return p
}

// inTurn joins commands, so that none changes another's directory.
func inTurn(commands []string) string {
	if len(commands) < 2 {
		return strings.Join(commands, "")
	}
	return "(" + strings.Join(commands, ") && (") + ")"
}

// chooseImages takes one image for each language. The base is the one whose tools cannot be copied to another.
func (p *plan) chooseImages(images []toolchain) {
	slices.SortStableFunc(images, func(a, b toolchain) int { return int(b.need - a.need) })
	have := map[string]string{}
	for _, t := range images {
		chosen, known := have[t.language]
		switch {
		case known && chosen != t.image:
			p.notes = append(p.notes, "The image has "+chosen+", although a part of the project asks for "+t.image+".")
			continue
		case known:
		case p.image == "":
			p.image = t.image
		case t.need != anyDebian:
			p.toolchains = append(p.toolchains, t.image)
		}
		have[t.language] = t.image
	}
}

func describe(parts []part) string {
	if len(parts) == 0 {
		return "a project of no known kind"
	}
	var names []string
	for _, part := range parts {
		names = append(names, part.describe())
	}
	return strings.Join(names, ", and ")
}

// unique drops what a list has had already.
func unique(list []string) (kept []string) {
	for _, item := range list {
		if !slices.Contains(kept, item) {
			kept = append(kept, item)
		}
	}
	return kept
}

// Steps is the part of a draft that depends on how a project names its dependencies and its tests.
type Steps struct {
	Verify                string
	Setup, Inputs, Caches []string
	Sources               bool
	Env                   map[string]string
}

// StepsFor returns those of the project in dir.
func StepsFor(e env.Env, dir string) (Steps, error) {
	top, err := readProject(e, dir)
	if err != nil {
		return Steps{}, err
	}
	return planFor(top).Steps, nil
}
