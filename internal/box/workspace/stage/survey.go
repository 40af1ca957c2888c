package stage

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/paddock/paddock/internal/box/link"
	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/wire"
)

const (
	maxSurvey = 128 << 20
	// batchBytes keeps a request under the frame limit, however its paths are escaped.
	batchBytes = wire.MaxFrame / 8
)

func (st *stage) root() wire.Path { return wire.Path(st.tree.Inside("")) }

// survey asks the guest about paths, and checks what it says.
func (st *stage) survey(ctx context.Context, l *link.Link, ask wire.Survey) (entries []wire.Entry, _ error) {
	ask.Root = st.root()
	all := batches(ask.Paths)
	if ask.Changed {
		all = [][]wire.Path{nil} // the guest finds the paths itself
	}
	for _, batch := range all {
		ask.Paths = batch
		err := l.Stream(ctx, wire.Request{Survey: &ask}, func(r io.Reader) (err error) {
			entries, err = readEntries(r, entries)
			return err
		})
		if err != nil {
			return entries, err
		}
	}
	return entries, nil
}

// readEntries appends the guest's answer to entries.
func readEntries(r io.Reader, entries []wire.Entry) ([]wire.Entry, error) {
	decoder := json.NewDecoder(io.LimitReader(r, maxSurvey))
	for {
		var entry wire.Entry
		switch err := decoder.Decode(&entry); {
		case errors.Is(err, io.EOF):
			return entries, nil
		case err != nil:
			return entries, err
		case !entry.Path.Local():
			return entries, fmt.Errorf("the guest named the path %q", entry.Path)
		case len(entries) == changes.MaxFiles:
			return entries, changes.ErrTooManyFiles
		}
		entries = append(entries, entry)
	}
}

// batches splits paths so that each part fits in a request.
func batches(paths []wire.Path) (all [][]wire.Path) {
	for len(paths) > 0 {
		count := 0
		for size := 0; count < len(paths) && size < batchBytes; count++ {
			size += len(paths[count]) + 1
		}
		all = append(all, paths[:count])
		paths = paths[count:]
	}
	return all
}
