package checks

import (
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/paddock/paddock/internal/project/protect"
	"github.com/paddock/paddock/internal/text"
)

// WithTestData gives the role Test to each edited file of data that a test names and the changed code does not,
// such as an expected output beside the source. Tests returns the sources of the project's tests, and is called once at most.
func (c Change) WithTestData(tests func() string) Change {
	var code strings.Builder
	for _, part := range c.Parts {
		if (part.Role == Code || part.Role == Mixed) && !isData(part.Path) {
			code.WriteString(codeOf(part.After) + "\n")
		}
	}
	// With no change to code, the data is what the tests check.
	if code.Len() == 0 {
		return c
	}
	tests = sync.OnceValue(tests)
	c.Parts = slices.Clone(c.Parts)
	for i, part := range c.Parts {
		mayBeExpected := part.Role == Code && isData(part.Path) && !part.Added() && !protect.IsTestSetup(part.Path)
		if mayBeExpected && !namesFile(code.String(), part.Path) && namesFile(tests(), part.Path) {
			c.Parts[i].Role = Test
		}
	}
	return c
}

func isData(file string) bool {
	return !text.IsSource(file) || isProse(file) || path.Ext(file) == ".html"
}

// namesFile reports whether a string in some source ends with a file's name.
func namesFile(source, file string) bool {
	for _, quote := range []string{`"`, "'", "`"} {
		end := path.Base(file) + quote
		if strings.Contains(source, quote+end) || strings.Contains(source, "/"+end) {
			return true
		}
	}
	return false
}
