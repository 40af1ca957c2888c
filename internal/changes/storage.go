package changes

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
	"github.com/moby/sys/atomicwriter"

	"github.com/paddock/paddock/internal/text/jsonx"
	"github.com/paddock/paddock/internal/wire"
)

const (
	format    = 2
	stateFile = "layer.json"
)

// An update is one line of the log, which spares a call the cost of writing the whole record.
type update struct {
	// Files replace their namesakes. A blank one removes its own.
	Files    []File    `json:"files,omitempty"`
	Unlisted *Unlisted `json:"unlisted,omitempty"`
	Revision string    `json:"revision,omitempty"`
}

func (l Layer) path(name string) string { return filepath.Join(l.Dir, filepath.Base(name)) }

func (l Layer) lock() (unlock func(), err error) {
	lock := flock.New(l.path("record.lock"))
	if err := lock.Lock(); err != nil {
		return nil, fmt.Errorf("lock the staged changes: %w", err)
	}
	return func() { _ = lock.Close() }, nil
}

// View calls read with the record, while nobody changes it.
func (l Layer) View(read func(*State) error) error {
	unlock, err := l.lock()
	if err != nil {
		return err
	}
	defer unlock()
	state, err := l.load()
	if err != nil {
		return err
	}
	return read(state)
}

// Update is View that saves the record if change succeeds.
func (l Layer) Update(change func(*State) error) error {
	return l.View(func(state *State) error {
		if err := change(state); err != nil {
			return err
		}
		return l.save(state)
	})
}

func (l Layer) load() (*State, error) {
	path := l.path(stateFile)
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	state := &State{}
	err = json.Unmarshal(content, state)
	if state.Format > format {
		return nil, fmt.Errorf("%s has format %d, and this Paddock reads up to %d; upgrade Paddock",
			path, state.Format, format)
	}
	if err != nil {
		return nil, fmt.Errorf("%s is damaged: %w; the delegate's files are still in %s", path, err, l.Dir)
	}
	state.upgrade()
	return state, l.readLog(state)
}

func (l Layer) readLog(state *State) error {
	if state.Log == "" {
		return nil
	}
	log, err := os.ReadFile(l.path(state.Log))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	files := state.byPath()
	for line := range bytes.Lines(log) {
		var u update
		if json.Unmarshal(line, &u) != nil {
			break // a crash or a full disk cut the last line short
		}
		u.apply(state, files)
	}
	state.setFiles(files)
	return nil
}

func (u update) apply(state *State, files map[wire.Path]File) {
	for _, f := range u.Files {
		if f.blank() {
			delete(files, f.Path)
		} else {
			files[f.Path] = f
		}
	}
	if u.Unlisted != nil {
		state.Unlisted = *u.Unlisted
	}
	state.Revision = u.Revision
}

// save writes the whole record, which ends its log.
func (l Layer) save(state *State) error { return l.saveWithLog(state, "") }

func (l Layer) saveWithLog(state *State, log string) error {
	ended := state.Log
	state.Log = log
	if err := atomicwriter.WriteFile(l.path(stateFile), jsonx.Raw(state), 0o600); err != nil {
		state.Log = ended
		return err
	}
	if ended != "" {
		_ = os.Remove(l.path(ended)) // nothing names it any more
	}
	return nil
}

func (l Layer) appendToLog(log string, u update) error {
	file, err := os.OpenFile(l.path(log), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(append(jsonx.Raw(u), '\n'))
	return errors.Join(err, file.Close())
}
