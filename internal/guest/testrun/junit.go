//go:build linux

package testrun

import (
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/runes"
	"golang.org/x/text/transform"

	"github.com/paddock/paddock/internal/wire"
)

// junitEvents reads the JUnit files that the run has written. One that was there before tells of another run.
func (r *Run) junitEvents() (events []wire.TestEvent) {
	ofJVM := r.jvmReports()
	for _, file := range ofJVM {
		events = append(events, r.readReport(file, wire.JVMRunner)...)
	}
	isFailure := func(event wire.TestEvent) bool { return event.Test != nil && event.Test.Status == wire.TestFailed }
	if slices.ContainsFunc(events, isFailure) {
		events = append(events, wire.TestEvent{Exit: 1})
	}
	var named []string
	for _, glob := range r.reports {
		if !filepath.IsAbs(glob) {
			glob = filepath.Join(globMarks.Replace(r.Root), glob)
		}
		// The policy has checked the pattern.
		files, _ := doublestar.FilepathGlob(glob, doublestar.WithFilesOnly(), doublestar.WithNoFollow())
		named = append(named, files...)
	}
	slices.Sort(named)
	for _, file := range slices.Compact(named) {
		if !slices.Contains(ofJVM, file) {
			events = append(events, r.readReport(file, wire.JUnitRunner)...)
		}
	}
	return events
}

var globMarks = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "{", `\{`)

func (r *Run) readReport(name, runner string) []wire.TestEvent {
	info, err := os.Stat(name)
	if err != nil || !info.Mode().IsRegular() || !info.ModTime().After(r.watcher.began) {
		return nil
	}
	file, err := os.Open(name)
	var events []wire.TestEvent
	if err == nil {
		defer file.Close()
		events, err = readJUnit(file, runner)
	}
	if err != nil {
		problem := fmt.Sprintf("the report %s cannot be read as JUnit XML: %v", relative(r.Root, name), err)
		events = append(events, wire.TestEvent{Problem: problem})
	}
	return events
}

// A junitCase is a testcase element.
type junitCase struct {
	Name     string      `xml:"name,attr"`
	Class    string      `xml:"classname,attr"`
	File     string      `xml:"file,attr"`
	Status   string      `xml:"status,attr"`
	Failures []junitNote `xml:"failure"`
	Errors   []junitNote `xml:"error"`
	Skipped  []junitNote `xml:"skipped"`
	Stdout   string      `xml:"system-out"`
	Stderr   string      `xml:"system-err"`
}

// A junitNote says why a test did not pass.
type junitNote struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// readJUnit takes the cases at any depth, since no two runners nest their suites alike.
func readJUnit(in io.Reader, runner string) (events []wire.TestEvent, _ error) {
	// Runners copy a test's colours and stray bytes into the file, which XML does not allow.
	onlyXMLText := runes.Remove(runes.Predicate(func(r rune) bool { return r < ' ' && r != '\n' && r != '\t' }))
	cleaning := transform.Chain(unicode.BOMOverride(unicode.UTF8.NewDecoder()), onlyXMLText)
	decoder := xml.NewDecoder(transform.NewReader(in, cleaning))
	decoder.Strict = false
	decoder.CharsetReader = func(_ string, decoded io.Reader) (io.Reader, error) { return decoded, nil }
	suite := ""
	isJUnit := false
	for {
		token, err := decoder.Token()
		switch {
		case errors.Is(err, io.EOF) && isJUnit:
			return events, nil
		case errors.Is(err, io.EOF):
			return nil, errors.New("it has no testsuite element")
		case err != nil:
			return events, err
		}
		element, _ := token.(xml.StartElement)
		switch element.Name.Local {
		case "testsuites", "testsuite":
			isJUnit = true
			suite = attribute(element, "name")
		case "testcase":
			var found junitCase
			if err := decoder.DecodeElement(&found, &element); err != nil {
				return events, err
			}
			events = append(events, wire.TestEvent{Test: found.result(runner, suite)})
		}
	}
}

func attribute(element xml.StartElement, name string) string {
	for _, attribute := range element.Attr {
		if attribute.Name.Local == name {
			return attribute.Value
		}
	}
	return ""
}

func (c junitCase) result(runner, suite string) *wire.TestResult {
	result := &wire.TestResult{Runner: runner, Suite: cmp.Or(c.Class, suite), Name: c.Name, File: c.File, Status: wire.TestPassed}
	result.Key = c.Name
	if runner == wire.JVMRunner {
		outer, _, _ := strings.Cut(result.Suite, "$")
		result.File = strings.ReplaceAll(outer, ".", "/")
		// The cases of one method are named like "adds(int)[2]".
		if i := strings.IndexAny(c.Name, "(["); i > 0 {
			result.Key = c.Name[:i]
		}
	}
	for _, note := range slices.Concat(c.Failures, c.Errors) {
		result.Status = wire.TestFailed
		result.Output += cmp.Or(strings.TrimSpace(note.Text), note.Message) + "\n"
	}
	switch {
	case result.Status == wire.TestFailed:
		result.Output += c.Stdout + c.Stderr
	case len(c.Skipped) > 0, c.Status == "notrun", c.Status == "disabled":
		result.Status = wire.TestSkipped
	}
	return result
}
