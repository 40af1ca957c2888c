package changes

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/host/env"
	. "github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/internal/wire"
)

func TestMain(m *testing.M) { Main(m) }

func newLayer(t *testing.T) Layer {
	l := At(env.Process(), t.TempDir())
	Check(t, l.Create(Dir(t, nil)))
	return l
}

// add records a new file, as a call in the sandbox would.
func add(t *testing.T, r *Recorder, file, content string) {
	Check(t, r.Record(func() (Observation, error) {
		version, err := r.objects.Store(patch.Regular, strings.NewReader(content))
		return Observation{Touches: []Touch{{Path: wire.Path(file), Ours: version, New: true}}}, err
	}))
}

func TestRecorderAndAnotherProcessLoseNothing(t *testing.T) {
	l := newLayer(t)
	r := l.Recorder(nil)
	add(t, r, "a", "1\n")
	Check(t, l.MarkShown(Must(l.Review(nil))(t).Revision))
	add(t, r, "b", "2\n")
	Equal(t, Must(l.Review(nil))(t).Summary(5), "2 files changed, +2 -0\n?? a\n?? b")
	_, err := l.Apply(nil, "")
	Fails(t, err, "again: b")
}

func TestLogThatIsCutShortKeepsItsWholeLines(t *testing.T) {
	l := newLayer(t)
	r := l.Recorder(nil)
	add(t, r, "a", "1\n")
	add(t, r, "b", "2\n")
	log := l.path(r.state.Log)
	Check(t, os.Truncate(log, Must(os.Stat(log))(t).Size()-5))
	Equal(t, Must(l.Review(nil))(t).Summary(5), "1 file changed, +1 -0\n?? a")
	add(t, l.Recorder(nil), "c", "3\n")
	Equal(t, Must(l.Review(nil))(t).Summary(5), "2 files changed, +2 -0\n?? a\n?? c")
}

func TestSupersededVersionsAreSwept(t *testing.T) {
	l := newLayer(t)
	r := l.Recorder(nil)
	for i := range 12 {
		add(t, r, "a", fmt.Sprint(i, strings.Repeat("x", maxGarbage/4)))
		Equal(t, Layers{l}.Size() < 2*maxGarbage, true)
	}
	Check(t, l.Settle())
	Equal(t, len(Must(filepath.Glob(l.Dir+"/objects/*"))(t)), 1)
	Equal(t, len(Must(filepath.Glob(l.Dir+"/log-*"))(t)), 0)
}

func TestDamagedLayerIsRemovedWithoutItsContent(t *testing.T) {
	l := newLayer(t)
	add(t, l.Recorder(nil), "a", "maybe the only copy\n")
	Put(t, l.Dir, Files{stateFile: "{"})
	Equal(t, Host(t, Must(Layers{l}.Remove())(t), "grep", "-rh", "", "."), "maybe the only copy\n")
	Equal(t, l.Exists(), false)
}
