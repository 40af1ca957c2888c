package verdict

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"strconv"

	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/project/repo"
	"github.com/paddock/paddock/internal/verdict/checks"
)

// maxOriginals bounds the bytes that are held of a project's tests.
const maxOriginals = 64 << 20

// originals holds a project's tests and their set-up, as they were before a delegate wrote to the project itself.
type originals map[string]patch.File

func keepOriginals(root *os.Root, command checks.Command) originals {
	kept := originals{}
	ignores := repo.NewIgnores(root.Name(), nil)
	room := maxOriginals
	// A file that is not kept is judged as one whose content is not known.
	_ = fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
		case entry.IsDir() && (entry.Name() == ".git" || ignores.Ignored(name, true)):
			return fs.SkipDir
		case !entry.IsDir() && room > 0 && command.MayCheck(name):
			if file, known := readVersion(root, name); known {
				kept[name] = file
				room -= len(file.Content)
			}
		}
		return nil //nolint:nilerr // The other files are still kept.
	})
	return kept
}

// readVersion returns a file of the project, with its content if that is known. It follows no link out of the project.
func readVersion(root *os.Root, name string) (file patch.File, known bool) {
	file.Path = name
	info, err := root.Lstat(name)
	if err != nil {
		return file, os.IsNotExist(err)
	}
	file.Mode = patch.Regular
	if info.Mode()&0o100 != 0 {
		file.Mode = patch.Executable
	}
	if !info.Mode().IsRegular() || info.Size() > changes.MaxEdit {
		return file, false
	}
	content, err := root.ReadFile(name)
	file.Content = string(content)
	return file, err == nil
}

// readSmall returns a file's content, or "".
func readSmall(root *os.Root, name string) string {
	file, _ := readVersion(root, name)
	return file.Content
}

// Written returns the work of a delegate in mode read-write, given its lines of `git status --porcelain`.
func (j *Judge) Written(touched []string) (Work, error) {
	root, err := os.OpenRoot(j.config.Dir)
	if err != nil {
		return Work{}, err
	}
	defer root.Close()
	var work Work
	sum := sha256.New()
	for _, line := range touched {
		name := line[3:]
		if unquoted, err := strconv.Unquote(name); err == nil && name[0] == '"' {
			name = unquoted
		}
		work.Edits = append(work.Edits, j.originals.edit(root, name, line[:2] == "??"))
		fmt.Fprintln(sum, line)
		if info, err := root.Lstat(name); err == nil {
			fmt.Fprintln(sum, info.Size(), fsinfo.Changed(info).UnixNano())
		}
	}
	work.Revision = fmt.Sprintf("%x", sum.Sum(nil))
	return work, nil
}

func (o originals) edit(root *os.Root, name string, added bool) changes.Edit {
	before, wasKept := o[name]
	if !wasKept {
		before = patch.File{Path: name}
	}
	if !wasKept && !added {
		before.Mode = patch.Regular
	}
	after, known := readVersion(root, name)
	return changes.Edit{Path: name, Before: before, After: after, Opaque: !known || !wasKept && !added}
}
