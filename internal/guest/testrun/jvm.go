//go:build linux

package testrun

import (
	"cmp"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// gradleDirsFile is where Gradle's init script lists the directories of its reports.
const gradleDirsFile = "gradle-reports"

func hasJava() bool { return isInstalled("java") || os.Getenv("JAVA_HOME") != "" }

// selectedClasses returns the simple names of the classes to run, or nil for all.
func (r *Run) selectedClasses() (classes []string) {
	for _, file := range r.Only.Files {
		name, _, _ := strings.Cut(path.Base(file), ".")
		if !strings.ContainsAny(name, " \t\"'*?[\\$,") {
			classes = append(classes, name)
		}
	}
	return classes
}

func (r *Run) mavenOptions() string {
	options := " -Dmaven.test.failure.ignore=true -Dsurefire.skipAfterFailureCount=0 -Dmaven.build.cache.enabled=false"
	classes := strings.Join(r.selectedClasses(), ",")
	if classes == "" {
		return options
	}
	return options + " -Dtest=" + classes + " -Dit.test=" + classes + " -DfailIfNoTests=false" +
		" -Dsurefire.failIfNoSpecifiedTests=false -Dfailsafe.failIfNoSpecifiedTests=false -Dit.failIfNoSpecifiedTests=false"
}

// addGradleScript puts the init script where Gradle looks. If that cannot be written, Gradle cannot run there either.
func (r *Run) addGradleScript() {
	if !hasJava() {
		return
	}
	template, _ := hooks.ReadFile(hooksDir + "/init.gradle") // it is embedded
	script := strings.NewReplacer(
		"REPORT_LIST", filepath.Join(r.dir, gradleDirsFile),
		"SELECTED_CLASSES", strings.Join(r.selectedClasses(), ","),
	).Replace(string(template))
	dir := filepath.Join(cmp.Or(os.Getenv("GRADLE_USER_HOME"), filepath.Join(os.Getenv("HOME"), ".gradle")), "init.d")
	_ = os.MkdirAll(dir, 0o755)
	_ = os.WriteFile(filepath.Join(dir, "paddock-tests.gradle"), []byte(script), 0o644)
}

// jvmReports returns the JUnit files of Maven and Gradle, old ones too.
func (r *Run) jvmReports() (files []string) {
	if !hasJava() {
		return nil
	}
	listed, _ := os.ReadFile(filepath.Join(r.dir, gradleDirsFile)) // it is missing unless Gradle has run tests
	dirs := strings.FieldsFunc(string(listed), func(r rune) bool { return r == '\n' })
	_ = filepath.WalkDir(r.Root, func(file string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || !entry.IsDir():
		case entry.Name() == "surefire-reports" || entry.Name() == "failsafe-reports":
			dirs = append(dirs, file)
			return fs.SkipDir
		case slices.Contains([]string{".git", "node_modules", "classes", "test-classes"}, entry.Name()):
			return fs.SkipDir
		}
		return nil //nolint:nilerr // What cannot be listed holds no report that the run wrote.
	})
	slices.Sort(dirs)
	for _, dir := range slices.Compact(dirs) {
		names, _ := fs.Glob(os.DirFS(dir), "TEST-*.xml") // the pattern is valid
		for _, name := range names {
			files = append(files, filepath.Join(dir, name))
		}
	}
	return files
}
