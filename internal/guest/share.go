//go:build linux

package guest

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// A homeOwner is a user of the image, who may have installed tools in a home directory.
type homeOwner struct {
	home string
	// credential is nil for root.
	credential *syscall.Credential
}

// shareTools lets the sandbox's user run what root and the image's own user can. Even as root, it could not enter another's home.
func shareTools(imageUser string, caches []string) error {
	if _, err := os.Stat(profileFile); err == nil {
		return nil // this image is built on a sandbox's, which knew its user
	}
	owners := homeOwners(imageUser)
	found := profile{ImagePath: os.Getenv("PATH"), Path: os.Getenv("PATH"), Variables: map[string]string{}}
	var homes []string
	for _, owner := range owners {
		found.add(loginEnvironment(owner), owner.home)
		homes = append(homes, owner.home)
	}
	var err error
	for _, dir := range filepath.SplitList(found.Path) {
		err = errors.Join(err, openPrograms(dir, homes))
	}
	// Where both have a file, the image's user has the say.
	for _, home := range slices.Backward(homes) {
		if home != "/" {
			err = errors.Join(err, openHome(home), skeleton{home: home, caches: caches}.add("."))
		}
	}
	return errors.Join(err, found.save())
}

// homeOwners returns root, and then the image's user if that is another.
func homeOwners(imageUser string) []homeOwner {
	rootsHome := findUser("0").HomeDir
	owners := []homeOwner{{home: filepath.Clean(cmp.Or(os.Getenv("HOME"), rootsHome))}}
	as, err := lookUp(imageUser)
	if err != nil || as.credential == nil {
		return owners
	}
	// The engine sets HOME to root's, unless the image names one for all.
	home := owners[0].home
	if home == rootsHome {
		name, _, _ := strings.Cut(imageUser, ":")
		home = filepath.Clean(findUser(name).HomeDir)
	}
	return append(owners, homeOwner{home: home, credential: as.credential})
}

// openPrograms opens the way to the programs in a directory of PATH. Files that were kept private for a reason,
// such as a key or a login, do not lie on that way.
func openPrograms(dir string, homes []string) error {
	info, err := os.Stat(dir)
	if err != nil || !filepath.IsAbs(dir) {
		return nil //nolint:nilerr // PATH may name what does not exist.
	}
	// An installer with a strict umask has closed the tool's libraries too.
	if tool := filepath.Dir(dir); isClosed(info) && tool != "/" && !slices.Contains(homes, tool) {
		err = openTree(tool)
	}
	err = errors.Join(err, openPath(dir))
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		program := filepath.Join(dir, entry.Name())
		if info, _ := os.Stat(program); info != nil && isProgram(info) {
			err = errors.Join(err, openPath(program))
		}
	}
	return err
}

// openHome opens a home directory, the programs in its subdirectories, and the way to those and to Python's user packages.
func openHome(home string) error {
	home, _ = filepath.EvalSymlinks(home)
	if home == "" {
		return nil
	}
	return filepath.WalkDir(home, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		name := strings.TrimPrefix(path, home)
		info, err := entry.Info()
		switch {
		case err != nil:
			return err
		case entry.IsDir() && slices.Contains([]string{"/.ssh", "/.gnupg", "/.aws"}, name):
			return fs.SkipDir
		case entry.IsDir() && (name == "" || strings.HasPrefix(name, "/.local/lib")):
			return openPath(path)
		case isProgram(info) && filepath.Dir(path) != home:
			return openPath(path)
		}
		return nil
	})
}

func isProgram(info fs.FileInfo) bool { return info.Mode().IsRegular() && info.Mode()&0o100 != 0 }

// openTree opens a tool's directory, except for a login that it keeps at the top, as cargo and gem do.
func openTree(root string) error {
	return filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || strings.HasPrefix(path, filepath.Join(root, "credentials")) {
			return err
		}
		return openFile(path)
	})
}

// openPath opens a file and the directories above it, both as it is written and where its symlinks lead.
func openPath(path string) (err error) {
	resolved, _ := filepath.EvalSymlinks(path)
	if resolved == "" {
		return nil
	}
	for _, name := range []string{filepath.Clean(path), resolved} {
		for ; name != "/"; name = filepath.Dir(name) {
			err = errors.Join(err, openFile(name))
		}
	}
	return err
}

// isClosed reports whether others may read or run a file less than its owner may.
func isClosed(info fs.FileInfo) bool { return opened(info.Mode()) != info.Mode() }

// opened gives the group and others the owner's rights to read and to run.
func opened(mode fs.FileMode) fs.FileMode {
	rights := mode & 0o500
	return mode | rights>>3 | rights>>6
}

// openFile changes only what is closed, since a change copies the file into the image's new layer.
func openFile(path string) error {
	info, err := os.Lstat(path)
	if err != nil || !isClosed(info) || info.Mode()&(fs.ModeSetuid|fs.ModeSetgid) != 0 && !info.IsDir() {
		return err
	}
	return os.Chmod(path, opened(info.Mode()))
}
