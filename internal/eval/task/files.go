package task

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/text/tomlx"
	"github.com/paddock/paddock/internal/wire"
)

// smallestSecret is the size below which two files may be the same by chance.
const smallestSecret = 6

// DecodeTOML returns the keys that the value has no place for, each with its line.
func DecodeTOML[T any](content string, into *T) (unknown []string, _ error) {
	keys, err := tomlx.Decode(content, into)
	for _, key := range keys {
		unknown = append(unknown, fmt.Sprintf("%s (line %d)", key.Name, key.Line))
	}
	return unknown, err
}

// SecretsIn identifies the regular files below dir, which need not exist, by their paths from root.
func SecretsIn(root, dir string) (secrets []Secret, _ error) {
	if !fsinfo.Exists(dir) {
		return nil, nil
	}
	visit := func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		info, err := entry.Info()
		if err != nil || info.Size() < smallestSecret {
			return err
		}
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		name, _ := filepath.Rel(root, path) // it lies below
		sought, err := wire.Identify(file, info.Size())
		secrets = append(secrets, Secret{Name: filepath.ToSlash(name), Sought: sought})
		return err
	}
	err := filepath.WalkDir(dir+string(filepath.Separator), visit)
	return secrets, err
}
