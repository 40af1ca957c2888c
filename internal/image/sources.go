package image

import (
	"fmt"
	"os"
	"slices"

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
