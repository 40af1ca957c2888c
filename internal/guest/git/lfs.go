//go:build linux

package git

import (
	"bufio"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/wire"
)

// maxPointer is the size from which Git LFS takes a file for content.
const maxPointer = 1024

var lfsPointer = text.Pattern(`^version https://git-lfs\.github\.com/spec/v1\n(?:.+\n)*?oid sha256:([0-9a-f]{64})\n`)

// lfsDir holds the guest under the name git-lfs, which the hooks of Git LFS look for.
const lfsDir = "/.paddock/lfs"

// AddLFSProgram links the guest into an image under the name git-lfs.
func AddLFSProgram() error {
	if err := os.MkdirAll(lfsDir, 0o755); err != nil {
		return err
	}
	if err := os.Symlink(wire.GuestPath, lfsDir+"/git-lfs"); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// useOwnLFSFilter makes the guest the filter of all later commands.
func useOwnLFSFilter() error {
	return errors.Join(
		overrideGitSetting("filter.lfs.process="+wire.GuestPath+" lfs filter-process"),
		os.Setenv("PATH", os.Getenv("PATH")+":"+lfsDir),
	)
}

// RunLFS stands in for Git LFS, which few images have. The verb "clean" turns a file into its pointer, and "smudge"
// a pointer into its file if the repository has that. "filter-process" does both for many files. None uses the network.
func RunLFS(verb string, in io.Reader, out io.Writer) error {
	switch verb {
	case "post-checkout", "post-commit", "post-merge":
		return nil // these hooks only make lockable files read-only
	case "clean", "smudge", "filter-process":
	default:
		return fmt.Errorf("`git lfs %s` needs the real git-lfs, which this sandbox's image lacks; add it with image.setup", verb)
	}
	gitDir, err := exec.CommandContext(context.Background(), "git", "rev-parse", "--git-common-dir").Output()
	if err != nil {
		return fmt.Errorf("find the git directory: %w", err)
	}
	objects := filepath.Join(strings.TrimSuffix(string(gitDir), "\n"), "lfs", "objects")
	filter := func(verb string, in io.Reader, out io.Writer) error { return filterLFS(objects, verb, in, out) }
	if verb == "filter-process" {
		return serveFilter(in, out, filter)
	}
	return filter(verb, in, out)
}

// filterLFS reads all of its input before it writes, as git demands of a filter process.
func filterLFS(objects, verb string, in io.Reader, out io.Writer) error {
	content := bufio.NewReader(in)
	start, _ := content.Peek(maxPointer)
	pointer := lfsPointer().FindSubmatch(start)
	isPointer := pointer != nil && len(start) < maxPointer
	if verb == "clean" && !isPointer && len(start) > 0 {
		return cleanLFS(objects, content, out)
	}
	if verb == "smudge" && isPointer {
		if object, err := os.Open(lfsPath(objects, string(pointer[1]))); err == nil {
			defer object.Close()
			_, err = io.Copy(out, object)
			return err
		}
	}
	unchanged, err := io.ReadAll(content)
	if err != nil {
		return err
	}
	_, err = out.Write(unchanged)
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
