package stage

import (
	"errors"
	"hash/maphash"
	"io/fs"
	"os"
	"path"
	"syscall"
	"time"

	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/wire"
)

// An upperLayer is one reading of an overlay's upper directory. It only says where to look:
// a renamed directory is empty there, so the truth is in the container's merged view.
type upperLayer struct {
	top   *upperNode
	bytes int64
	began time.Time
	err   error
}

// An upperNode is a file or a directory of it.
type upperNode struct {
	children map[string]*upperNode // nil unless it is a directory
	inode    uint64
	size     int64
	changed  time.Time
	// signature covers the node and all below it. Recent is set if one of those could change again and keep it.
	signature uint64
	recent    bool
}

func (n *upperNode) isDir() bool { return n != nil && n.children != nil }

// child may be asked of no node.
func (n *upperNode) child(name string) *upperNode {
	if n == nil {
		return nil
	}
	return n.children[name]
}

// same reports whether nothing at or below the node has changed since an earlier reading.
func (n *upperNode) same(earlier *upperNode) bool {
	return earlier != nil && !earlier.recent && n.signature == earlier.signature
}

// walk visits what is below a node, whose path is dir.
func (n *upperNode) walk(dir string, visit func(file string, node *upperNode) (descend bool)) {
	for name, child := range n.children {
		if file := path.Join(dir, name); visit(file, child) {
			child.walk(file, visit)
		}
	}
}

// files lists all at or below a node, whose path is given, that is not a directory.
func (n *upperNode) files(at string) (files []string) {
	if !n.isDir() {
		return []string{at}
	}
	n.walk(at, func(file string, node *upperNode) bool {
		if !node.isDir() {
			files = append(files, file)
		}
		return true
	})
	return files
}

var signatureSeed = maphash.MakeSeed()

// readUpper goes through os.Root, since the delegate can swap a directory for a symlink meanwhile.
func readUpper(dir string) upperLayer {
	u := upperLayer{top: &upperNode{children: map[string]*upperNode{}}, began: time.Now()}
	root, err := os.OpenRoot(dir)
	if err != nil {
		u.err = err
		return u
	}
	defer root.Close()
	u.err = u.read(root, u.top)
	return u
}

func (u *upperLayer) read(dir *os.Root, node *upperNode) error {
	opened, err := dir.Open(".")
	if err != nil {
		return err
	}
	infos, err := opened.Readdir(-1)
	if err := errors.Join(err, opened.Close()); err != nil {
		return err
	}
	node.children = make(map[string]*upperNode, len(infos))
	for _, info := range infos {
		name := info.Name()
		child := &upperNode{inode: fsinfo.Inode(info), size: info.Size(), changed: fsinfo.Changed(info)}
		child.recent = u.began.Sub(child.changed) < wire.ClockGrain
		child.signature = maphash.Comparable(signatureSeed, [3]int64{int64(child.inode), child.changed.UnixNano(), child.size})
		u.bytes += max(child.size, wire.BlockSize)
		if info.IsDir() {
			child.children = map[string]*upperNode{}
			if err := u.descend(dir, name, info, child); errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
				child.recent = true
			} else if err != nil {
				return err
			}
		}
		node.children[name] = child
		node.signature += child.signature ^ maphash.String(signatureSeed, name)
		node.recent = node.recent || child.recent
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
