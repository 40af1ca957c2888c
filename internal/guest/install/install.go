//go:build linux

// Package install turns an image into a sandbox's, while that is built: it adds mount points and the caller's account,
// and makes the image's tools usable by the caller. At each start it applies what it saved then.
package install

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/paddock/paddock/internal/guest/git"
	"github.com/paddock/paddock/internal/guest/transfer"
	"github.com/paddock/paddock/internal/wire"
)

// Run adds the mount points and the caller's account to an image, which may have no shell.
// Unless toolOwner is "", the caller gets the tools of that user of the image, and root's.
func Run(uid, gid, toolOwner string, caches []string) error {
	for _, cache := range caches {
		if err := chownTree(cache, uid, gid); err != nil {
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
	if err := addVolumeDirs(uid, gid, len(caches)); err != nil {
		return err
	}
	if err := git.AddLFSProgram(); err != nil {
		return err
	}
	if toolOwner == "" {
		dropFileCapabilities()
	} else {
		if err := shareTools(toolOwner, caches); err != nil {
			return fmt.Errorf("share the image's tools: %w", err)
		}
		if err := moveHome("/etc/passwd", uid); err != nil {
			return err
		}
	}
	user := fmt.Sprintf("paddock:x:%s:%s:Paddock delegate:%s:/bin/sh", uid, gid, wire.HomeDir)
	group := fmt.Sprintf("paddock:x:%s:", gid)
	return errors.Join(addAccount("/etc/passwd", uid, user), addAccount("/etc/group", gid, group))
}

// addVolumeDirs makes the directories from which new volumes take their first content, and their owner.
func addVolumeDirs(uid, gid string, caches int) error {
	for i := range wire.Volumes + caches {
		dir := wire.LayerDir(i)
		err := errors.Join(
			os.MkdirAll(filepath.Join(dir, wire.LayerUpper), 0o755),
			os.MkdirAll(filepath.Join(dir, wire.LayerWork), 0o755),
			transfer.AddCommonParts(dir),
		)
		if err != nil {
			return err
		}
	}
	return errors.Join(chownTree(filepath.Dir(wire.LayerDir(0)), uid, gid), chownTree(wire.VolumeDir, uid, gid))
}

// chownTree makes the caller the owner of a directory's tree, and lets all users pass through the directories above.
func chownTree(cache, uid, gid string) error {
	user, errUser := strconv.Atoi(uid)
	group, errGroup := strconv.Atoi(gid)
	errMake := os.MkdirAll(cache, 0o755)
	if err := errors.Join(errUser, errGroup, errMake); err != nil {
		return err
	}
	for dir := filepath.Dir(cache); dir != "/"; dir = filepath.Dir(dir) {
		info, err := os.Stat(dir)
		if err != nil {
			return err
		}
		if err := os.Chmod(dir, info.Mode()|0o111); err != nil {
			return err
		}
	}
	if user == 0 {
		return nil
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
	extended := strings.TrimRight(string(content), "\n") + "\n" + entry + "\n"
	return os.WriteFile(path, []byte(strings.TrimLeft(extended, "\n")), 0o644)
}

// moveHome gives an account that the image has already the sandbox's home directory. The JVM and ssh look there, and not at HOME.
func moveHome(passwd, uid string) error {
	content, err := os.ReadFile(passwd)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	lines := strings.Split(string(content), "\n")
	for i, line := range lines {
		// A line reads "NAME:PASSWORD:UID:GID:COMMENT:HOME:SHELL".
		if fields := strings.Split(line, ":"); len(fields) == 7 && fields[2] == uid {
			fields[5] = wire.HomeDir
			lines[i] = strings.Join(fields, ":")
		}
	}
	return os.WriteFile(passwd, []byte(strings.Join(lines, "\n")), 0o644)
}
