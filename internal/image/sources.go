package image

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/host/env"
	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/project/mask"
	"github.com/paddock/paddock/internal/project/trust"
	"github.com/paddock/paddock/policy"
)

const (
	maxSources = 1 << 30
	// maxSource leaves out data, which no installer reads.
	maxSource = 16 << 20
)

// withSources adds to the inputs the files that image.sources gives to setup. They are read only when setup is about to run,
// and are no part of the image's name.
func withSources(e env.Env, p policy.Policy, inputs []file) ([]file, error) {
	paths, err := mask.Sources(e, p)
	if err != nil {
		return nil, err
	}
	root, _ := filepath.EvalSymlinks(p.Image.Dir)
	caches, err := Caches(p.Image, root)
	if err != nil {
		return nil, err
	}
	// Setup makes these anew. The user's own may be a link, through which it would install elsewhere.
	paths = slices.DeleteFunc(paths, func(path string) bool {
		return slices.ContainsFunc(caches, func(c Cache) bool {
			return c.Replaces != "" && (path == c.Replaces || strings.HasPrefix(path, c.Replaces+string(filepath.Separator)))
		})
	})
	have := map[string]bool{}
	for _, input := range inputs {
		have[input.name] = true
	}
	files := slices.Clone(inputs)
	room := int64(maxSources)
	for _, path := range paths {
		info, err := os.Lstat(path)
		if err != nil || have[path] || info.Size() > maxSource {
			continue
		}
		f := file{name: path, executable: info.Mode()&0o100 != 0}
		if info.Mode().IsRegular() {
			f.content, err = fsinfo.ReadFile(path, room)
		} else {
			f.link, err = os.Readlink(path)
		}
		if err != nil {
			return nil, fmt.Errorf("image.sources, which may total 1 GiB: %w; hide what no build needs", err)
		}
		files = append(files, f)
		room -= int64(len(f.content))
	}
	changed, err := trust.Changed(e, paths)
	if len(changed) > 0 {
		return nil, fmt.Errorf("the image must be built again, and image.sources would give its build %s, "+
			"which a delegate changed; the user can review and allow that with `paddock policy trust` in %s",
			changed[0], p.Image.Dir)
	}
	return files, err
}
