package box

import (
	"archive/tar"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/project/mask"
	"github.com/paddock/paddock/internal/wire"
)

var errMasksMoved = errors.New("a hidden file appeared while the project was being copied")

// A packer writes one tree to an archive.
type packer struct {
	project *project
	tree    *tree
	root    *os.Root
	archive *tar.Writer
	sent    map[string]sentFile
}

// A sentFile is what a copy has at a path. For a directory it is the zero value.
type sentFile struct {
	mode patch.Mode
	hash [sha256.Size]byte
}

func (f sentFile) version() changes.Version {
	if f.mode == patch.Absent {
		return changes.Version{}
	}
	return changes.Version{Mode: f.mode, Hash: hex.EncodeToString(f.hash[:])}
}

// send copies a tree, without its secrets, and then whatever more adds.
func (p *project) send(ctx context.Context, l *link, t *tree, where wire.Unpack, more func(*tar.Writer) error) error {
	root, err := os.OpenRoot(t.dir)
	if err != nil {
		return err
	}
	defer root.Close()
	sent := map[string]sentFile{}
	if where.Remember {
		t.sent = sent
	}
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
	if slices.ContainsFunc(needed, func(m mask.Mask) bool {
		_, wasSent := sent[m.Path]
		return wasSent && m.Kind == mask.Secret
	}) {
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
		p.sent[file] = sentFile{}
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
				p.sent[file] = sentFile{patch.Symlink, sha256.Sum256([]byte(header.Linkname))}
				err = archive.WriteHeader(header)
			}
		case info.Mode().IsRegular():
			header.Typeflag, header.Size = tar.TypeReg, info.Size()
			err = p.packFile(header)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *packer) packFile(header *tar.Header) error {
	content, err := p.root.OpenFile(filepath.FromSlash(header.Name), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil // the delegate could not read it either
	}
	defer content.Close()
	if err := p.archive.WriteHeader(header); err != nil {
		return err
	}
	if p.tree.stage == nil {
		return wire.CopyExactly(p.archive, content, header.Size)
	}
	sum := sha256.New()
	err = wire.CopyExactly(io.MultiWriter(p.archive, sum), content, header.Size)
	sent := sentFile{mode: patch.Regular, hash: [sha256.Size]byte(sum.Sum(nil))}
	if header.Mode&0o100 != 0 {
		sent.mode = patch.Executable
	}
	p.sent[header.Name] = sent
	return err
}
