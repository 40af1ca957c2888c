package text

import "strings"

var separators = strings.NewReplacer("_", "", "-", "", " ", "")

// Folded returns a name without what differs between snake_case, kebab-case and camelCase.
func Folded(name string) string { return separators.Replace(strings.ToLower(name)) }
