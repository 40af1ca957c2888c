package wire

import (
	"archive/tar"
	"errors"
	"io"
	"io/fs"
	"strconv"
	"strings"
)

// Path is a slash-separated path. Unlike a string, it passes through JSON unchanged if it is not UTF-8.
type Path string

// MarshalText implements encoding.TextMarshaler.
func (p Path) MarshalText() ([]byte, error) {
	quoted := strconv.Quote(string(p))
	return []byte(quoted[1 : len(quoted)-1]), nil
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *Path) UnmarshalText(text []byte) error {
	path, err := strconv.Unquote(`"` + string(text) + `"`)
	*p = Path(path)
	return err
}

// Local reports whether the path names something strictly inside the directory that it starts from.
func (p Path) Local() bool {
	if strings.Contains(string(p), "\x00") {
		return false
	}
	for name := range strings.SplitSeq(string(p), "/") {
		if name == "" || name == "." || name == ".." {
			return false
		}
	}
	return true
}

// Write replaces a file's content, or creates it.
type Write struct {
	Path, Content string
	// Verbatim is set for a file of Paddock's own, which is not checked for a model's mistakes.
	Verbatim bool `json:",omitempty"`
}

// Edit replaces text in a file.
type Edit struct {
	Path, Old, New string
	All            bool
}

// Survey streams an Entry, as a line of JSON, for each of Paths under Root. It follows no symlink.
type Survey struct {
	Root  Path
	Paths []Path
	// Children asks for what is in each path instead.
	Children bool
	// CopyUp first gives each of Paths a file of its own in an overlay's upper layer.
	CopyUp bool
	// Changed asks, instead, for all that differs from what the last such survey saw, or with All from what Unpack left.
	Changed, All bool
	// Times asks when each of Paths last changed.
	Times bool `json:",omitempty"`
}

// Measure replies with the Size of all under Root that differs from what Unpack left. A file counts as at least BlockSize.
type Measure struct{ Root Path }

// BlockSize is the least that a file costs, so that a flood of empty ones reaches a limit too.
const BlockSize = 4 << 10

// Fetch streams a tar archive with one member for each of Paths: a file's content or a symlink's target.
type Fetch struct {
	Root  Path
	Paths []Path
}

// Unpack extracts, in Root, the tar archive that follows. A member of type Removal removes its path.
type Unpack struct {
	Root Path
	// Remember makes the result the state that Survey compares with.
	Remember bool
	// Gzip is set if the archive is compressed.
	Gzip bool
}

// Removal is the tar type, otherwise unused, that Unpack takes as an order to remove.
const Removal = 'R'

// KillAll ends every process but the guest.
type KillAll struct{}

// Type says what stands at a path.
type Type string

// The types.
const (
	Missing    Type = ""
	File       Type = "file"
	Executable Type = "executable"
	Link       Type = "link"
	Directory  Type = "dir"
	Special    Type = "special"
	Unreadable Type = "unreadable"
)

// Entry describes a path in the sandbox.
type Entry struct {
	Path  Path
	Type  Type   `json:",omitempty"`
	Size  int64  `json:",omitempty"`
	Inode uint64 `json:",omitempty"`
	// Perm is the permissions of a file that only its owner may read, and else 0.
	Perm fs.FileMode `json:",omitempty"`
	// Stamp changes whenever the file does. It is empty if the file changed too recently to promise that.
	Stamp string `json:",omitempty"`
	// Changed is when it last did, in nanoseconds, if the Survey has Times.
	Changed int64 `json:",omitempty"`
}

// CopyExactly copies the size that a tar header announced, with zeros for what a shrinking file no longer has.
// Such a file has a new timestamp, by which the receiver learns that it changed.
func CopyExactly(w io.Writer, r io.Reader, size int64) error {
	_, err := io.CopyN(w, io.MultiReader(r, zeros{}), size)
	return err
}

// zeros is a reader of zero bytes without end.
type zeros struct{}

func (zeros) Read(p []byte) (int, error) {
	clear(p)
	return len(p), nil
}

// Members calls visit for each member of an archive.
func Members(content io.Reader, visit func(*tar.Header, io.Reader) error) error {
	archive := tar.NewReader(content)
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if err := visit(header, archive); err != nil {
			return err
		}
	}
}

// ReadOnlyDir is the type of a member that takes the permission to write from a directory which is there already.
const ReadOnlyDir = 'r'
