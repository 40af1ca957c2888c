// Package scaffold writes a project's first policy, from what its own files say of its toolchains and its tests.
//
// Each toolchain has a recipe, in a file of its own, with a line in the table in recipe.go.
package scaffold

import (
	"maps"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/host/env"
)

// Draft is a policy that is yet to be written.
type Draft struct {
	// Content is the text of the file, and Found says what the project was taken for.
	Content, Found string
	// Notes says what the policy leaves out.
	Notes []string
}

// A plan is what the policy will say.
type plan struct {
	Steps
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
	parts, notes := findParts(top)
	p := combine(parts)
	p.notes = append(p.notes, notes...)
	found := describe(parts)
	if p.useDevcontainer(top) {
		found += ", with its devcontainer"
	}
	p.proposeServices(top)
	return Draft{Content: p.String(), Found: found, Notes: slices.Concat(top.faults(), p.notes)}, nil
}

// combine makes one image of what all the parts need, and one command of their tests.
func combine(parts []part) *plan {
	p := &plan{Steps: Steps{Env: map[string]string{}}}
	var images []toolchain
	var tools, installs, tests []string
	// Where two parts set one variable, the one nearer the top has the say.
	for _, part := range slices.Backward(parts) {
		maps.Copy(p.Env, part.env)
	}
	for _, part := range parts {
		images = append(images, part.images...)
		tools = append(tools, part.tools...)
		p.Inputs = append(p.Inputs, part.inputs...)
		p.Caches = append(p.Caches, part.caches...)
		p.Sources = p.Sources || part.sources
		for _, command := range part.install {
			installs = append(installs, part.enter()+command)
		}
		if part.test != "" && len(parts) > 1 {
			tests = append(tests, "("+part.enter()+part.test+")")
		} else if part.test != "" {
			tests = append(tests, part.enter()+part.test)
		}
	}
	p.chooseImages(images)
	p.Setup = unique(append(tools, installs...))
	p.Inputs = unique(p.Inputs)
	p.Caches = unique(p.Caches)
	p.Verify = strings.Join(tests, " && ")
	return p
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
		if part.dir == "." {
			names = append(names, part.name)
		} else {
			names = append(names, part.name+" in "+part.dir)
		}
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
	parts, _ := findParts(top) // the notes are for a user who gets the file
	return combine(parts).Steps, nil
}
