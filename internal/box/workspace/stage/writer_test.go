package stage

import (
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/host"
	"github.com/paddock/paddock/internal/host/env"
	. "github.com/paddock/paddock/internal/testenv"
)

func TestClosingReadWriteKeepsTheFilesOfARecordThatCannotBeRead(t *testing.T) {
	// closeWith returns what the caller is told, after it has put these files into the layer.
	closeWith := func(damage Files) (told string) {
		set := &Set{
			Host:    &host.Host{Env: env.Process().With("PADDOCK_STATE_DIR", t.TempDir())},
			Notify:  func(note string) { told += note },
			unclaim: func() {},
		}
		layer := changes.At(set.Host.Env, t.TempDir())
		Check(t, layer.Create(t.TempDir()))
		Must(layer.Objects().Store(patch.Regular, strings.NewReader("the only copy\n")))(t)
		Put(t, layer.Dir, damage)
		set.stages = []*stage{{set: set, layer: layer}}
		set.writer = &writer{stage: set.stages[0], name: "sandbox"}

		Check(t, set.Close(t.Context()))
		Equal(t, layer.Exists(), false)
		return told
	}
	Equal(t, closeWith(nil), "")

	_, kept, found := strings.Cut(closeWith(Files{"layer.json": "{"}), "are kept in ")
	if !found {
		t.Fatal("the files went with the record")
	}
	kept, _, _ = strings.Cut(kept, ",")
	Equal(t, Host(t, kept, "find", "-type", "f", "-exec", "cat", "{}", "+"), "the only copy\n")
}
