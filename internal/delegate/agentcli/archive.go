package agentcli

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"

	"github.com/paddock/paddock/internal/project/secrets"
	"github.com/paddock/paddock/internal/wire"
)

// markerMember is the name of restoredMarker in an archive.
var markerMember = restoredMarker[1:]

// appendMarker copies an archive, and adds the marker last, so that an extraction that breaks off leaves none.
func appendMarker(to io.Writer, from io.Reader) error {
	archive := tar.NewWriter(to)
	err := wire.Members(from, func(header *tar.Header, member io.Reader) error {
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		_, err := io.Copy(archive, member)
		return err
	})
	if err != nil {
		return err
	}
	if err := archive.WriteHeader(&tar.Header{Name: markerMember, Typeflag: tar.TypeReg, Mode: 0o600}); err != nil {
		return err
	}
	return archive.Close()
}

// maskArchive copies a conversation without its secret values. The CLI has them as its tools gave them.
// It leaves the marker out, and fails with errRestarted if there is none.
func maskArchive(to io.Writer, from io.Reader, masker *secrets.Masker) error {
	archive := tar.NewWriter(to)
	marked := false
	err := wire.Members(from, func(header *tar.Header, member io.Reader) error {
		if header.Name == markerMember {
			marked = true
			return nil
		}
		var content bytes.Buffer
		if _, err := io.Copy(&boundedWriter{to: &content}, member); err != nil {
			return err
		}
		masked := content.Bytes()
		if bytes.IndexByte(masked, 0) < 0 {
			masked = masker.MaskJSON(masked, maskedPlace)
		}
		header.Size = int64(len(masked))
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		_, err := archive.Write(masked)
		return err
	})
	if err != nil {
		return err
	}
	// The command's failure comes after the archive's end.
	_, err = io.Copy(&boundedWriter{to: io.Discard}, from)
	if err == nil && !marked {
		return errRestarted
	}
	return errors.Join(err, archive.Close())
}

// boundedWriter fails once more than maxState has been written.
type boundedWriter struct {
	to      io.Writer
	written int
}

func (w *boundedWriter) Write(p []byte) (int, error) {
	w.written += len(p)
	if w.written > maxState {
		return 0, errors.New("it is over the limit of 256 MiB")
	}
	return w.to.Write(p)
}
