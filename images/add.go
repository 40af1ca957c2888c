package images

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/jsonx"
	"github.com/paddock/paddock/policy"
)

// Add returns a policy whose image is p's with a tar archive, which may be compressed, extracted in dir.
// The layer is built once for each image and archive.
func Add(ctx context.Context, p policy.Policy, tarball, dir string, progress func(line string)) (policy.Policy, error) {
	info, err := os.Stat(tarball)
	if err != nil {
		return p, err
	}
	base, err := Resolve(ctx, p, progress)
	if err != nil {
		return p, err
	}
	eng, err := engine.Connect(ctx)
	if err != nil {
		return p, err
	}
	dockerfile := fmt.Sprintf("FROM %s\nADD %s\n", base, jsonx.Raw([]string{"added", dir + "/"}))
	name := nameFor("added", dockerfile, tarball, fmt.Sprint(info.Size(), info.ModTime().UnixNano()))
	_, err = resolver{eng, progress}.ensure(ctx, name, "Adding "+info.Name()+" to the image, once", func(ctx context.Context, _ func(string)) error {
		content, err := os.Open(tarball)
		if err != nil {
			return err
		}
		defer content.Close()
		r, w := io.Pipe()
		defer r.Close()
		go func() {
			out := tar.NewWriter(w)
			// An error sticks to the archive.
			_ = out.WriteHeader(&tar.Header{Name: "Dockerfile", Mode: 0o644, Size: int64(len(dockerfile))})
			_, _ = io.WriteString(out, dockerfile)
			_ = out.WriteHeader(&tar.Header{Name: "added", Mode: 0o644, Size: info.Size()})
			_, err := io.Copy(out, content)
			w.CloseWithError(errors.Join(err, out.Close()))
		}()
		return eng.Build(ctx, engine.Build{Name: name, Context: r, Network: "none"}, func(string) {})
	})
	p.Image = policy.Image{Name: name, Caches: p.Image.Caches}
	return p, err
}
