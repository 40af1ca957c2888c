package patch

import (
	"bytes"
	"compress/zlib"
	"crypto/sha1"
	"encoding/ascii85"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

const contextLines = 3

// Mode is a file's type and permission, as git records them.
type Mode uint32

// The modes.
const (
	Absent     Mode = 0
	Regular    Mode = 0o100644
	Executable Mode = 0o100755
	Symlink    Mode = 0o120000
)

// IsFile reports whether the mode is that of a regular file, executable or not.
func (m Mode) IsFile() bool { return m == Regular || m == Executable }

// File is one side of a change. A symlink's content is its target.
type File struct {
	Path    string
	Mode    Mode
	Content string
}

// Patch is one file's part of a diff that `git apply` accepts.
type Patch struct {
	Text           string
	Added, Removed int
	Binary         bool
	// Hunks is the changed lines of a text file, with which Text ends.
	Hunks []Hunk
	// OddBytes is set if Text holds a NUL, or bytes that are not UTF-8.
	OddBytes bool
}

// Make returns the patch from one file to another. If their paths differ, it is a rename.
func Make(from, to File) Patch {
	if from.Mode != Absent && to.Mode != Absent && from.Mode.IsFile() != to.Mode.IsFile() {
		return changeOfType(from, to)
	}
	var out strings.Builder
	oldName := Quote("a/" + from.Path)
	newName := Quote("b/" + to.Path)
	fmt.Fprintf(&out, "diff --git %s %s\n", oldName, newName)
	switch {
	case from.Mode == Absent:
		fmt.Fprintf(&out, "new file mode %o\n", to.Mode)
		oldName = "/dev/null"
	case to.Mode == Absent:
		fmt.Fprintf(&out, "deleted file mode %o\n", from.Mode)
		newName = "/dev/null"
	case from.Mode != to.Mode:
		fmt.Fprintf(&out, "old mode %o\nnew mode %o\n", from.Mode, to.Mode)
	}
	if from.Path != to.Path {
		fmt.Fprintf(&out, "rename from %s\nrename to %s\n", Quote(from.Path), Quote(to.Path))
	}
	var p Patch
	switch {
	case from.Content == to.Content:
	case !Readable(from.Content) || !Readable(to.Content):
		p.Binary = true
		writeBinary(&out, from, to)
	default:
		var hunks strings.Builder
		p.Hunks = Hunks(from.Content, to.Content)
		for _, hunk := range p.Hunks {
			hunks.WriteString(hunk.String())
			for _, e := range hunk.edits {
				p.Added += len(e.lines)
				p.Removed += e.end - e.start
			}
		}
		p.OddBytes = !utf8.ValidString(hunks.String()) || strings.Contains(hunks.String(), "\x00")
		fmt.Fprintf(&out, "--- %s\n+++ %s\n%s", oldName, newName, hunks.String())
	}
	p.Text = out.String()
	return p
}

// changeOfType is the patch between a file and a symlink, which git takes only as a deletion and a creation.
func changeOfType(from, to File) Patch {
	gone := Make(from, File{Path: from.Path})
	made := Make(File{Path: to.Path}, to)
	return Patch{
		Text:     gone.Text + made.Text,
		Added:    made.Added,
		Removed:  gone.Removed,
		Binary:   gone.Binary || made.Binary,
		OddBytes: gone.OddBytes || made.OddBytes,
	}
}

// Readable reports whether content is shown as lines. A few odd bytes must not hide the rest of a file from its reviewer.
func Readable(content string) bool {
	if !Binary(content) {
		return true
	}
	odd := 0
	for _, r := range content {
		if r == utf8.RuneError || r < ' ' && !unicode.IsSpace(r) {
			odd++
		}
	}
	return odd*10 <= len(content)
}

func span(start, end int) string { return fmt.Sprintf("%d,%d", min(start+1, end), end-start) }

const (
	base85Digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~"
	lineLengths  = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
)

func writeBinary(out *strings.Builder, from, to File) {
	fmt.Fprintf(out, "index %x..%x\nGIT binary patch\nliteral %d\n", blobID(from), blobID(to), len(to.Content))
	var packed bytes.Buffer
	w := zlib.NewWriter(&packed)
	_, _ = w.Write([]byte(to.Content)) // it writes to memory
	_ = w.Close()
	for packed.Len() > 0 {
		line := packed.Next(len(lineLengths))
		out.WriteByte(lineLengths[len(line)-1])
		// Git's base 85 is ascii85 with other digits, whole groups and no short form for zeros.
		padded := bytes.Clone(line)
		for len(padded)%4 != 0 {
			padded = append(padded, 0)
		}
		encoded := make([]byte, ascii85.MaxEncodedLen(len(padded)))
		size := ascii85.Encode(encoded, padded)
		for _, digit := range bytes.ReplaceAll(encoded[:size], []byte("z"), []byte("!!!!!")) {
			out.WriteByte(base85Digits[digit-'!'])
		}
		out.WriteByte('\n')
	}
	out.WriteByte('\n')
}

func blobID(f File) (id [sha1.Size]byte) {
	if f.Mode == Absent {
		return id
	}
	return sha1.Sum(fmt.Appendf(nil, "blob %d\x00%s", len(f.Content), f.Content))
}

// Quote returns a path as git prints it: in quotes, with escapes, unless it is plain ASCII without spaces.
func Quote(path string) string {
	var out strings.Builder
	for _, c := range []byte(path) {
		switch {
		case c == '"' || c == '\\':
			out.WriteString(`\` + string(c))
		case c < ' ' || c > '~':
			fmt.Fprintf(&out, `\%03o`, c)
		default:
			out.WriteByte(c)
		}
	}
	if out.Len() == len(path) && !strings.Contains(path, " ") {
		return path
	}
	return `"` + out.String() + `"`
}
