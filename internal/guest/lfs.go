//go:build linux

package guest

import (
	"bufio"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/paddock/paddock/internal/text"
)

// maxPointer is the size from which Git LFS takes a file for content.
const maxPointer = 1024

var lfsPointer = text.Pattern(`^version https://git-lfs\.github\.com/spec/v1\n(?:.+\n)*?oid sha256:([0-9a-f]{64})\n`)

// filterLFS stands in for Git LFS, which few images have. The verb "clean" turns a file into its pointer, and "smudge"
// a pointer into its file if the repository has that. Neither uses the network.
func filterLFS(verb string, in io.Reader, out io.Writer) error {
	gitDir, err := exec.CommandContext(context.Background(), "git", "rev-parse", "--git-common-dir").Output()
	if err != nil {
		return fmt.Errorf("find the git directory: %w", err)
	}
	objects := filepath.Join(strings.TrimSuffix(string(gitDir), "\n"), "lfs", "objects")
	content := bufio.NewReader(in)
	start, _ := content.Peek(maxPointer)
	pointer := lfsPointer().FindSubmatch(start)
	isPointer := pointer != nil && len(start) < maxPointer
	if verb == "clean" && !isPointer && len(start) > 0 {
		return cleanLFS(objects, content, out)
	}
	var result io.Reader = content
	if verb == "smudge" && isPointer {
		if object, err := os.Open(lfsPath(objects, string(pointer[1]))); err == nil {
			defer object.Close()
			result = object
		}
	}
	_, err = io.Copy(out, result)
	return err
}

func lfsPath(objects, id string) string { return filepath.Join(objects, id[:2], id[2:4], id) }

// cleanLFS also stores the content, so that a stash can bring it back. In a read-only tree git only compares.
func cleanLFS(objects string, content io.Reader, out io.Writer) error {
	sum := sha256.New()
	_ = os.MkdirAll(objects, 0o755) // if that fails, so does the next line
	stored, errStore := os.CreateTemp(objects, "new-")
	if errStore == nil {
		defer func() { _ = os.Remove(stored.Name()) }()
		defer stored.Close()
		content = io.TeeReader(content, stored)
	}
	size, err := io.Copy(sum, content)
	if err != nil {
		return err
	}
	id := hex.EncodeToString(sum.Sum(nil))
	object := lfsPath(objects, id)
	if _, missing := os.Stat(object); missing != nil && errStore == nil {
		if err := errors.Join(os.MkdirAll(filepath.Dir(object), 0o755), os.Rename(stored.Name(), object)); err != nil {
			return err
		}
	}
	_, err = fmt.Fprintf(out, "version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize %d\n", id, size)
	return err
}
