package wire

import "fmt"

// A mirror is a volume with these at its top.
const (
	// MirrorTree holds the project's files.
	MirrorTree = "tree"
	// MirrorStamp names the state of the tree. It is missing while that changes.
	MirrorStamp = "stamp"
)

// A layer is a volume with these at its top.
const (
	LayerUpper = "upper"
	LayerWork  = "work"
)

// Both have these.
const (
	// EmptyName is an empty directory. An overlay with no upper layer needs two lower ones.
	EmptyName = "empty"
	// HostsName has the content of Hosts, for an engine that sees no file of this machine.
	HostsName = "hosts"
)

// LayerDir is a directory of the image that gives a new volume the parts of a layer.
// There is one for each of Volumes, and after those one for each cache.
func LayerDir(number int) string { return fmt.Sprint("/.paddock/layers/", number) }

// MirrorUpdate changes a mirror by the tar archive that follows. A member of type Removal removes all at and below its path.
type MirrorUpdate struct {
	Volume Path
	// Expect is the stamp that the mirror must have, or "" for a new one. It gets Stamp once all is on the disk.
	Expect, Stamp string
	// Delta makes a lower layer of an overlay instead: the volume is the tree, and removals are whiteouts.
	Delta bool
	// Gzip is set if the archive is compressed.
	Gzip bool
}

// Track says that Root is an overlay, whose layers can be read at Upper and Lower.
// Survey and Measure then go by the upper layer, and walk no other.
type Track struct{ Root, Upper, Lower Path }

// Peek replies with the exact content of a small file.
type Peek struct{ Path Path }
