package image

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/text/jsonx"
	"github.com/paddock/paddock/policy"
)

// WithArchive returns the policy's image with a tar archive of this machine extracted in dir. None of the archive is run.
// It is ready for the policy's caches already.
func (s *Store) WithArchive(
	ctx context.Context, p policy.Policy, archive, dir string, progress func(line string),
) (policy.Image, error) {
	info, err := os.Stat(archive)
	if err != nil {
		return policy.Image{}, err
	}
	base, err := s.Resolve(ctx, p, progress)
	if err != nil {
		return policy.Image{}, err
	}
	platform, err := s.platformOf(p)
	if err != nil {
		return policy.Image{}, err
	}
	dockerfile := fmt.Sprintf("FROM %s\nADD %s\n", base.Name, jsonx.Raw([]string{"added", dir + "/"}))
	name := Name("added", dockerfile, archive, fmt.Sprint(info.Size(), info.ModTime().UnixNano()))
	build := func(ctx context.Context, _ func(string)) error {
		content, err := os.Open(archive)
		if err != nil {
			return err
		}
		defer content.Close()
		r, w := io.Pipe()
		defer r.Close()
		go func() { w.CloseWithError(writeArchiveContext(w, dockerfile, content, info.Size())) }()
		added := engine.Build{Name: name, Context: r, Network: "none", Platform: platform.name}
		return s.engine.Build(ctx, added, func(string) {})
	}
	adder := resolver{Store: s, progress: progress}
	if _, err := adder.ensure(ctx, name, "Adding "+info.Name()+" to the image, once", build); err != nil {
		return policy.Image{}, err
	}
	return policy.Image{Name: name, Platform: p.Image.Platform}, nil
}

// writeArchiveContext writes a build's context: the Dockerfile, and the archive under the name "added".
func writeArchiveContext(w io.Writer, dockerfile string, archive io.Reader, size int64) error {
	out := tar.NewWriter(w)
	// An error sticks to the writer.
	_ = out.WriteHeader(&tar.Header{Name: "Dockerfile", Mode: 0o644, Size: int64(len(dockerfile))})
	_, _ = io.WriteString(out, dockerfile)
	_ = out.WriteHeader(&tar.Header{Name: "added", Mode: 0o644, Size: size})
	_, err := io.Copy(out, archive)
	return errors.Join(err, out.Close())
}
