package agentcli

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/host"
	"github.com/paddock/paddock/internal/image"
	"github.com/paddock/paddock/internal/text/jsonx"
	"github.com/paddock/paddock/policy"
)

// withPackage returns the policy's image with a vendor's package extracted in installDir.
func withPackage(ctx context.Context, h *host.Host, p policy.Policy, tarball string, progress func(line string)) (policy.Image, error) {
	info, errPackage := os.Stat(tarball)
	eng, errEngine := h.Docker(ctx)
	if err := errors.Join(errPackage, errEngine); err != nil {
		return p.Image, err
	}
	images, err := h.Images(ctx)
	if err != nil {
		return p.Image, err
	}
	base, err := images.Resolve(ctx, p, progress)
	if err != nil {
		return p.Image, err
	}
	dockerfile := fmt.Sprintf("FROM %s\nADD %s\n", base.Name, jsonx.Raw([]string{"added", installDir + "/"}))
	name := image.Name("added", dockerfile, tarball, fmt.Sprint(info.Size(), info.ModTime().UnixNano()))
	_, err = images.Ensure(ctx, name, "Adding "+info.Name()+" to the image, once", progress, func(ctx context.Context, _ func(string)) error {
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
	return policy.Image{Name: name, Caches: p.Image.Caches}, err
}
