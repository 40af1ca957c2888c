//go:build linux

package inspect

import (
	"encoding/json"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/paddock/paddock/internal/guest/filetools"
	"github.com/paddock/paddock/internal/wire"
)

// Seek looks for the files that its input lists, in all that its user can read.
func Seek(in io.Reader, out io.Writer) error {
	var sought []wire.Sought
	if err := json.NewDecoder(in).Decode(&sought); err != nil {
		return err
	}
	found := wire.Found{Files: map[string]string{}}
	visit := func(file string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case file == "/proc" || file == "/sys":
			return fs.SkipDir
		case entry.IsDir() && entry.Name() == "objects" && isGitDir(filepath.Dir(file)):
			found.Repositories = append(found.Repositories, filepath.Dir(file))
			return fs.SkipDir
		case entry.Type().IsRegular():
			if blob := blobOf(file, entry, sought); blob != "" {
				found.Files[blob] = file
			}
		}
		return nil //nolint:nilerr // What cannot be read is out of the agent's reach too.
	}
	if err := filepath.WalkDir("/", visit); err != nil {
		return err
	}
	return json.NewEncoder(out).Encode(found)
}

func isGitDir(dir string) bool {
	_, err := os.Lstat(filepath.Join(dir, "HEAD"))
	return err == nil
}

// blobOf returns "" unless the file is one of those sought.
func blobOf(file string, entry fs.DirEntry, sought []wire.Sought) string {
	info, err := entry.Info()
	if err != nil || !slices.ContainsFunc(sought, func(s wire.Sought) bool { return s.Size == info.Size() }) {
		return ""
	}
	content, _, err := filetools.OpenRegular(file)
	if err != nil {
		return ""
	}
	defer content.Close()
	identity, err := wire.Identify(content, info.Size())
	if err != nil || !slices.Contains(sought, identity) {
		return ""
	}
	return identity.Blob
}
