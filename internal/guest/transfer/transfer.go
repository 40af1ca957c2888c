//go:build linux

// Package transfer moves files into and out of a container as tar archives, and updates a mirror of the project.
package transfer

import (
	"archive/tar"
	"bufio"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/paddock/paddock/internal/guest/filetools"
	"github.com/paddock/paddock/internal/wire"
)

const (
	sampledFile  = 256 << 10
	sampledTotal = 8 << 20
)

var unsampled = []string{".git", "node_modules", "__pycache__", ".venv", ".cache", ".pytest_cache"}

// Run moves files in and out of an image that may have no tar:
//
//	pack PATH...   writes an archive of those that exist, under their paths without the first slash
//	sample DIR     does the same for what is worth a diff: small files, up to a total
//	unpack ROOT    extracts the archive on standard input
//	fresh DIR...   makes each an empty directory that anyone may write, whatever stood there
//	empty PATH...  removes each, except that a directory stays, with nothing in it
//	ensure DIR...  makes those that are missing, so that anyone may write them
func Run(verb string, paths []string) error {
	switch verb {
	case "unpack":
		return extractAll(paths[0], bufio.NewReader(os.Stdin))
	case "fresh":
		return makeFresh(paths)
	case "empty":
		return makeEmpty(paths)
	case "ensure":
		return makeMissing(paths)
	case "sample":
		return writeArchive(paths, sampler())
	}
	return writeArchive(paths, addMember)
}

func makeFresh(dirs []string) (err error) {
	for _, dir := range dirs {
		err = errors.Join(err,
			makeDirs("/", path.Dir(dir)[1:]),
			removeOrMoveAside(dir),
			os.Mkdir(dir, 0o777),
			os.Chmod(dir, 0o777),
		)
	}
	return err
}

// makeEmpty keeps a directory, since it may be the one that commands start in.
func makeEmpty(paths []string) (err error) {
	for _, file := range paths {
		if info, errStat := os.Lstat(file); errStat != nil || !info.IsDir() {
			err = errors.Join(err, os.RemoveAll(file))
			continue
		}
		entries, errList := os.ReadDir(file)
		err = errors.Join(err, errList)
		for _, entry := range entries {
			err = errors.Join(err, os.RemoveAll(path.Join(file, entry.Name())))
		}
	}
	return err
}

func makeMissing(dirs []string) (err error) {
	for _, dir := range dirs {
		if _, errStat := os.Lstat(dir); errStat != nil {
			err = errors.Join(err, os.MkdirAll(dir, 0o755), os.Chmod(dir, 0o777))
		}
	}
	return err
}

// An adder puts one file of a walk in an archive, or passes over it. It may return fs.SkipDir.
type adder func(archive *tar.Writer, file string, info fs.FileInfo) error

// writeArchive offers all that is under the roots to add, and writes the archive to standard output.
func writeArchive(roots []string, add adder) (err error) {
	out := bufio.NewWriterSize(os.Stdout, 128<<10)
	archive := tar.NewWriter(out)
	visit := func(file string, entry fs.DirEntry, err error) error {
		if err != nil {
			return nil //nolint:nilerr // It is not there.
		}
		info, err := entry.Info()
		if err != nil {
			return nil //nolint:nilerr // It has gone since it was listed.
		}
		return add(archive, file, info)
	}
	for _, root := range roots {
		err = errors.Join(err, filepath.WalkDir(root, visit))
	}
	return errors.Join(err, archive.Close(), out.Flush())
}

// sampler returns an adder that takes only small files, and fails past their total.
func sampler() adder {
	room := int64(sampledTotal)
	return func(archive *tar.Writer, file string, info fs.FileInfo) error {
		if info.IsDir() && slices.Contains(unsampled, info.Name()) {
			return fs.SkipDir
		}
		if !info.Mode().IsRegular() || info.Size() > sampledFile {
			return nil
		}
		room -= info.Size() + 1<<10
		if room < 0 {
			return errors.New("there are too many files")
		}
		return addMember(archive, file, info)
	}
}

// removeOrMoveAside frees a path. A directory that a running process keeps filling cannot be removed, so it is moved aside.
func removeOrMoveAside(dir string) error {
	err := os.RemoveAll(dir)
	if errors.Is(err, syscall.ENOTEMPTY) {
		return os.Rename(dir, dir+"."+rand.Text())
	}
	return err
}

func addMember(archive *tar.Writer, file string, info fs.FileInfo) error {
	header := &tar.Header{
		Name:     file[1:],
		Mode:     int64(info.Mode().Perm()),
		ModTime:  info.ModTime(),
		Typeflag: tar.TypeDir,
	}
	if info.IsDir() {
		return archive.WriteHeader(header)
	}
	header.Linkname, _ = os.Readlink(file)
	if header.Linkname != "" {
		header.Typeflag = tar.TypeSymlink
		return archive.WriteHeader(header)
	}
	content, info, err := filetools.OpenRegular(file)
	if err != nil {
		return nil // sockets and the like do not travel
	}
	defer content.Close()
	header.Typeflag = tar.TypeReg
	header.Size = info.Size()
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	return wire.CopyExactly(archive, content, header.Size)
}

func extractAll(root string, archive io.Reader) error {
	return wire.Members(archive, func(header *tar.Header, content io.Reader) error {
		return extract(root, header, content)
	})
}
