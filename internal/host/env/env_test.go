package env_test

import (
	"os"
	"testing"

	"github.com/paddock/paddock/internal/host/env"
	. "github.com/paddock/paddock/internal/testenv"
)

func TestMain(m *testing.M) { Main(m) }

func TestWithChangesOnlyItsOwnCopy(t *testing.T) {
	t.Setenv("PADDOCK_TEST_A", "process")
	first := env.Process().With("PADDOCK_TEST_B", "")
	second := first.With("PADDOCK_TEST_A", "own")
	Equal(t, first.Get("PADDOCK_TEST_A")+" "+second.Get("PADDOCK_TEST_A"), "process own")
	_, isSet := second.Lookup("PADDOCK_TEST_B")
	Equal(t, isSet, true)
}

func TestRelativeDirectoriesAreRefused(t *testing.T) {
	e := env.Process().With("PADDOCK_CONFIG_DIR", "config").With("PADDOCK_STATE_DIR", "state")
	_, err := e.ConfigDir()
	Fails(t, err, "PADDOCK_CONFIG_DIR", "absolute path")
	_, err = e.StateDir()
	Fails(t, err, "PADDOCK_STATE_DIR", "absolute path")
}

func TestStateDirectoryIsMadePrivate(t *testing.T) {
	root := Dir(t, Files{"file": ""})
	dir := Must(env.Process().With("PADDOCK_STATE_DIR", root).StateDir("a", "b"))(t)
	Equal(t, dir, root+"/a/b")
	Equal(t, Must(os.Stat(dir))(t).Mode().Perm(), 0o700)
	_, err := env.Process().With("PADDOCK_STATE_DIR", root+"/file").StateDir()
	Fails(t, err, "set PADDOCK_STATE_DIR to a writable directory")
}

func TestReserveIsFilledUpAndReleased(t *testing.T) {
	root := Dir(t, Files{"reserve": "cut short"})
	e := env.Process().With("PADDOCK_STATE_DIR", root)
	e.Reserve()
	Equal(t, Must(os.Stat(root+"/reserve"))(t).Size(), 256<<10)
	Equal(t, e.StateFull(), false)
	e.ReleaseReserve()
	Equal(t, len(Must(os.ReadDir(root))(t)), 0)
}
