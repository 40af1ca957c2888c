package sandbox

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/mask"
	"github.com/paddock/paddock/internal/wire"
)

const copyStaging = "copy"

// copied sends the project, without its secrets, into a volume. The volume goes with its container,
// so the layer keeps every changed file, those that are not for review too.
type copied struct {
	*stage
	index   int
	project *project
}

func (c *copied) mounts() ([]engine.Mount, error) {
	// The first mount is only there to make the volume writable for the delegate's user.
	name := "paddock-" + changes.NewName()
	return []engine.Mount{
		{Kind: engine.Volume, Source: name, Target: fmt.Sprintf("%s/%d", wire.VolumeDir, c.index), Writable: true, Inherit: true},
		{Kind: engine.Volume, Source: name, Target: c.tree.inside(""), Writable: true},
	}, nil
}

func (c *copied) fill(ctx context.Context, l *link) error {
	root, err := os.OpenRoot(c.tree.dir)
	if err != nil {
		return err
	}
	defer root.Close()
	err = l.unpack(ctx, wire.Unpack{Root: c.root(), Remember: true}, func(archive *tar.Writer) error {
		if err := c.pack(archive, root, "."); err != nil {
			return err
		}
		for _, m := range c.tree.masks {
			if m.Content != "" {
				_ = archive.WriteHeader(&tar.Header{Name: m.Path, Mode: 0o644, Size: int64(len(m.Content))}) // an error sticks to the archive
				_, _ = archive.Write([]byte(m.Content))
			}
		}
		return c.layer.Restore(archive)
	})
	if err != nil {
		return fmt.Errorf("copy %s into the sandbox: %w", c.tree.dir, err)
	}
	if c.project.masksMoved() {
		return errors.New("a hidden file appeared while the project was being copied")
	}
	return nil
}

// pack leaves out what is masked, has gone or cannot be read.
func (c *copied) pack(archive *tar.Writer, root *os.Root, dir string) error {
	opened, err := root.Open(filepath.FromSlash(dir))
	if err != nil {
		return nil //nolint:nilerr // See above.
	}
	entries, _ := opened.ReadDir(-1)
	_ = opened.Close()
	for _, entry := range entries {
		file := path.Join(dir, entry.Name())
		info, err := entry.Info()
		if err != nil || mask.Covers(c.tree.masks, file) {
			continue
		}
		header := &tar.Header{Name: file, Mode: int64(info.Mode().Perm()), ModTime: info.ModTime(), Format: tar.FormatPAX}
		switch {
		case info.IsDir():
			header.Typeflag = tar.TypeDir
			if err = archive.WriteHeader(header); err == nil {
				err = c.pack(archive, root, file)
			}
		case info.Mode()&fs.ModeSymlink != 0:
			if target, linkErr := root.Readlink(filepath.FromSlash(file)); linkErr == nil {
				header.Typeflag, header.Linkname = tar.TypeSymlink, filepath.ToSlash(target)
				err = archive.WriteHeader(header)
			}
		case info.Mode().IsRegular():
			header.Typeflag, header.Size = tar.TypeReg, info.Size()
			err = packFile(archive, header, root)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func packFile(archive *tar.Writer, header *tar.Header, root *os.Root) error {
	content, err := root.OpenFile(filepath.FromSlash(header.Name), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil // the delegate could not read it either
	}
	defer content.Close()
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	return wire.CopyExactly(archive, content, header.Size)
}

func (*copied) unchanged() bool { return false }

func (c *copied) touched(ctx context.Context, l *link, state *changes.State, class *classifier) ([]candidate, error) {
	entries, err := c.survey(ctx, l, wire.Survey{Changed: true})
	var paths []wire.Path
	for _, entry := range entries {
		paths = append(paths, entry.Path)
	}
	for _, f := range state.Files {
		paths = append(paths, f.Path)
	}
	slices.Sort(paths)
	gone := map[wire.Path]bool{}
	for _, entry := range entries {
		gone[entry.Path] = entry.Type == wire.Missing
	}
	var candidates []candidate
	for _, file := range slices.Compact(paths) {
		count := 1
		if gone[file] {
			count = 0
		}
		candidates = append(candidates, candidate{path: file, private: class.private(string(file), false, count)})
	}
	return candidates, err
}

func (c *copied) size(ctx context.Context, l *link) (total int64, err error) {
	entries, err := c.survey(ctx, l, wire.Survey{Changed: true})
	for _, entry := range entries {
		total += max(entry.Size, blockSize)
	}
	return total, err
}

// covers is true of all: what appears on the host after the copy cannot be in it.
func (*copied) covers(mask.Mask) bool { return true }

func (*copied) release(context.Context) error { return nil }
