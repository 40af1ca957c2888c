package wire

import (
	"crypto/sha1" //nolint:gosec // Git names a file's content by it.
	"fmt"
	"io"
)

// Sought is a file that the guest's verb "seek" looks for, by its content.
type Sought struct {
	Size int64
	// Blob is the name that git has for the content.
	Blob string
}

// Found is what "seek" prints.
type Found struct {
	// Files has a path for each Blob that a file has.
	Files map[string]string
	// Repositories lists the directories in which git keeps objects.
	Repositories []string
}

// Identify reads content of a known size.
func Identify(content io.Reader, size int64) (Sought, error) {
	sum := sha1.New() //nolint:gosec // As above.
	fmt.Fprintf(sum, "blob %d\x00", size)
	_, err := io.Copy(sum, content)
	return Sought{Size: size, Blob: fmt.Sprintf("%x", sum.Sum(nil))}, err
}
