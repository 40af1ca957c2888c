package wire

// TestsDir holds what makes test runners report, and their reports, while a Shell with Tests runs.
const TestsDir = HomeDir + "/.paddock-tests"

// Tests makes a Shell a run of tests. Once the script has ended, Stderr frames carry TestEvents, as one line of JSON each.
type Tests struct {
	// Only narrows the run, where a runner can.
	Only Selection
	// Watch lists the files, from the working directory, of which to say whether the run opens them.
	Watch []Path `json:",omitempty"`
	// Renew gives those a new time first, so that no tool goes by what it has made of them earlier.
	Renew bool `json:",omitempty"`
	// Reports holds globs for the JUnit files that the script writes.
	Reports []string `json:",omitempty"`
}

// A Selection names some tests: those in one of the Files that have one of the Keys. An empty list excludes nothing.
// A runner may well run more.
type Selection struct {
	Files []string `json:"files,omitempty"`
	Keys  []string `json:"keys,omitempty"`
}

// All reports whether the selection leaves no test out.
func (s Selection) All() bool { return len(s.Files) == 0 && len(s.Keys) == 0 }

// A TestEvent is one thing that a run of tests has shown. Exactly one field is set.
type TestEvent struct {
	Test *TestResult `json:"test,omitempty"`
	// Exit is the code with which a runner would have ended because of failed tests. It ended with 0, so that the script went on.
	Exit int `json:"exit,omitempty"`
	// Opened is a watched file that the run opened, and Inspected one that only a linter or the like opened.
	// Written is one that it changed or removed.
	Opened    Path `json:"opened,omitempty"`
	Inspected Path `json:"inspected,omitempty"`
	Written   Path `json:"written,omitempty"`
	// Problem says why the results cannot be trusted, as when a report cannot be read.
	Problem string `json:"problem,omitempty"`
}

// TestStatus is how a test ended.
type TestStatus string

// A test that is expected to fail counts as skipped.
const (
	TestPassed  TestStatus = "passed"
	TestFailed  TestStatus = "failed"
	TestSkipped TestStatus = "skipped"
)

// The families of runners.
const (
	GoRunner     = "go"
	PythonRunner = "python"
	NodeRunner   = "node"
	CargoRunner  = "cargo"
	// JVMRunner is Maven or Gradle, and JUnitRunner any that writes a file of Tests.Reports.
	JVMRunner   = "jvm"
	JUnitRunner = "junit"
)

// A TestResult is how one test ended.
type TestResult struct {
	Runner string `json:"runner"`
	// Suite is the test's file, package or class. Name is empty for a failure of the suite itself, as when it cannot be loaded.
	Suite string `json:"suite"`
	Name  string `json:"name,omitempty"`
	// File and Key select the test again. File is a directory for Go, and empty if the runner does not say.
	// Key is the name in the source, which all the cases of one test share.
	File   string     `json:"file,omitempty"`
	Key    string     `json:"key,omitempty"`
	Status TestStatus `json:"status"`
	// Output is what a failed test printed, and why it failed.
	Output string `json:"output,omitempty"`
}
