// Package tomlx reads TOML that a person typed, and says on which line it is wrong.
package tomlx

import (
	"errors"
	"fmt"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// Key is a dotted name, and where it stands.
type Key struct {
	Name string
	Line int
}

var plainly = strings.NewReplacer("toml: ", "", "U+00C2 'Â'", "(a no-break space, or another that is not ASCII)")

// Decode fills in a value, and returns the keys that it has no place for.
func Decode[T any](content string, into *T) (unknown []Key, _ error) {
	err := toml.NewDecoder(strings.NewReader(content)).DisallowUnknownFields().Decode(into)
	if missing, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		for _, key := range missing.Errors {
			line, _ := key.Position()
			unknown = append(unknown, Key{strings.Join(key.Key(), "."), line})
		}
		return unknown, nil
	} else if failure, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := failure.Position()
		return nil, fmt.Errorf("line %d: %s", line, plainly.Replace(failure.Error()))
	}
	return nil, err
}
