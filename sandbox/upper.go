package sandbox

import (
	"errors"
	"hash/maphash"
	"io/fs"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/paddock/paddock/internal/fsinfo"
	"github.com/paddock/paddock/internal/wire"
)

// blockSize is the least that a file costs, so that a flood of empty ones reaches the limit too.
const blockSize = 4 << 10

// An upperLayer is one reading of an overlay's upper directory. It only says where to look:
// a renamed directory is empty there, so the truth is in the container's merged view.
type upperLayer struct {
	top       *upperNode
	bytes     int64
	signature uint64
	// recent is set if a file could change again and keep the signature.
	recent bool
	err    error
}

type upperNode struct {
	children map[string]*upperNode // nil unless it is a directory
	inode    uint64
	files    int
}

var signatureSeed = maphash.MakeSeed()

// readUpper goes through os.Root, since the delegate can swap a directory for a symlink meanwhile.
func readUpper(dir string) (u upperLayer) {
	u.top = &upperNode{children: map[string]*upperNode{}}
	root, err := os.OpenRoot(dir)
	if u.err = err; err == nil {
		defer root.Close()
		u.err = u.read(root, u.top)
	}
	return u
}

func (u *upperLayer) read(dir *os.Root, node *upperNode) error {
	opened, err := dir.Open(".")
	if err != nil {
		return err
	}
	names, err := opened.Readdirnames(-1)
	if err = errors.Join(err, opened.Close()); err != nil {
		return err
	}
	for _, name := range names {
		info, err := dir.Lstat(name)
		if err != nil {
			u.recent = true
			continue
		}
		child := &upperNode{inode: fsinfo.Inode(info), files: 1}
		node.children[name] = child
		changed := fsinfo.Changed(info)
		u.bytes += max(info.Size(), blockSize)
		u.recent = u.recent || time.Since(changed) < wire.ClockGrain
		u.signature += maphash.Comparable(signatureSeed, [3]int64{int64(child.inode), changed.UnixNano(), info.Size()})
		if info.IsDir() {
			child.children, child.files = map[string]*upperNode{}, 0
			if err := u.descend(dir, name, info, child); errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
				u.recent = true
			} else if err != nil {
				return err
			}
		}
		node.files += child.files
	}
	return nil
}

func (u *upperLayer) descend(parent *os.Root, name string, info fs.FileInfo, node *upperNode) error {
	// A directory that its owner cannot list would hide its files from the limit and from review.
	if info.Mode()&0o500 != 0o500 {
		if err := parent.Chmod(name, info.Mode().Perm()|0o500); err != nil {
			return err
		}
	}
	dir, err := parent.OpenRoot(name + "/")
	if err != nil {
		return err
	}
	defer dir.Close()
	return u.read(dir, node)
}

func (u *upperLayer) filesAt(file string) int {
	node := u.top
	for name := range strings.SplitSeq(file, "/") {
		if node = node.children[name]; node == nil {
			return 0
		}
	}
	return node.files
}
