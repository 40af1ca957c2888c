//go:build linux

package install

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/paddock/paddock/internal/guest/process"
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
		err = errors.Join(err, sharePrograms(dir, homes))
	}
	// Where both homes have a file, that of the image's user wins.
	for _, home := range slices.Backward(homes) {
		if home != "/" {
			err = errors.Join(err, shareHome(home), homeTemplate{home: home, caches: caches}.add("."))
		}
	}
	return errors.Join(err, found.save())
}

// homeOwners returns root, and then the image's user if that is another.
func homeOwners(imageUser string) []homeOwner {
	rootsHome := process.FindUser("0").HomeDir
	owners := []homeOwner{{home: filepath.Clean(cmp.Or(os.Getenv("HOME"), rootsHome))}}
	as, err := process.LookUp(imageUser)
	if err != nil || as.Credential == nil {
		return owners
	}
	// The engine sets HOME to root's, unless the image names one for all.
	home := owners[0].home
	if home == rootsHome {
		name, _, _ := strings.Cut(imageUser, ":")
		home = filepath.Clean(process.FindUser(name).HomeDir)
	}
	return append(owners, homeOwner{home: home, credential: as.Credential})
}

// sharePrograms lets all users run the programs in a directory of PATH. It changes only those and the directories above,
// so a key or a login stays private.
func sharePrograms(dir string, homes []string) error {
	info, err := os.Stat(dir)
	if err != nil || !filepath.IsAbs(dir) {
		return nil //nolint:nilerr // PATH may name what does not exist.
	}
	// An installer with a strict umask has made the tool's libraries private too.
	if tool := filepath.Dir(dir); isPrivate(info) && tool != "/" && !slices.Contains(homes, tool) {
		err = shareTree(tool)
	}
	err = errors.Join(err, sharePath(dir))
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		program := filepath.Join(dir, entry.Name())
		if info, _ := os.Stat(program); info != nil && isProgram(info) {
			err = errors.Join(err, sharePath(program))
		}
	}
	return err
}

// shareHome lets all users enter a home directory, run the programs below it and read Python's user packages.
func shareHome(home string) error {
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
			return sharePath(path)
		case isProgram(info) && filepath.Dir(path) != home:
			return sharePath(path)
		}
		return nil
	})
}

func isProgram(info fs.FileInfo) bool { return info.Mode().IsRegular() && info.Mode()&0o100 != 0 }

// shareTree lets all users read a tool's directory, except for a login that it keeps at the top, as cargo and gem do.
func shareTree(root string) error {
	return filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || strings.HasPrefix(path, filepath.Join(root, "credentials")) {
			return err
		}
		return shareFile(path)
	})
}

// sharePath shares a file and the directories above it, both as it is written and where its symlinks lead.
func sharePath(path string) (err error) {
	resolved, _ := filepath.EvalSymlinks(path)
	if resolved == "" {
		return nil
	}
	for _, name := range []string{filepath.Clean(path), resolved} {
		for ; name != "/"; name = filepath.Dir(name) {
			err = errors.Join(err, shareFile(name))
		}
	}
	return err
}

// isPrivate reports whether others may read or run a file less than its owner may.
func isPrivate(info fs.FileInfo) bool { return withSharedRights(info.Mode()) != info.Mode() }

// withSharedRights gives the group and others the owner's rights to read and to run.
func withSharedRights(mode fs.FileMode) fs.FileMode {
	rights := mode & 0o500
	return mode | rights>>3 | rights>>6
}

// shareFile changes only what is private, since a change copies the file into the image's new layer.
func shareFile(path string) error {
	info, err := os.Lstat(path)
	if err != nil || !isPrivate(info) || info.Mode()&(fs.ModeSetuid|fs.ModeSetgid) != 0 && !info.IsDir() {
		return err
	}
	return os.Chmod(path, withSharedRights(info.Mode()))
}
