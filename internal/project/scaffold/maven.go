package scaffold

import (
	"fmt"
	"strings"
)

// mavenRecipe is for a Maven project, with or without modules.
type mavenRecipe struct{}

func (mavenRecipe) plan(f folder) (part, bool) {
	if !f.has("pom.xml") {
		return part{}, false
	}
	pom := f.read("pom.xml")
	// Classes that the user's own tools left in target may be of other sources.
	goals := "clean test"
	if strings.Contains(pom, "<modules>") {
		goals = "clean package -Dmaven.javadoc.skip" // a module may need the jar of another
	}
	if strings.Contains(pom, "org.apache") {
		goals += " -Drat.skip" // it would refuse the policy, which has no licence header
	}
	// Maven fetches a plug-in or a test runner only as it comes to use it.
	// So this gets as far as the runner, with no test to run.
	fetch := "mvn --batch-mode --no-transfer-progress " + goals + " '-Dtest=*#noTest' -Dsurefire.failIfNoSpecifiedTests=false " +
		"-DfailIfNoTests=false -Dmaven.test.failure.ignore -Djacoco.haltOnFailure=false"
	p := part{
		name:      "a Maven project",
		images:    []toolchain{{language: "java", image: fmt.Sprint("maven:3-eclipse-temurin-", mavenJava(f, pom)), need: bare}},
		install:   withRepository(f, "**/pom.xml", fetch),
		reinstall: fetch,
		sources:   true,
		inputs:    f.inputs("**/pom.xml", ".mvn"),
		caches:    []string{"/cache"},
		env:       map[string]string{"MAVEN_OPTS": "-Dmaven.repo.local=/cache/maven"},
		test:      "mvn --batch-mode --offline " + goals,
		hasTests:  hasJavaTests(f),
	}
	// The image has the latest Maven 3, which builds what any earlier one does.
	if version := f.find(".mvn/wrapper/maven-wrapper.properties", `apache-maven-(4[\w.-]+)-bin`); version != "" {
		p.tools = []string{"cd /tmp && mvn --batch-mode --quiet dependency:unpack -DoutputDirectory=/opt " +
			"-Dartifact=org.apache.maven:apache-maven:" + version + ":tar.gz:bin && " +
			"ln -sf /opt/apache-maven-" + version + "/bin/mvn /usr/local/bin"}
	}
	return p, true
}

// mavenJava returns the release that is pinned, or else the usual one if that can compile the project.
func mavenJava(f folder, pom string) int {
	if pinned := pinnedJava(f); pinned > 0 {
		return javaFor(pinned)
	}
	// A profile is mostly for a newer release than the project needs.
	always, _, _ := strings.Cut(pom, "<profiles>")
	const release = `<(?:maven\.compiler\.)?(?:release|source|target|java\.version|jdk\.version)>\s*(?:1\.)?(\d+)\s*<`
	const required = `(?s)<requireJavaVersion>.{0,300}?<version>\s*\[?(?:1\.)?(\d+)`
	wanted := highest(append(every(release, always), every(required, always)...))
	if wanted == 0 {
		wanted = testedJava(f)
	}
	if wanted > 0 && wanted < 7 {
		return javaFor(wanted)
	}
	return javaFor(max(wanted, usualJava))
}
