package docker

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/parser"

	"github.com/paddock/paddock/internal/text"
)

// A feature is something in a Dockerfile that only some builders can build, such as "RUN --mount".
type feature struct {
	name string
	line int
}

const heredoc = "a heredoc"

// commonFlags are those that every builder knows.
var commonFlags = []string{"--from", "--chown", "--platform", "--interval", "--timeout", "--start-period", "--retries"}

// A builder that does not set these arguments leaves them empty. One that is given a default is harmless.
var (
	platformArgument = text.Pattern(`^(?:BUILD|TARGET)(?:PLATFORM|OS|ARCH|VARIANT)$`)
	platformVariable = text.Pattern(`\$\{?((?:BUILD|TARGET)(?:PLATFORM|OS|ARCH|VARIANT))\b`)
)

// featuresOf lists the features that a Dockerfile uses, from its top down.
func featuresOf(source string) (features []feature, _ error) {
	parsed, err := parser.Parse(strings.NewReader(source))
	located, isLocated := errors.AsType[*parser.LocationError](err)
	if isLocated && len(located.Locations) > 0 && len(located.Locations[0]) > 0 {
		return nil, fmt.Errorf("line %d of the Dockerfile: %w", located.Locations[0][0].Start.Line, err)
	}
	if err != nil {
		return nil, fmt.Errorf("read the Dockerfile: %w", err)
	}
	for _, instruction := range parsed.AST.Children {
		for _, name := range namesOfFeatures(instruction) {
			features = append(features, feature{name: name, line: instruction.StartLine})
		}
	}
	return features, nil
}

func namesOfFeatures(instruction *parser.Node) (names []string) {
	command := strings.ToUpper(instruction.Value)
	if len(instruction.Heredocs) > 0 {
		names = append(names, heredoc)
	}
	for _, flag := range instruction.Flags {
		name, _, _ := strings.Cut(flag, "=")
		if !slices.Contains(commonFlags, name) {
			names = append(names, command+" "+name)
		}
	}
	if match := platformVariable().FindStringSubmatch(instruction.Original); match != nil && command == "FROM" {
		names = append(names, match[1])
	}
	for word := instruction.Next; word != nil; word = word.Next {
		if command == "ARG" && platformArgument().MatchString(word.Value) {
			names = append(names, word.Value)
		}
	}
	return names
}

// withoutSyntaxLine drops that line, and adds an empty comment below the other directives, so that line numbers stay.
func withoutSyntaxLine(source string) string {
	_, _, location, _ := parser.DetectSyntax([]byte(source))
	lines := strings.SplitAfter(strings.TrimPrefix(source, "\uFEFF"), "\n")
	at := location[0].Start.Line - 1
	if at < 0 || at >= len(lines) {
		return source // it is JSON, which has no such line
	}
	lines = slices.Delete(lines, at, at+1)
	for at < len(lines) && strings.HasPrefix(lines[at], "#") {
		at++
	}
	return strings.Join(slices.Insert(lines, at, "#\n"), "")
}
