package repair

import (
	"context"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/project/protect"
	"github.com/paddock/paddock/internal/verdict"
	"github.com/paddock/paddock/internal/workcopy"
)

// languages has the language of each extension of source code.
var languages = map[string]string{
	".go": "Go", ".py": "Python", ".rs": "Rust", ".rb": "Ruby", ".php": "PHP", ".cs": "C#", ".java": "Java", ".kt": "Kotlin",
	".js": "JavaScript", ".jsx": "JavaScript", ".mjs": "JavaScript", ".ts": "JavaScript", ".tsx": "JavaScript",
	".c": "C", ".cc": "C", ".cpp": "C", ".sh": "Shell",
}

// brokenCode is valid in no language. It starts as PHP does, which takes any other text for output.
const brokenCode = "<?php ) broken by Paddock (\n"

// A Breakage is one run of the tests on code that cannot work.
type Breakage struct {
	Language string
	// Files counts those that were broken, and Noticed is set if the run has failed.
	Files   int
	Noticed bool
}

// TryBroken runs a command once for each language in which the project has tests, with all of that language's other code
// broken. Files lists the project's. Nothing of the user's is changed.
func TryBroken(ctx context.Context, project workcopy.Checker, command string, files []string) (tried []Breakage, _ error) {
	sources := sourcesWithTests(files)
	for _, language := range slices.Sorted(maps.Keys(sources)) {
		var broken []patch.File
		for _, file := range sources[language] {
			broken = append(broken, patch.File{Path: file, Mode: patch.Executable, Content: brokenCode})
		}
		state, err := verdict.ExamineWith(ctx, project, command, broken)
		if err != nil {
			return tried, err
		}
		noticed := state.FailedOtherwise || len(state.Failing) > 0
		tried = append(tried, Breakage{Language: language, Files: len(broken), Noticed: noticed})
	}
	return tried, nil
}

// sourcesWithTests returns the code of each language that has tests. If none is seen to have, it returns that of all.
func sourcesWithTests(files []string) map[string][]string {
	sources := map[string][]string{}
	hasTests := map[string]bool{}
	for _, file := range files {
		language := languages[path.Ext(file)]
		isTooling := protect.IsTestSetup(file) || path.Base(file) == "setup.py" || path.Base(file) == "manage.py" ||
			strings.HasPrefix(file, ".") || strings.Contains(path.Base(file), ".config.") ||
			strings.Contains("/"+file, "/scripts/")
		switch {
		case language == "" || isTooling:
		case protect.IsTest(file):
			hasTests[language] = true
		default:
			sources[language] = append(sources[language], file)
			// Rust has its tests among its code.
			hasTests[language] = hasTests[language] || language == "Rust"
		}
	}
	tested := maps.Clone(sources)
	maps.DeleteFunc(tested, func(language string, _ []string) bool { return !hasTests[language] })
	if len(tested) == 0 {
		return sources
	}
	return tested
}
