//go:build linux

package filetools

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/text/artefact"
	"github.com/paddock/paddock/internal/wire"
)

const maxEditBytes = 16 << 20

// writing keeps one edit from undoing another that read the file at the same time.
var writing sync.Mutex

// Write makes or replaces a file. Root is the working directory.
func Write(root string, r wire.Write) (_ string, err error) {
	writing.Lock()
	defer writing.Unlock()
	r.Path, err = MeantToWrite(root, r.Path)
	if err != nil {
		return "", err
	}
	content := r.Content
	mode := fs.FileMode(0o644)
	file, info, err := OpenRegular(r.Path)
	if err == nil {
		// A file that is there keeps its mode, its encoding and its line endings.
		defer file.Close()
		mode = info.Mode()
		old, _ := readText(file) // what cannot be read has no form to keep
		if err := cmp.Or(old.checkOverwrite(content), checkWritten(r, old.content)); err != nil {
			return "", fmt.Errorf("%s is unchanged: %w", r.Path, err)
		}
		if usesCRLF(old.content) && !strings.Contains(content, "\r") {
			content = strings.ReplaceAll(content, "\n", "\r\n")
		}
		content = old.encode(content)
	} else {
		if _, errStat := os.Lstat(r.Path); errStat == nil {
			return "", err
		}
		if similar := lookAlike(r.Path); similar != "" {
			return "", fmt.Errorf("%s was not written: %s", r.Path, describeLookAlike(similar))
		}
		if err := checkWritten(r, ""); err != nil {
			return "", fmt.Errorf("%s was not written: %w", r.Path, err)
		}
		if err := os.MkdirAll(filepath.Dir(r.Path), 0o755); err != nil {
			return "", explain(r.Path, err)
		}
	}
	err = replaceFile(r.Path, content, mode)
	wrote := fmt.Sprintf("Wrote %s to %s.", text.Count(len(content), "byte"), r.Path)
	if strings.HasPrefix(r.Path, wire.HomeDir+"/") {
		wrote += " That is the sandbox's home directory, and not the project's."
	}
	return wrote, err
}

func checkWritten(r wire.Write, before string) error {
	if r.Verbatim {
		return nil
	}
	return refuseArtefact(r.Path, before, r.Content)
}

// refuseArtefact refuses a new version of a file that cannot be what the model meant.
func refuseArtefact(path, before, after string) error {
	found := artefact.Find(path, before, after)
	if found == nil || !found.Certain {
		return nil
	}
	return fmt.Errorf("the new text has %s; %s", found.What, found.Remedy)
}

// WriteWithParents writes a file, and makes the directories above it.
func WriteWithParents(file, content string) error {
	return errors.Join(os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(file, []byte(content), 0o644))
}

// Edit replaces text in a file. Root is the working directory.
func Edit(root string, r wire.Edit) (string, error) {
	writing.Lock()
	defer writing.Unlock()
	r.Path = Meant(root, r.Path)
	file, info, err := OpenRegular(r.Path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	old, err := readText(file)
	switch {
	case err != nil:
		return "", explain(r.Path, err)
	case len(old.content) > maxEditBytes:
		return "", fmt.Errorf("%s is over edit_file's limit of 16 MiB; use run_bash", r.Path)
	case old.isBinary():
		return "", fmt.Errorf("%s is binary, or UTF-16 with no byte order mark; use run_bash", r.Path)
	}
	edited, count, err := replaceText(old.content, r.Old, r.New, r.All)
	if err != nil && old.isLegacy() {
		err = fmt.Errorf("%w\n%s", err, notUTF8Note)
	}
	if err == nil {
		err = refuseArtefact(r.Path, old.content, edited)
	}
	if err := cmp.Or(err, old.checkEdit(r.Old, r.New)); err != nil {
		return "", fmt.Errorf("%s is unchanged: %w", r.Path, err)
	}
	err = replaceFile(r.Path, old.encode(edited), info.Mode())
	return fmt.Sprintf("Made %s in %s.", text.Count(count, "replacement"), r.Path), err
}

// SendText sends the text of the file that Write would replace, as Edit would match it.
func SendText(root, path string, out io.Writer) error {
	path, _ = MeantToWrite(root, path) // with an error there is no such file
	file, _, err := OpenRegular(path)
	if err != nil {
		return nil // the write that follows reports it, or makes the file
	}
	defer file.Close()
	read, _ := readText(file)
	_, err = wire.Framer{W: out, Kind: wire.Data}.Write([]byte(read.content))
	return err
}

// replaceFile writes a new file and renames it, so that a full disk or a crash leaves the old one whole.
func replaceFile(name, content string, mode fs.FileMode) error {
	path := name
	if target, err := filepath.EvalSymlinks(name); err == nil {
		path = target
	}
	temporary, err := os.CreateTemp(filepath.Dir(path), ".paddock-write-")
	if err != nil {
		return explain(name, err)
	}
	_, err = temporary.WriteString(content)
	err = errors.Join(err, temporary.Chmod(mode), temporary.Close())
	if err == nil {
		err = os.Rename(temporary.Name(), path)
	}
	if err != nil {
		_ = os.Remove(temporary.Name())
	}
	return explain(name, err)
}
