package workspace

import (
	"io"
	"os"
	"path"
	"strings"
	"syscall"

	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/project/mask"
	"github.com/paddock/paddock/internal/project/secrets"
)

// These bound the files that are kept for one command.
const (
	maxNamedFiles = 200
	maxNamedBytes = 256 << 10
)

// namedFiles holds the content of some files by their paths. In mode read-write, a command such as
// `git show HEAD:.env > config` would else replace a file for good with the text that stands in for a hidden one.
type namedFiles map[string]string

// keepNamedFiles reads the files whose names a script has.
func keepNamedFiles(t *tree, listing *mask.Listing, script string) namedFiles {
	if script == "" {
		return nil
	}
	root, err := os.OpenRoot(t.dir)
	if err != nil {
		return nil
	}
	defer root.Close()
	words := map[string]bool{}
	for word := range strings.FieldsFuncSeq(script, func(r rune) bool { return strings.ContainsRune(" \t\n/'\";&|<>()=", r) }) {
		words[word] = true
	}
	kept := namedFiles{}
	for file := range listing.Files {
		if len(kept) == maxNamedFiles || !words[path.Base(file)] || mask.Covers(t.masks, file) {
			continue
		}
		if content, isSmall := readSmallFile(root, file); isSmall {
			kept[file] = content
		}
	}
	return kept
}

// readSmallFile follows no link, which could lead to a hidden file.
func readSmallFile(root *os.Root, file string) (content string, isSmall bool) {
	info, err := root.Lstat(file)
	if err != nil || !info.Mode().IsRegular() || info.Size() > maxNamedBytes {
		return "", false
	}
	opened, err := root.OpenFile(file, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return "", false
	}
	defer opened.Close()
	read, err := io.ReadAll(io.LimitReader(opened, maxNamedBytes))
	return string(read), err == nil
}

// undoMarks puts back each kept file into which the command has written a mark or a hidden file's placeholder.
// It returns a note on each. The command's processes must have ended.
func (kept namedFiles) undoMarks(t *tree, changed []string) (notes []string) {
	root, err := os.OpenRoot(t.dir)
	if err != nil {
		return nil
	}
	defer root.Close()
	for _, file := range changed {
		before, isKept := kept[file]
		if !isKept {
			continue
		}
		content, _ := readSmallFile(root, file)
		if secrets.NewMark(content, before) == "" && (content != Placeholder || before == Placeholder) {
			continue
		}
		outcome := ", so it was put back as it was."
		if err := root.WriteFile(file, []byte(before), 0o644); err != nil {
			outcome = ", and could not be put back: " + err.Error() + "."
		}
		notes = append(notes, patch.Quote(file)+" got the text that stands in for something hidden"+outcome)
	}
	return notes
}
