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

	"github.com/paddock/paddock/internal/mask"
	"github.com/paddock/paddock/internal/wire"
)

var errMasksMoved = errors.New("a hidden file appeared while the project was being copied")

// A packer writes one tree to an archive.
type packer struct {
	project *project
	tree    *tree
	root    *os.Root
	archive *tar.Writer
	sent    map[string]bool
}

// send copies a tree, without its secrets, and then whatever more adds.
func (p *project) send(ctx context.Context, l *link, t *tree, where wire.Unpack, more func(*tar.Writer) error) error {
	root, err := os.OpenRoot(t.dir)
	if err != nil {
		return err
	}
	defer root.Close()
	sent := map[string]bool{}
	err = l.unpack(ctx, where, func(archive *tar.Writer) error {
		if err := (&packer{p, t, root, archive, sent}).pack("."); err != nil {
			return err
		}
		for _, m := range t.masks {
			if m.Content != "" {
				_ = archive.WriteHeader(&tar.Header{Name: m.Path, Mode: 0o644, Size: int64(len(m.Content))}) // an error sticks to the archive
				_, _ = archive.Write([]byte(m.Content))
			}
		}
		return more(archive)
	})
	if err != nil {
		return fmt.Errorf("copy %s into the sandbox: %w", t.dir, err)
	}
	// A file can also become a secret by its content, or by a new link to it.
	needed, err := p.needed(t)
	if slices.ContainsFunc(needed, func(m mask.Mask) bool { return m.Kind == mask.Secret && sent[m.Path] }) {
		return errMasksMoved
	}
	return err
}

// pack leaves out what is masked, has gone or cannot be read.
func (p *packer) pack(dir string) error {
	t, root, archive := p.tree, p.root, p.archive
	opened, err := root.Open(filepath.FromSlash(dir))
	if err != nil {
		return nil //nolint:nilerr // See above.
	}
	entries, _ := opened.ReadDir(-1)
	_ = opened.Close()
	hides := t.scanner.Hider(dir)
	for _, entry := range entries {
		file := path.Join(dir, entry.Name())
		info, err := entry.Info()
		if err != nil || mask.Covers(t.masks, file) || !p.project.unmasked && hides(entry) {
			continue
		}
		p.sent[file] = true
		header := &tar.Header{Name: file, Mode: int64(info.Mode().Perm()), ModTime: info.ModTime(), Format: tar.FormatPAX}
		if t.stage == nil {
			header.Mode |= 0o044 | header.Mode&0o100>>3 | header.Mode&0o100>>6 // the loader may be another user
		}
		switch {
		case info.IsDir():
			header.Typeflag = tar.TypeDir
			// Another tree within this one has masks of its own, and here only its mount point.
			inner := slices.ContainsFunc(p.project.trees, func(other *tree) bool { return other.target == t.inside(file) })
			if err = archive.WriteHeader(header); err == nil && !inner {
				err = p.pack(file)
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
