package mine

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"
	"github.com/moby/sys/atomicwriter"
	"github.com/pelletier/go-toml/v2"

	"github.com/paddock/paddock/internal/eval/repotask"
	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/text/jsonx"
)

const heading = `# Tasks from this repository's history. Correct a prompt, or delete a task, as you like:
# "paddock eval mine" only adds to this file, and does not bring back what you have deleted.
`

// A notebook keeps what is known of the candidates, so that a later run goes on where this one ended.
// It is only a cache. One run has it at a time.
type notebook struct {
	dir  string
	lock *flock.Flock
}

// A note is a notebook's entry for one commit.
type note struct {
	rejection
	// Conditions stands for the policy under which that held.
	Conditions string `json:"conditions"`
	// WrittenTo names the files of tasks that it has been added to.
	WrittenTo []string `json:"written_to,omitempty"`
}

func (m *Miner) openNotebook() (*notebook, error) {
	all, err := m.setup.Host.Env.StateDir("mined")
	if err != nil {
		return nil, err
	}
	dir := filepath.Join(all, fmt.Sprintf("%.12x", sha256.Sum256([]byte(m.repository.Root()))))
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	n := &notebook{dir: dir, lock: flock.New(filepath.Join(dir, "lock"))}
	if free, err := n.lock.TryLock(); !free {
		return nil, errors.Join(fmt.Errorf("another `paddock eval mine` is at work in %s; wait for it", m.repository.Root()), err)
	}
	return n, nil
}

// read returns the zero value for a commit that has no note.
func (n *notebook) read(id string) note {
	content, _ := os.ReadFile(filepath.Join(n.dir, id)) // nothing is no JSON
	known, _ := jsonx.Lenient[note](content)
	return known
}

func (n *notebook) write(id string, known note) error {
	return atomicwriter.WriteFile(filepath.Join(n.dir, id), jsonx.Raw(known), 0o600)
}

// forget drops a file from all notes, once the user has removed it to start anew.
func (n *notebook) forget(file string) error {
	entries, err := os.ReadDir(n.dir)
	for _, entry := range entries {
		known := n.read(entry.Name())
		if i := slices.Index(known.WrittenTo, file); i >= 0 {
			known.WrittenTo = slices.Delete(known.WrittenTo, i, i+1)
			err = errors.Join(err, n.write(entry.Name(), known))
		}
	}
	return err
}

// appendTask adds a task to the end of a file, in one write, and leaves the rest as the user has it.
func appendTask(path string, entry repotask.Entry) error {
	encoded, err := toml.Marshal(entry)
	if err != nil {
		return err
	}
	addition := "\n[[tasks]]\n" + string(encoded)
	if !fsinfo.Exists(path) {
		addition = heading + addition
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	_, err = file.WriteString(addition)
	return errors.Join(err, file.Close())
}
