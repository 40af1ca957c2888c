//go:build linux

package guest

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/paddock/paddock/internal/wire"
)

// install adds the mount points and the caller's account to an image, which may have no shell.
func install(uid, gid string, caches []string) error {
	for _, cache := range caches {
		if err := giveAway(cache, uid, gid); err != nil {
			return err
		}
	}
	dirs := []string{"/etc", "/tmp", wire.HomeDir, wire.LogDir}
	for i := range wire.Volumes {
		dirs = append(dirs, fmt.Sprintf("%s/%d", wire.VolumeDir, i))
	}
	for _, dir := range dirs {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		}
		// A tmpfs takes the mode of the directory that it covers.
		if dir != "/etc" {
			if err := os.Chmod(dir, 0o777|fs.ModeSticky); err != nil {
				return err
			}
		}
	}
	return errors.Join(
		addAccount("/etc/passwd", uid, fmt.Sprintf("paddock:x:%s:%s:Paddock delegate:%s:/bin/sh", uid, gid, wire.HomeDir)),
		addAccount("/etc/group", gid, fmt.Sprintf("paddock:x:%s:", gid)),
	)
}

// giveAway makes a cache the caller's, and lets it through the directories above.
func giveAway(cache, uid, gid string) error {
	user, errUser := strconv.Atoi(uid)
	group, errGroup := strconv.Atoi(gid)
	err := errors.Join(errUser, errGroup, os.MkdirAll(cache, 0o755))
	for dir := filepath.Dir(cache); err == nil && dir != "/"; dir = filepath.Dir(dir) {
		var info fs.FileInfo
		if info, err = os.Stat(dir); err == nil {
			err = os.Chmod(dir, info.Mode()|0o111)
		}
	}
	if err != nil || user == 0 {
		return err
	}
	return filepath.WalkDir(cache, func(path string, _ fs.DirEntry, err error) error {
		return errors.Join(err, os.Lchown(path, user, group))
	})
}

// addAccount appends entry to a passwd or group file, unless the id is there already.
func addAccount(path, id, entry string) error {
	content, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for line := range strings.Lines(string(content)) {
		if fields := strings.Split(line, ":"); len(fields) > 2 && fields[2] == id {
			return nil
		}
	}
	return os.WriteFile(path, []byte(strings.TrimLeft(strings.TrimRight(string(content), "\n")+"\n"+entry+"\n", "\n")), 0o644)
}

const gitConfig = `[user]
	name = Paddock delegate
	email = delegate@paddock.invalid
[safe]
	directory = *
[gc]
	auto = 0
`

func prepareHome(git wire.GitSettings) error {
	files := map[string]string{
		".gitconfig":             gitConfig + git.Config,
		".config/git/ignore":     git.Ignore,
		".config/git/attributes": git.Attributes,
	}
	for name, content := range files {
		if content == "" {
			continue
		}
		file := filepath.Join(wire.HomeDir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(file, []byte(content), 0o644)); err != nil {
			return err
		}
	}
	return nil
}
