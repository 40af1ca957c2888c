// Package process tells whether the Paddock process that made a container or runs a session still lives,
// and finds the program on whose behalf this one runs, such as an MCP host.
package process

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

// Owner is this process, as the other users of its state directory know it.
//
// Each process holds a lock on a file there. The system releases the lock however the process ends,
// and unlike a process id the file's name is never reused.
type Owner struct {
	// ID names the process, and Scope the state directory.
	ID, Scope string
	dir       string
	lock      *flock.Flock
}

// NewOwner registers this process in dir, the directory of all owners' files.
func NewOwner(dir string) (*Owner, error) {
	// Two machines or containers may share an engine and the path, but not the locks.
	host, _ := os.Hostname()
	scope := sha256.Sum256([]byte(host + "\x00" + dir))
	o := &Owner{ID: strings.ToLower(rand.Text()), Scope: fmt.Sprintf("%x", scope[:8]), dir: dir}
	o.lock = flock.New(filepath.Join(dir, o.ID))
	if err := o.lock.Lock(); err != nil {
		return nil, fmt.Errorf("lock %s: %w; put PADDOCK_STATE_DIR on a local, writable disk", o.lock.Path(), err)
	}
	o.forgetDead()
	return o, nil
}

// Alive reports whether the process with the given id still runs. In doubt it does.
func (o *Owner) Alive(id string) bool {
	if id == o.ID {
		return true
	}
	if id == "" {
		return false
	}
	probe := flock.New(filepath.Join(o.dir, filepath.Base(id)), flock.SetFlag(os.O_RDONLY))
	defer probe.Close()
	free, err := probe.TryRLock()
	return !free && !errors.Is(err, fs.ErrNotExist)
}

func (o *Owner) forgetDead() {
	entries, _ := os.ReadDir(o.dir)
	for _, entry := range entries {
		// A new file may be just about to be locked.
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > time.Minute && !o.Alive(entry.Name()) {
			_ = os.Remove(filepath.Join(o.dir, entry.Name()))
		}
	}
}
