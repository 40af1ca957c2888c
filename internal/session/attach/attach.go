// Package attach keeps the files that a caller attaches to a session's requests. Each is copied when the request comes,
// so that a follow-up finds it as it was, and a sandbox gets the copies as one read-only directory.
package attach

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/docker/go-units"

	"github.com/paddock/paddock/internal/host/env"
	"github.com/paddock/paddock/internal/model/picture"
	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/spec"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/wire"
)

// MaxBytes bounds the attachments of one request together.
const MaxBytes = 1 << 30

var errTooLarge = errors.New("the attachments are over the limit of 1 GiB together; attach a part, as with tail or grep")

// Dir returns the directory of a session's attachments, by the name that the session has for it. It need not exist.
func Dir(e env.Env, name string) (string, error) {
	all, err := e.StateDir("attachments")
	if err == nil {
		all, err = filepath.EvalSymlinks(all)
	}
	return filepath.Join(all, filepath.Base(name)), err
}

// A Set is the attachments of one request. Fill in Dir.
type Set struct {
	Dir   string
	Files []spec.Attachment
	bytes int64
}

// AddFile copies a file, which the caller has checked, under a name.
func (s *Set) AddFile(name, file string) error {
	content, err := fsinfo.Open(file)
	if err != nil {
		return err
	}
	defer content.Close()
	if info, err := content.Stat(); err == nil && s.bytes+info.Size() > MaxBytes {
		return errTooLarge
	}
	return s.add(name, content)
}

// AddPiped copies what was piped in. It has a name that tells a picture from text.
func (s *Set) AddPiped(piped io.Reader) error {
	content := bufio.NewReader(piped)
	start, _ := content.Peek(512) // the copy reports an error
	if len(start) == 0 {
		return nil
	}
	format, _ := strings.CutPrefix(http.DetectContentType(start), "image/")
	if name := "input." + format; picture.HasName(name) && strings.Contains(string(start), "\x00") {
		return s.add(name, content)
	}
	return s.add("input.txt", content)
}

func (s *Set) add(name string, content io.Reader) error {
	copied, err := s.create(name)
	if err != nil {
		return fmt.Errorf("keep the attachment %s: %w", name, err)
	}
	size, err := io.Copy(copied, io.LimitReader(content, MaxBytes-s.bytes+1))
	s.bytes += size
	inside := path.Join(wire.AttachmentDir, filepath.Base(copied.Name()))
	s.Files = append(s.Files, spec.Attachment{Source: copied.Name(), Path: inside, Size: size})
	if err := errors.Join(err, copied.Close()); err != nil {
		return fmt.Errorf("keep the attachment %s: %w", name, err)
	}
	if s.bytes > MaxBytes {
		return errTooLarge
	}
	return nil
}

var oddInName = text.Pattern(`[^\pL\pN._+-]+`)

// create makes a file whose name is easy for a model to type. It never replaces an earlier one.
func (s *Set) create(name string) (*os.File, error) {
	if err := os.MkdirAll(s.Dir, 0o755); err != nil {
		return nil, err
	}
	name = text.Tail(oddInName().ReplaceAllString(name, "_"), 200)
	extension := path.Ext(name)
	stem := cmp.Or(strings.TrimSuffix(name, extension), "file")
	for number := 2; ; number++ {
		file, err := os.OpenFile(filepath.Join(s.Dir, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
		if !errors.Is(err, fs.ErrExist) {
			return file, err
		}
		name = fmt.Sprintf("%s-%d%s", stem, number, extension)
	}
}

// Discard removes the copies of a request that was refused. Those of earlier requests stay.
func (s *Set) Discard() {
	for _, file := range s.Files {
		_ = os.Remove(file.Source)
	}
	_ = os.Remove(s.Dir) // only if it is empty
}

// Describe returns the lines that tell a delegate of them, after its task.
func (s *Set) Describe() string {
	if len(s.Files) == 0 {
		return ""
	}
	described := "\n\nAttached to this task, read-only. Search a large file rather than read all of it:"
	for _, file := range s.Files {
		described += fmt.Sprintf("\n%s (%s)", file.Path, units.HumanSizeWithPrecision(float64(file.Size), 3))
	}
	return described
}
