package schema

import (
	"strings"
	"testing"

	. "github.com/paddock/paddock/internal/testenv"
)

func TestDepthHasALimit(t *testing.T) {
	nested := func(depth int) []byte {
		return []byte(strings.Repeat(`{"items":`, depth-1) + `{"maximum":1e999}` + strings.Repeat("}", depth-1))
	}
	Must(Compile(nested(maxDepth)))(t)
	for _, depth := range []int{maxDepth + 1, 1000} {
		_, err := Compile(nested(depth))
		Fails(t, err, "more than 100 levels", "$defs")
	}
	_, err := Must(Compile([]byte(`{"items":{"$ref":"#"}}`)))(t).check(strings.Repeat("[", 5000) + strings.Repeat("]", 5000))
	Fails(t, err, "more than 200 levels")
}
