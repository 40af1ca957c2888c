package image

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/project/workdir"
	"github.com/paddock/paddock/internal/wire"
	"github.com/paddock/paddock/policy"
)

// maxCaches bounds the mounts that a sandbox gets for them.
const maxCaches = 200

// A Cache is a directory of the image that a sandbox can write to.
type Cache struct {
	// Source is its path in the image, and Target its path in the sandbox.
	Source, Target string
	// Replaces is the directory of this machine in whose place it stands, or "".
	Replaces string
}

// Caches lists the policy's caches. Root is the real path of the policy's directory, or of a copy of that.
// An entry such as "packages/*/node_modules" gives one for each directory that its first part matches now.
func Caches(image policy.Image, root string) (caches []Cache, _ error) {
	for _, entry := range image.Caches {
		if path.IsAbs(entry) {
			caches = append(caches, Cache{Source: entry, Target: entry})
			continue
		}
		if image.Dir == "" {
			return nil, fmt.Errorf("image.caches has %q, and no directory in which that starts; set Image.Dir", entry)
		}
		entry = path.Clean(entry)
		parents, _ := fs.Glob(os.DirFS(image.Dir), path.Dir(entry)) // the policy has checked the pattern
		for _, parent := range parents {
			below := path.Join(parent, path.Base(entry))
			replaced := filepath.Join(root, below)
			cache := Cache{Source: path.Join(resultDir(image), below), Target: workdir.Inside(replaced), Replaces: replaced}
			if isRealDir(filepath.Dir(replaced)) && !slices.Contains(caches, cache) {
				caches = append(caches, cache)
			}
		}
	}
	all := slices.Clone(caches)
	// "packages/*" matches packages/node_modules too.
	caches = slices.DeleteFunc(caches, func(c Cache) bool {
		return slices.ContainsFunc(all, func(outer Cache) bool { return c.Replaces != "" && c.liesIn(outer) })
	})
	if len(caches) > maxCaches {
		return nil, fmt.Errorf("image.caches names %d directories, and the limit is %d; list fewer", len(caches), maxCaches)
	}
	return caches, nil
}

// HasSetUpSources reports whether setup runs with the project's sources, of which the image must then keep no copy.
func HasSetUpSources(image policy.Image) bool { return image.Sources && len(image.Setup) > 0 }

// resultDir returns where the image has what setup made in the project's directory.
func resultDir(image policy.Image) string {
	if HasSetUpSources(image) {
		return wire.InstalledDir
	}
	return wire.SetupDir
}

func (c Cache) liesIn(outer Cache) bool { return strings.HasPrefix(c.Source, outer.Source+"/") }

// isRealDir reports whether a path is a directory, with no symlink on the way.
func isRealDir(dir string) bool {
	resolved, _ := filepath.EvalSymlinks(dir)
	info, err := os.Stat(dir)
	return err == nil && info.IsDir() && resolved == dir
}

// cacheSources returns the paths in the image of the policy's caches.
func cacheSources(image policy.Image) (sources []string, _ error) {
	root, _ := filepath.EvalSymlinks(image.Dir)
	caches, err := Caches(image, root)
	for _, cache := range caches {
		sources = append(sources, cache.Source)
	}
	return sources, err
}
