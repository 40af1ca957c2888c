// Package mirror keeps a tree's visible files in a volume of the engine, and sends only what has changed.
//
// The host has a manifest of what it sent. The volume and the manifest carry the same stamp while they agree, and
// a mirror in any other state is thrown away and filled anew. A mirror that another sandbox is using is never
// changed: the difference goes to a volume of the new sandbox's own, its delta, which is laid over it.
package mirror

import (
	"archive/tar"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/docker/go-units"

	"github.com/paddock/paddock/internal/box/link"
	"github.com/paddock/paddock/internal/box/volumes"
	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/wire"
)

// ErrDamaged is matched when a mirror was not as its manifest says. It has been thrown away, so another try fills it anew.
var ErrDamaged = errors.New("the mirror was damaged")

// writeDir is where a helper has the volume. A new one takes that directory's owner.
const writeDir = wire.VolumeDir + "/0"

// Tools is what a mirror needs of its sandbox.
type Tools struct {
	// Helper starts a container that runs nothing but Paddock's guest.
	Helper func(context.Context, ...engine.Mount) (*link.Link, error)
	// Temporary makes a volume that goes with the sandbox's container.
	Temporary func(context.Context) (engine.KeptVolume, error)
	// CleanUp is told how each clean-up went that nobody waits for.
	CleanUp func(what string, err error)
}

// A Mirror is one container's hold on a tree's mirror. It is not safe for concurrent use. The caller must call Close.
type Mirror struct {
	// Volume has the tree, and Delta, unless it is nil, lies over that. Hold sets both.
	Volume engine.KeptVolume
	Delta  *engine.KeptVolume

	slot   *volumes.Slot
	source *lister
	tools  Tools
	// sent is what the container gets, once Update has returned, and stamp is what the volume must then show.
	sent  *manifest
	stamp string
	// unpacked holds the directories of sent that have been asked about.
	unpacked map[string][]entry
	// background holds what no start need wait for: a helper's removal, and the saving of the manifest.
	background sync.WaitGroup
}

// New returns the mirror in a slot.
func New(slot *volumes.Slot, source Source, tools Tools) *Mirror {
	return &Mirror{slot: slot, source: newLister(source), tools: tools, unpacked: map[string][]entry{}}
}

// Filled reports whether the engine seems to have the mirror, so that Hold will be quick.
func (m *Mirror) Filled(ctx context.Context) bool {
	_, err := m.find(ctx)
	return err == nil
}

func (m *Mirror) find(ctx context.Context) (engine.KeptVolume, error) {
	if !fsinfo.Exists(m.slot.File(manifestFile)) {
		return engine.KeptVolume{}, engine.ErrNoVolume
	}
	return m.slot.Volume(ctx)
}

// Hold keeps the mirror from being changed or removed by others, and fills it if there is none. Update must follow.
func (m *Mirror) Hold(ctx context.Context, progress func(line string)) error {
	err := m.slot.Lock(ctx, func() { progress("Waiting for another session to send " + m.source.Dir + " to the engine") })
	if err != nil {
		return err
	}
	alone, err := m.slot.Use()
	if err != nil {
		return err
	}
	m.Volume, err = m.find(ctx)
	if errors.Is(err, engine.ErrNoVolume) {
		return m.fill(ctx, progress)
	}
	if err != nil || alone {
		return err
	}
	delta, err := m.tools.Temporary(ctx)
	m.Delta = &delta
	return err
}

func (m *Mirror) fill(ctx context.Context, progress func(line string)) (err error) {
	m.Volume, err = m.slot.Renew(ctx)
	if err != nil {
		return err
	}
	title := "Sending " + m.source.Dir + " to the engine, once"
	progress(title)
	count := &counter{told: time.Now(), tell: func(amount string) { progress(title + ": " + amount) }}
	helper, err := m.helperOn(ctx, m.Volume)
	if err == nil {
		err = m.send(ctx, helper, &manifest{}, nil, count.add)
		m.tools.CleanUp("remove a mirror's helper", helper.Close())
	}
	if err == nil {
		err = m.sent.write(m.slot.File(manifestFile))
	}
	if err != nil {
		return errors.Join(m.explain(err), m.slot.Empty(context.WithoutCancel(ctx)))
	}
	count.report()
	return nil
}

// Update brings the mirror, or the delta, up to the source. With check, it makes sure of the mirror's state even if
// there is nothing to send. It reports whether it sent anything.
func (m *Mirror) Update(ctx context.Context, check bool) (sent bool, err error) {
	// Hold has only just filled it.
	if m.sent != nil {
		m.slot.Unlock()
		return true, nil
	}
	last, err := readManifest(m.slot.File(manifestFile))
	if err != nil {
		return false, m.discard(ctx, err)
	}
	m.sent = last
	m.stamp = last.Stamp
	if check {
		if err := m.check(ctx); err != nil {
			return false, err
		}
	}
	// Only the sandbox that has the mirror to itself can change it.
	if m.Delta != nil {
		m.slot.Unlock()
	}
	// The helper starts while the rest of the tree is compared.
	startHelper := sync.OnceValues(func() (*link.Link, error) { return m.helperOn(ctx, *cmp.Or(m.Delta, &m.Volume)) })
	outdated := m.source.outdated(last, func() { m.background.Go(func() { _, _ = startHelper() }) })
	if len(outdated) == 0 {
		m.slot.Unlock()
		return false, nil
	}
	helper, err := startHelper()
	if err != nil {
		return false, err
	}
	if m.Delta != nil {
		return true, m.updateDelta(ctx, helper, outdated)
	}
	return true, m.updateInPlace(ctx, helper, outdated)
}

// check looks for every part that a container needs, through a helper.
func (m *Mirror) check(ctx context.Context) error {
	helper, err := m.tools.Helper(ctx, m.Volume.Mount(writeDir))
	if err != nil {
		return err
	}
	stamp, err := helper.Peek(ctx, writeDir+"/"+wire.MirrorStamp)
	for _, part := range []string{wire.MirrorTree, wire.EmptyName} {
		_, errPart := helper.Ask(ctx, wire.Request{List: &wire.List{Path: writeDir + "/" + part}})
		err = errors.Join(err, errPart)
	}
	_, errHosts := helper.Peek(ctx, writeDir+"/"+wire.HostsName)
	m.tools.CleanUp("remove a mirror's helper", helper.Close())
	return m.judge(ctx, stamp, errors.Join(err, errHosts))
}

// Confirm checks the stamp in the sandbox's own container, which has the volume at dir.
func (m *Mirror) Confirm(ctx context.Context, l *link.Link, dir string) error {
	stamp, err := l.Peek(ctx, dir+"/"+wire.MirrorStamp)
	return m.judge(ctx, stamp, err)
}

// judge throws the mirror away, unless the stamp that a container has read is the right one.
func (m *Mirror) judge(ctx context.Context, stamp string, err error) error {
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(err, link.ErrLost):
		return err
	case err != nil:
		return m.discard(ctx, err)
	case stamp != m.stamp:
		return m.discard(ctx, errors.New("it has another stamp than its manifest"))
	}
	return nil
}

func (m *Mirror) updateDelta(ctx context.Context, helper *link.Link, outdated map[string]bool) error {
	defer m.background.Go(func() { m.tools.CleanUp("remove a mirror's helper", helper.Close()) })
	return m.explain(m.send(ctx, helper, m.sent, outdated, func(int64) {}))
}

func (m *Mirror) updateInPlace(ctx context.Context, helper *link.Link, outdated map[string]bool) error {
	// An update that is cut off costs the whole mirror, and most take only a moment.
	patient, cancel := link.WithGrace(ctx)
	defer cancel()
	if err := m.send(patient, helper, m.sent, outdated, func(int64) {}); err != nil {
		m.tools.CleanUp("remove a mirror's helper", helper.Close())
		return m.discard(ctx, err)
	}
	m.background.Go(func() {
		m.tools.CleanUp("save a mirror's manifest", m.sent.write(m.slot.File(manifestFile)))
		m.slot.Unlock()
		m.tools.CleanUp("remove a mirror's helper", helper.Close())
	})
	return nil
}

func (m *Mirror) helperOn(ctx context.Context, volume engine.KeptVolume) (*link.Link, error) {
	mount := volume.Mount(writeDir)
	mount.Writable = true
	mount.Inherit = true
	return m.tools.Helper(ctx, mount)
}

// send sends what differs from a manifest, in the directories that are outdated or that it lacks.
func (m *Mirror) send(ctx context.Context, helper *link.Link, last *manifest, outdated map[string]bool, sent func(int64)) error {
	update := wire.MirrorUpdate{Volume: writeDir, Expect: last.Stamp, Stamp: rand.Text(), Delta: m.Delta != nil}
	var next *manifest
	err := helper.Update(ctx, update, func(archive *tar.Writer) (err error) {
		next, err = m.source.send(archive, last, outdated, sent)
		return err
	})
	if err != nil {
		return err
	}
	next.Stamp = update.Stamp
	m.sent = next
	if !update.Delta {
		m.stamp = update.Stamp
	}
	return nil
}

// discard throws the mirror away, unless another sandbox has replaced it already.
func (m *Mirror) discard(ctx context.Context, cause error) error {
	m.background.Wait()
	ctx, cancel := link.WithGrace(ctx)
	defer cancel()
	if err := m.slot.Lock(ctx, nil); err != nil {
		return err
	}
	defer m.slot.Unlock()
	if now, _ := m.slot.Volume(ctx); now.Name == m.Volume.Name {
		m.tools.CleanUp("remove a damaged mirror", m.slot.Empty(ctx))
	}
	return fmt.Errorf("%w: %w", ErrDamaged, m.explain(cause))
}

// explain adds the remedy to a failure to send.
func (m *Mirror) explain(err error) error {
	if err == nil {
		return nil
	}
	// The guest's errors arrive as text.
	if strings.Contains(err.Error(), "no space left on device") || strings.Contains(err.Error(), "quota exceeded") {
		return fmt.Errorf("the engine's disk has no room for a mirror of %s: %w; "+
			"free some with `paddock prune` or `docker system prune`, or hide large directories in the policy", m.source.Dir, err)
	}
	return fmt.Errorf("send %s to the engine: %w", m.source.Dir, err)
}

// at returns what the container was sent for a path.
func (m *Mirror) at(file string) (entry, bool) {
	dir := path.Dir(file)
	entries, known := m.unpacked[dir]
	if !known {
		entries = slices.Collect(m.sent.Dirs[dir].Entries.all)
		m.unpacked[dir] = entries
	}
	e, _ := find(entries, path.Base(file))
	return e, e.present()
}

// Has reports whether the container was sent anything at a path.
func (m *Mirror) Has(file string) bool {
	_, found := m.at(file)
	return found
}

// Version returns the file that the container was sent at a path, or the zero value.
func (m *Mirror) Version(file string) changes.Version {
	e, found := m.at(file)
	if !found || e.mode.IsDir() {
		return changes.Version{}
	}
	version := changes.Version{Mode: patch.Regular, Hash: hex.EncodeToString(e.hash[:])}
	switch {
	case e.mode&fs.ModeSymlink != 0:
		version.Mode = patch.Symlink
	case e.mode&0o100 != 0:
		version.Mode = patch.Executable
	}
	return version
}

// Close lets others change or remove the mirror. The container must be gone, or run nothing more.
func (m *Mirror) Close(ctx context.Context) {
	m.background.Wait()
	m.slot.Leave()
	m.tools.CleanUp("remove a damaged mirror", m.slot.RemoveLeftBehind(context.WithoutCancel(ctx)))
}

// A counter tells now and then how much has been sent.
type counter struct {
	files, bytes int64
	told         time.Time
	tell         func(amount string)
}

func (c *counter) add(bytes int64) {
	c.files++
	c.bytes += bytes
	if time.Since(c.told) > time.Second {
		c.report()
	}
}

func (c *counter) report() {
	c.told = time.Now()
	c.tell(fmt.Sprintf("%d files, %s", c.files, units.BytesSize(float64(c.bytes))))
}
