package trees

import (
	"archive/tar"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/paddock/paddock/internal/box/link"
	"github.com/paddock/paddock/internal/box/mirror"
	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/project/mask"
	"github.com/paddock/paddock/internal/wire"
)

// A packer writes one tree to an archive.
type packer struct {
	mirror.Source
	tree    *Tree
	root    *os.Root
	archive *tar.Writer
	sent    map[string]SentFile
}

// A SentFile is what a copy has at a path. For a directory it is the zero value.
type SentFile struct {
	mode patch.Mode
	hash [sha256.Size]byte
}

// Version returns the file as a record names it.
func (f SentFile) Version() changes.Version {
	if f.mode == patch.Absent {
		return changes.Version{}
	}
	return changes.Version{Mode: f.mode, Hash: hex.EncodeToString(f.hash[:])}
}

// Send copies a tree, without its secrets, and returns what it sent.
func (p *Project) Send(ctx context.Context, l *link.Link, t *Tree, where wire.Unpack) (map[string]SentFile, error) {
	root, err := os.OpenRoot(t.Dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	sent := map[string]SentFile{}
	err = l.Unpack(ctx, where, func(archive *tar.Writer) error {
		all := &packer{Source: p.Source(t), tree: t, root: root, archive: archive, sent: sent}
		if err := all.packDir("."); err != nil {
			return err
		}
		return all.packStandIns()
	})
	if err != nil {
		return nil, fmt.Errorf("copy %s into the sandbox: %w", t.Dir, err)
	}
	return sent, p.CheckSent(t, func(file string) bool {
		_, wasSent := sent[file]
		return wasSent
	})
}

// CheckSent scans the tree again, since a file can also become a secret by its content, or by a new link to it.
func (p *Project) CheckSent(t *Tree, wasSent func(file string) bool) error {
	needed, err := p.needed(t)
	for _, m := range needed {
		if m.Kind == mask.Secret && wasSent(m.Path) && !slices.ContainsFunc(t.Masks, m.SameStandIn) {
			return ErrMasksMoved
		}
	}
	return err
}

// packStandIns adds what masks show in place of their files.
func (p *packer) packStandIns() error {
	for _, m := range p.Masks {
		if m.Content == "" {
			continue
		}
		if err := p.archive.WriteHeader(&tar.Header{Name: m.Path, Mode: 0o644, Size: int64(len(m.Content))}); err != nil {
			return err
		}
		if _, err := io.WriteString(p.archive, m.Content); err != nil {
			return err
		}
	}
	return nil
}

// packDir leaves out what is masked, has gone or cannot be read.
func (p *packer) packDir(dir string) error {
	opened, err := p.root.Open(filepath.FromSlash(dir))
	if err != nil {
		return nil //nolint:nilerr // See above.
	}
	entries, _ := opened.ReadDir(-1)
	_ = opened.Close()
	if err := p.packMountPoints(dir); err != nil {
		return err
	}
	hides := p.Hider(dir)
	for _, entry := range entries {
		file := path.Join(dir, entry.Name())
		info, err := entry.Info()
		if err != nil || mask.Covers(p.Masks, file) || hides(entry) || slices.Contains(p.MountPoints, file) {
			continue
		}
		if err := p.pack(file, fsinfo.Plain(filepath.Join(p.root.Name(), dir), info)); err != nil {
			return err
		}
	}
	return nil
}

// packMountPoints adds an empty directory for each that lies in dir.
func (p *packer) packMountPoints(dir string) error {
	for _, point := range p.MountPoints {
		if path.Dir(point) != dir {
			continue
		}
		if err := p.archive.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: point, Mode: 0o755}); err != nil {
			return err
		}
	}
	return nil
}

func (p *packer) pack(file string, info fs.FileInfo) error {
	p.sent[file] = SentFile{}
	header := &tar.Header{Name: file, Mode: int64(p.Perms(path.Dir(file), info)), ModTime: info.ModTime(), Format: tar.FormatPAX}
	// The loader of a tree that is only read may be another user than the delegate.
	if !p.tree.Staged {
		header.Mode |= 0o044
		if header.Mode&0o100 != 0 {
			header.Mode |= 0o011
		}
	}
	switch {
	case info.IsDir():
		header.Typeflag = tar.TypeDir
		if err := p.archive.WriteHeader(header); err != nil {
			return err
		}
		return p.packDir(file)
	case info.Mode()&fs.ModeSymlink != 0:
		return p.packLink(header)
	case info.Mode().IsRegular():
		header.Typeflag = tar.TypeReg
		header.Size = info.Size()
		return p.packFile(header)
	}
	return nil
}

func (p *packer) packLink(header *tar.Header) error {
	target, err := p.root.Readlink(filepath.FromSlash(header.Name))
	if err != nil {
		return nil //nolint:nilerr // It has gone.
	}
	header.Typeflag = tar.TypeSymlink
	header.Linkname = filepath.ToSlash(target)
	p.sent[header.Name] = SentFile{mode: patch.Symlink, hash: sha256.Sum256([]byte(header.Linkname))}
	return p.archive.WriteHeader(header)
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
	if !p.tree.Staged {
		return wire.CopyExactly(p.archive, content, header.Size)
	}
	sum := sha256.New()
	err = wire.CopyExactly(io.MultiWriter(p.archive, sum), content, header.Size)
	sent := SentFile{mode: patch.Regular, hash: [sha256.Size]byte(sum.Sum(nil))}
	if header.Mode&0o100 != 0 {
		sent.mode = patch.Executable
	}
	p.sent[header.Name] = sent
	return err
}
