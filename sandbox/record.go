package sandbox

import (
	"archive/tar"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/mask"
	"github.com/paddock/paddock/internal/patch"
	"github.com/paddock/paddock/internal/repo"
	"github.com/paddock/paddock/internal/wire"
)

const (
	// maxTouched bounds the paths that one layer records.
	maxTouched = 200_000
	maxSurvey  = 128 << 20
	// batchBytes keeps a request under the frame limit, however its paths are escaped.
	batchBytes = wire.MaxFrame / 8
)

var errTooManyFiles = fmt.Errorf("more than %d files changed; remove some, or keep them out with .gitignore", maxTouched)

// A candidate is a path that may differ from the project.
type candidate struct {
	path wire.Path
	// unseen is set if the layer hid the project's file before the delegate made its own.
	unseen  bool
	private bool
}

type fetched struct {
	stamp   string
	version changes.Version
}

// A classifier tells the changes for review from ignored output and git's data, which it sums up.
type classifier struct {
	ignores *repo.Ignores
	state   *changes.State
}

// private reports whether a path, with all below it, is not for review, and counts it as that many files.
func (c *classifier) private(file string, isDir bool, files int) bool {
	if c.ignores == nil {
		return true
	}
	if before, _, inGit := strings.Cut("/"+file+"/", "/.git/"); inGit {
		if dir := wire.Path((before + "/.git")[1:]); files > 0 && !slices.Contains(c.state.GitDirs, dir) {
			c.state.GitDirs = append(c.state.GitDirs, dir)
		}
		return true
	}
	if c.ignores.Ignored(file, isDir) {
		c.state.Ignored += files
		return true
	}
	return false
}

// record saves to the layer what has changed in the container.
func (st *stage) record(ctx context.Context, l *link) error {
	if st.method.unchanged() {
		return nil
	}
	err := st.layer.Record(st.origin, func(state *changes.State) ([]changes.Touch, error) {
		state.Ignored, state.GitDirs = 0, nil
		class := &classifier{state: state}
		if !st.gitDir {
			class.ignores = st.tree.ignores()
		}
		candidates, err := st.method.touched(ctx, l, state, class)
		if err != nil {
			return nil, err
		} else if len(candidates) > maxTouched {
			return nil, errTooManyFiles
		}
		return st.inspect(ctx, l, candidates)
	})
	if st.recorded = err == nil; err != nil {
		st.fetched = map[wire.Path]fetched{}
	}
	return err
}

var modes = map[wire.Type]patch.Mode{wire.File: patch.Regular, wire.Executable: patch.Executable, wire.Link: patch.Symlink}

// inspect learns what stands at each path, and stores the content that the layer lacks.
func (st *stage) inspect(ctx context.Context, l *link, candidates []candidate) ([]changes.Touch, error) {
	paths := make([]wire.Path, len(candidates))
	for i, c := range candidates {
		paths[i] = c.path
	}
	entries, err := st.survey(ctx, l, wire.Survey{Paths: paths})
	if err != nil {
		return nil, err
	}
	if !slices.EqualFunc(entries, paths, func(e wire.Entry, p wire.Path) bool { return e.Path == p }) {
		return nil, errLost
	}
	touches, known, room := make([]changes.Touch, len(entries)), map[wire.Path]fetched{}, st.limit
	var wanted []wire.Entry
	for i, entry := range entries {
		touch := &touches[i]
		*touch = changes.Touch{Path: entry.Path, Unseen: candidates[i].unseen, Private: candidates[i].private}
		switch {
		case entry.Type == wire.Missing || entry.Type == wire.Directory:
		case mask.Covers(st.tree.masks, string(entry.Path)):
			*touch = changes.Hidden(entry.Path)
			touch.Private = candidates[i].private
		case entry.Type == wire.Unreadable:
			touch.Problem = "it cannot be read"
		case modes[entry.Type] == patch.Absent:
			touch.Problem = "a socket, FIFO or device"
		case entry.Size > changes.MaxFile || entry.Size < 0:
			touch.Problem = "over the limit of 64 MiB for one file"
		case entry.Size > room:
			touch.Problem = "it lies past limits.disk"
		default:
			room -= entry.Size
			if last := st.fetched[entry.Path]; entry.Stamp != "" && entry.Stamp == last.stamp {
				known[entry.Path] = last
			} else {
				wanted = append(wanted, entry)
			}
		}
	}
	if err := st.fetch(ctx, l, wanted, known); err != nil {
		return nil, err
	}
	st.fetched = known
	for i := range touches {
		touch := &touches[i]
		if touch.Ours = known[touch.Path].version; touch.Ours.Mode != modes[entries[i].Type] && touch.Problem == "" {
			touch.Problem = "it was being written"
		}
	}
	return touches, nil
}

// fetch stores the content of entries. It passes over one that is no longer as it was surveyed.
func (st *stage) fetch(ctx context.Context, l *link, entries []wire.Entry, into map[wire.Path]fetched) error {
	return inBatches(entries, func(e wire.Entry) wire.Path { return e.Path }, func(batch []wire.Entry, paths []wire.Path) error {
		return l.stream(ctx, wire.Request{Fetch: &wire.Fetch{Root: st.root(), Paths: paths}}, func(r io.Reader) error {
			archive := tar.NewReader(r)
			for _, entry := range batch {
				header, err := archive.Next()
				if err != nil {
					return err
				}
				if header.Typeflag == tar.TypeReg && header.Size == entry.Size {
					version, err := st.layer.Store(modes[entry.Type], archive)
					if err != nil {
						return err
					}
					into[entry.Path] = fetched{entry.Stamp, version}
				}
			}
			return nil
		})
	})
}

func (st *stage) root() wire.Path { return wire.Path(st.tree.inside("")) }

// survey asks the guest about paths, and checks what it says.
func (st *stage) survey(ctx context.Context, l *link, ask wire.Survey) (entries []wire.Entry, err error) {
	ask.Root = st.root()
	once := func(_, paths []wire.Path) error {
		ask.Paths = paths
		return l.stream(ctx, wire.Request{Survey: &ask}, func(r io.Reader) error {
			for decoder := json.NewDecoder(io.LimitReader(r, maxSurvey)); ; {
				var entry wire.Entry
				switch err := decoder.Decode(&entry); {
				case errors.Is(err, io.EOF):
					return nil
				case err != nil:
					return err
				case !entry.Path.Local():
					return fmt.Errorf("the guest named the path %q", entry.Path)
				case len(entries) == maxTouched:
					return errTooManyFiles
				}
				entries = append(entries, entry)
			}
		})
	}
	if ask.Changed {
		err = once(nil, nil)
	} else {
		err = inBatches(ask.Paths, func(p wire.Path) wire.Path { return p }, once)
	}
	return entries, err
}

func inBatches[T any](items []T, pathOf func(T) wire.Path, do func([]T, []wire.Path) error) error {
	for len(items) > 0 {
		var paths []wire.Path
		for size := 0; len(paths) < len(items) && size < batchBytes; size += len(paths[len(paths)-1]) + 1 {
			paths = append(paths, pathOf(items[len(paths)]))
		}
		if err := do(items[:len(paths)], paths); err != nil {
			return err
		}
		items = items[len(paths):]
	}
	return nil
}
