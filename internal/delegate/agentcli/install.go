package agentcli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/paddock/paddock/internal/box"
	"github.com/paddock/paddock/internal/config"
	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/text"
)

// fetch returns the vendor's package for the engine's machine. npm knows the user's registry, checks the download and runs none of it.
func (j *Job) fetch(ctx context.Context, table config.Agent, progress func(string)) (tarball string, _ error) {
	if table.Package != "" {
		if _, err := os.Stat(table.Package); err != nil {
			return "", j.unavailable(fmt.Errorf("%w; correct package under [agents.%s]", err, j.Name))
		}
		return table.Package, nil
	}
	eng, err := j.Host.Docker(ctx)
	if err != nil {
		return "", fmt.Errorf("%w: %w", box.ErrUnavailable, err)
	}
	version, arch := cmp.Or(table.Version, j.version), cmp.Or(map[string]string{"amd64": "x64"}[eng.Info().Arch], eng.Info().Arch)
	tarball = filepath.Join(j.Host.Env.CacheDir(), fmt.Sprintf("%s-%s-%s.tgz", j.Name, version, arch))
	if err := os.MkdirAll(j.Host.Env.CacheDir(), 0o700); err != nil {
		return "", err
	}
	lock := flock.New(tarball + ".lock")
	defer lock.Close()
	if _, err := lock.TryLockContext(ctx, 100*time.Millisecond); err != nil || fsinfo.Exists(tarball) {
		return tarball, err
	}
	dir, err := os.MkdirTemp(j.Host.Env.CacheDir(), "npm-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	spec := j.npmSpec(version, arch)
	progress("Downloading " + spec + ", once")
	pack := exec.CommandContext(ctx, "npm", "pack", "--ignore-scripts", "--loglevel=error", spec)
	pack.Dir = dir
	output, err := pack.CombinedOutput()
	packed, _ := os.ReadDir(dir)
	if err != nil || len(packed) != 1 {
		return "", j.unavailable(fmt.Errorf("npm pack %s: %w %s; install npm, or download that package and name the file as package under [agents.%s]", spec, cmp.Or(err, errors.New("no package came")), text.Line(string(output), 300), j.Name))
	}
	return tarball, os.Rename(filepath.Join(dir, packed[0].Name()), tarball)
}
