package process

import (
	"errors"
	"os"
	"testing"

	"github.com/paddock/paddock/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestLaunchersArePassedOver(t *testing.T) {
	type entry struct {
		name   string
		parent int
	}
	for name, c := range map[string]struct {
		table map[int]entry
		want  []int
	}{
		"Unix":                          {map[int]entry{9: {"sh", 8}, 8: {"claude", 7}, 7: {"-zsh", 6}, 6: {"tmux", 1}}, []int{8, 6}},
		"Windows, whose parents can go": {map[int]entry{9: {"CMD.EXE", 8}, 8: {"pwsh.exe", 7}, 7: {"Code.exe", 4444}}, []int{7}},
		"Windows, whose ids are reused": {map[int]entry{9: {"node.exe", 8}, 8: {"explorer.exe", 9}}, []int{9, 8}},
	} {
		t.Run(name, func(t *testing.T) {
			testenv.Equal(t, ancestors(9, func(pid int) (string, int, error) {
				found, ok := c.table[pid]
				return found.name, found.parent, map[bool]error{false: errors.New("gone")}[ok]
			}), c.want)
		})
	}
	_, parent, err := describe(os.Getpid())
	testenv.Check(t, err)
	testenv.Equal(t, parent, os.Getppid())
}
