package fsinfo

import (
	"io/fs"
	"os"
	"path/filepath"
)

// IsFile reports whether a mode is that of a file with content.
// Windows calls a file irregular if a driver such as OneDrive's stands behind it, and it is read like any other.
func IsFile(mode fs.FileMode) bool { return mode.Type()&^fs.ModeIrregular == 0 }

// Plain describes a file of a directory in the terms that Linux has. Of the files that Windows calls irregular,
// a junction is a symlink, and any other is the file or the directory that it seems to be.
func Plain(dir string, info fs.FileInfo) fs.FileInfo {
	if info.Mode()&fs.ModeIrregular == 0 {
		return info
	}
	mode := info.Mode() &^ fs.ModeIrregular
	if _, err := os.Readlink(filepath.Join(dir, info.Name())); err == nil {
		mode = mode.Perm() | fs.ModeSymlink
	}
	return plainInfo{FileInfo: info, mode: mode}
}

// A plainInfo is a file's description with another mode.
type plainInfo struct {
	fs.FileInfo
	mode fs.FileMode
}

func (p plainInfo) Mode() fs.FileMode { return p.mode }
func (p plainInfo) IsDir() bool       { return p.mode.IsDir() }

// Same is os.SameFile for descriptions that may have come from Plain.
func Same(a, b fs.FileInfo) bool { return os.SameFile(original(a), original(b)) }

func original(info fs.FileInfo) fs.FileInfo {
	if plain, isPlain := info.(plainInfo); isPlain {
		return plain.FileInfo
	}
	return info
}
