//go:build linux

package install

import (
	"debug/elf"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// findLibrary returns the path of a shared library in the places where the loader looks by itself, or "".
func findLibrary(name string) string {
	places := []string{"/usr/local/lib", "/usr/lib/*-linux-*", "/lib/*-linux-*", "/usr/lib64", "/lib64", "/usr/lib", "/lib"}
	for _, pattern := range places {
		if found, _ := filepath.Glob(filepath.Join(pattern, filepath.Base(name))); len(found) > 0 {
			return found[0]
		}
	}
	return ""
}

// CollectLibraries copies into a directory the shared libraries that the programs in /usr/local need from the rest of
// their image. Those programs are about to be copied to another image, which may lack some.
func CollectLibraries(into string) error {
	if err := os.MkdirAll(into, 0o755); err != nil {
		return err
	}
	return filepath.WalkDir("/usr/local", func(file string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return nil //nolint:nilerr // The copy of /usr/local reports one that is missing.
		}
		if filepath.Base(filepath.Dir(file)) != "bin" && !strings.Contains(entry.Name(), ".so") {
			return nil
		}
		return collectFor(file, into)
	})
}

func collectFor(file, into string) (err error) {
	program, errOpen := elf.Open(file)
	if errOpen != nil {
		return nil // a script needs no library
	}
	defer program.Close()
	needed, _ := program.ImportedLibraries() // a static program has none
	for _, name := range needed {
		library := findLibrary(name)
		copied := filepath.Join(into, filepath.Base(name))
		if _, errCopied := os.Lstat(copied); errCopied == nil || library == "" || strings.HasPrefix(library, "/usr/local/") {
			continue
		}
		err = errors.Join(err, copyFile(library, copied), collectFor(library, into))
	}
	return err
}

// AdoptLibraries gives the image those of the libraries in a directory that it lacks. It never replaces one of its own.
func AdoptLibraries(from string) error {
	entries, err := os.ReadDir(from)
	for _, entry := range entries {
		if findLibrary(entry.Name()) == "" {
			err = errors.Join(err, os.MkdirAll("/usr/lib", 0o755))
			err = errors.Join(err, copyFile(filepath.Join(from, entry.Name()), filepath.Join("/usr/lib", entry.Name())))
		}
	}
	return errors.Join(err, os.RemoveAll(from))
}

func copyFile(from, to string) error {
	content, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	return os.WriteFile(to, content, 0o755)
}
