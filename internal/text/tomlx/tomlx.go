// Package tomlx reads TOML that a person typed, and says on which line it is wrong.
package tomlx

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// Key is a dotted name, and where it stands.
type Key struct {
	Name string
	Line int
}

var plainly = strings.NewReplacer("toml: ", "", "U+00C2 'Â'", "(a no-break space, or another that is not ASCII)")

// wanted says what a person types for each Go type.
var wanted = map[string]string{
	"int":      "a whole number without quotes",
	"int64":    "a whole number without quotes",
	"float64":  "a number without quotes",
	"bool":     "true or false without quotes",
	"string":   "text in quotes",
	"[]string": `a list such as ["a", "b"]`,
}

// explain replaces the names of Go types in a failure.
func explain(failure *toml.DecodeError) string {
	wrongType := regexp.MustCompile(`cannot decode TOML (.+) into (?:.* )?\*?(\S+)$`)
	mismatch := wrongType.FindStringSubmatch(failure.Error())
	if mismatch == nil {
		return plainly.Replace(failure.Error())
	}
	remedy := cmp.Or(wanted[mismatch[2]], "it as the manual shows")
	return fmt.Sprintf("%s takes no %s; write %s", strings.Join(failure.Key(), "."), mismatch[1], remedy)
}

// Decode fills in a value, and returns the keys that it has no place for.
func Decode[T any](content string, into *T) (unknown []Key, _ error) {
	err := toml.NewDecoder(strings.NewReader(content)).DisallowUnknownFields().Decode(into)
	if missing, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		for _, key := range missing.Errors {
			line, _ := key.Position()
			unknown = append(unknown, Key{strings.Join(key.Key(), "."), line})
		}
		return unknown, nil
	}
	if failure, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := failure.Position()
		return nil, fmt.Errorf("line %d: %s", line, explain(failure))
	}
	return nil, err
}
