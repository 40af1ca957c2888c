package harbor

import (
	"fmt"
	"testing"

	. "github.com/paddock/paddock/internal/testenv"
)

func TestMain(m *testing.M) { Main(m) }

func TestExcludeMatchesAsTarDoes(t *testing.T) {
	a := artifact{Exclude: []string{"*.pyc", "node_modules", "./top", "cache/", "a/*.log"}}
	for file, want := range map[string]bool{
		"x.pyc": true, "deep/x.pyc": true, "x.pyc.txt": false,
		"node_modules/x": true, "deep/node_modules/x/y": true, "my_node_modules/x": false,
		"top": true, "top/x": true, "deep/top": false,
		"cache/x": true, "a/b/c.log": true, "b/c.log": false,
	} {
		Equal(t, fmt.Sprint(file, " ", a.excludes(file)), fmt.Sprint(file, " ", want))
	}
}
