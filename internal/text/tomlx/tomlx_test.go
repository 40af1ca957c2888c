package tomlx

import (
	"testing"

	. "github.com/paddock/paddock/internal/testenv"
)

func TestAValueOfAnotherKindNamesItsKeyAndTheRemedy(t *testing.T) {
	for content, want := range map[string]string{
		"\n[table]\ncount = '5'": "line 3: table.count takes no string; write a whole number without quotes",
		"table.count = 1.5":      "line 1: table.count takes no float; write a whole number without quotes",
		"share = '0.5'":          "line 1: share takes no string; write a number without quotes",
		"names = 'a'":            `line 1: names takes no string; write a list such as ["a", "b"]`,
		"env.PORT = 80":          "line 1: env.PORT takes no integer; write text in quotes",
		"table = true":           "line 1: table takes no boolean; write it as the manual shows",
	} {
		type table struct{ Count int }
		var into struct {
			Table table
			Share *float64
			Names []string
			Env   map[string]string
		}
		_, err := Decode(content, &into)
		Fails(t, err, want)
	}
}
