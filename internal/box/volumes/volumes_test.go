package volumes

import (
	"context"
	"errors"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/engine/fake"
	"github.com/paddock/paddock/internal/host/env"
	. "github.com/paddock/paddock/internal/testenv"
)

func TestMain(m *testing.M) { Main(m) }

// storeOn returns the store of a new state directory.
func storeOn(t *testing.T, eng engine.Engine) *Store {
	return Must(Open(env.Process().With("PADDOCK_STATE_DIR", t.TempDir()), eng))(t)
}

// filled returns a project's slot with a new volume, as a sandbox has it while it runs.
func filled(t *testing.T, store *Store, project string) *Slot {
	slot := store.Slot(Mirror, project)
	t.Cleanup(slot.Leave)
	Check(t, slot.Lock(t.Context(), nil))
	Must(slot.Use())(t)
	Must(slot.Renew(t.Context()))(t)
	slot.Unlock()
	return slot
}

func TestASweepRemovesOnlyWhatIsStaleAndIdle(t *testing.T) {
	eng, onEngine := fake.WithVolumes()
	store := storeOn(t, eng)
	longAgo := time.Now().Add(-Life - time.Hour)
	gone := t.TempDir() + "/gone"

	fresh := filled(t, store, t.TempDir())
	fresh.Leave()
	old := filled(t, store, t.TempDir())
	old.Leave()
	Check(t, os.Chtimes(old.File(nameFile), longAgo, longAgo))
	filled(t, store, gone).Leave()
	running := filled(t, store, gone+"-too")
	otherUsers := filled(t, storeOn(t, eng), t.TempDir())
	otherUsers.Leave()
	Check(t, os.Chtimes(otherUsers.File(nameFile), longAgo, longAgo))
	elsewhere := storeOn(t, eng)
	elsewhere.machine = "another machine"
	otherMachines := filled(t, elsewhere, gone)
	otherMachines.Leave()

	Check(t, store.Sweep(t.Context()))
	Equal(t, len(onEngine.ByName), 4)
	for _, slot := range []*Slot{fresh, running, otherUsers, otherMachines} {
		Must(slot.Volume(t.Context()))(t)
	}
	running.Leave()
	Check(t, store.Sweep(t.Context()))
	Equal(t, len(onEngine.ByName), 3)
}

func TestAReplacedVolumeGoesOnceNoContainerHasIt(t *testing.T) {
	eng, onEngine := fake.WithVolumes()
	store := storeOn(t, eng)
	slot := filled(t, store, t.TempDir())
	onEngine.Mounted = slot.name()
	renewed := Must(slot.Renew(t.Context()))(t)
	slot.Leave()
	Check(t, store.Sweep(t.Context()))
	Equal(t, len(onEngine.ByName), 2)

	onEngine.Mounted = ""
	Check(t, store.Sweep(t.Context()))
	Equal(t, len(onEngine.ByName), 1)
	Equal(t, Must(slot.Volume(t.Context()))(t), renewed)
}

func TestAVolumeThatTheEngineMadeAnewIsNotTheSlots(t *testing.T) {
	eng, onEngine := fake.WithVolumes()
	slot := filled(t, storeOn(t, eng), t.TempDir())
	Must(onEngine.CreateVolume(t.Context(), slot.name(), nil))(t)
	_, err := slot.Volume(t.Context())
	Equal(t, errors.Is(err, engine.ErrNoVolume), true)
}

func TestASecondSandboxWaitsAndSaysSoOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		eng, _ := fake.WithVolumes()
		store := storeOn(t, eng)
		first := store.Slot(Cache, "project")
		defer first.Leave()
		second := store.Slot(Cache, "project")
		defer second.Leave()
		Check(t, first.Lock(t.Context(), nil))
		Equal(t, Must(first.Use())(t), true)

		ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second)
		defer cancel()
		said := 0
		Fails(t, second.Lock(ctx, func() { said++ }), "deadline exceeded")
		Equal(t, said, 1)

		first.Unlock()
		Check(t, second.Lock(t.Context(), nil))
		Equal(t, Must(second.Use())(t), false)
	})
}
