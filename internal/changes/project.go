package changes

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"

	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/project/repo"
)

// A project is the user's real tree. It is reached only through os.Root, and never through a symlink.
type project struct {
	*os.Root
	perms repo.Perms
	// underSandbox is set while a sandbox in mode read-write has the project. Directories that become empty then stay,
	// since an overlay cannot bear their removal. A new file is not synced, since there may be thousands after each call.
	underSandbox bool
}

func openProject(state *State) (project, error) {
	root, err := os.OpenRoot(string(state.Project))
	if err != nil {
		return project{}, fmt.Errorf("the project of these changes: %w; put it back at that path", err)
	}
	return project{Root: root, perms: repo.PermsIn(root.Name(), runtime.GOOS)}, nil
}

// look returns what stands at a path, or nil. If a parent is not a directory, it names that as the blocker.
func (p project) look(file string) (info fs.FileInfo, blocker string, err error) {
	for end := 0; end <= len(file); end++ {
		if end < len(file) && file[end] != '/' {
			continue
		}
		info, err = p.Lstat(filepath.FromSlash(file[:end]))
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return nil, "", nil
		case err != nil:
			return nil, "", err
		case end < len(file) && !info.IsDir():
			return nil, file[:end], nil
		}
	}
	return info, "", nil
}

// errNotReviewable is a file of the user's that no version can describe.
var errNotReviewable = errors.New("the project has a special file, or one over 64 MiB, at this path")

// keep stores what look found. A directory counts as no file.
func (p project) keep(o Objects, file string, info fs.FileInfo) (Version, error) {
	return p.read(file, info, o.Store)
}

// version names what stands at a path, and stores nothing.
func (p project) version(file string) (Version, error) {
	info, _, err := p.look(file)
	if err != nil {
		return Version{}, err
	}
	return p.read(file, info, func(mode patch.Mode, content io.Reader) (Version, error) {
		sum := sha256.New()
		_, err := io.Copy(sum, content)
		return Version{Mode: mode, Hash: hex.EncodeToString(sum.Sum(nil))}, err
	})
}

// read gives what look found to take.
func (p project) read(file string, info fs.FileInfo, take func(patch.Mode, io.Reader) (Version, error)) (Version, error) {
	name := filepath.FromSlash(file)
	switch {
	case info == nil || info.IsDir():
		return Version{}, nil
	case info.Mode()&fs.ModeSymlink != 0:
		target, err := p.Readlink(name)
		if err != nil {
			return Version{}, err
		}
		return take(patch.Symlink, strings.NewReader(filepath.ToSlash(target)))
	case !fsinfo.IsFile(info.Mode()) || info.Size() > MaxFile:
		return Version{}, errNotReviewable
	}
	content, err := p.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return Version{}, err
	}
	defer content.Close()
	mode := patch.Regular
	if p.perms(path.Dir(file), info)&0o100 != 0 {
		mode = patch.Executable
	}
	return take(mode, io.LimitReader(content, MaxFile))
}

// filesUnder lists all below a directory that is not itself a directory.
func (p project) filesUnder(dir string) (files []string, err error) {
	opened, err := p.Open(filepath.FromSlash(dir))
	if err != nil {
		return nil, err
	}
	defer opened.Close()
	entries, err := opened.ReadDir(-1)
	for _, entry := range entries {
		file := path.Join(dir, entry.Name())
		// After a failure, a directory stands for what is in it.
		if !entry.IsDir() || err != nil {
			files = append(files, file)
			continue
		}
		var below []string
		below, err = p.filesUnder(file)
		files = append(files, below...)
	}
	return files, err
}
