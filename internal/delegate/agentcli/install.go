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
	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/policy"
)

// install returns the policy's image with the vendor's package extracted in installDir.
func (w *worker) install(ctx context.Context, progress func(string)) (policy.Image, error) {
	tarball, err := w.findPackage(ctx, progress)
	if err != nil {
		return policy.Image{}, err
	}
	image, err := w.addToImage(ctx, tarball, progress)
	if err != nil {
		return policy.Image{}, fmt.Errorf("%w: add %s to the image: %w", box.ErrUnavailable, w.job.Agent, err)
	}
	return image, nil
}

func (w *worker) addToImage(ctx context.Context, tarball string, progress func(string)) (policy.Image, error) {
	images, err := w.host.Images(ctx)
	if err != nil {
		return policy.Image{}, err
	}
	return images.WithArchive(ctx, w.job.Policy, tarball, installDir, progress)
}

// findPackage returns the file that the user named, or else the vendor's package for the image's architecture.
func (w *worker) findPackage(ctx context.Context, progress func(string)) (tarball string, _ error) {
	if w.table.Package != "" {
		if _, err := os.Stat(w.table.Package); err != nil {
			return "", w.unavailable(fmt.Errorf("%w; correct package under [agents.%s]", err, w.job.Agent))
		}
		return w.table.Package, nil
	}
	images, err := w.host.Images(ctx)
	if err != nil {
		return "", fmt.Errorf("%w: %w", box.ErrUnavailable, err)
	}
	version := cmp.Or(w.table.Version, w.vendor.version)
	arch, err := images.Arch(w.job.Policy)
	if err != nil {
		return "", err
	}
	if arch == "amd64" {
		arch = "x64"
	}
	cache := w.host.Env.CacheDir()
	if err := os.MkdirAll(cache, 0o700); err != nil {
		return "", err
	}
	tarball = filepath.Join(cache, fmt.Sprintf("%s-%s-%s.tgz", w.job.Agent, version, arch))
	lock := flock.New(tarball + ".lock")
	defer lock.Close()
	if _, err := lock.TryLockContext(ctx, 100*time.Millisecond); err != nil {
		return "", err
	}
	if fsinfo.Exists(tarball) {
		return tarball, nil
	}
	return tarball, w.download(ctx, w.vendor.npmSpec(version, arch), tarball, progress)
}

// download uses npm, which knows the user's registry, checks the download and runs none of it.
func (w *worker) download(ctx context.Context, spec, tarball string, progress func(string)) error {
	dir, err := os.MkdirTemp(filepath.Dir(tarball), "npm-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	progress("Downloading " + spec + ", once")
	pack := exec.CommandContext(ctx, "npm", "pack", "--ignore-scripts", "--loglevel=error", spec)
	pack.Dir = dir
	output, err := pack.CombinedOutput()
	packed, _ := os.ReadDir(dir)
	if err == nil && len(packed) != 1 {
		err = errors.New("no package came")
	}
	if err != nil {
		advice := fmt.Sprintf("install npm, or download that package and name the file as package under [agents.%s]", w.job.Agent)
		return w.unavailable(fmt.Errorf("npm pack %s: %w %s; %s", spec, err, text.Line(string(output), 300), advice))
	}
	return os.Rename(filepath.Join(dir, packed[0].Name()), tarball)
}
