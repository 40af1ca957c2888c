package agentcli

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/paddock/paddock/internal/box"
	"github.com/paddock/paddock/internal/host/env"
	"github.com/paddock/paddock/internal/project/secrets"
	"github.com/paddock/paddock/internal/wire"
)

const (
	maxState           = 256 << 20
	checkpointInterval = 5 * time.Second
	// emptyArchive is the most that an archive of a directory without files takes.
	emptyArchive = 2 << 10
)

// A state keeps a CLI's conversation between sandboxes, as a tar archive that only a sandbox ever extracts.
type state struct {
	mu        sync.Mutex
	sandbox   *box.Sandbox
	path, dir string
	saved     time.Time
}

// statePath has the format in its name.
func statePath(e env.Env, name string) (string, error) {
	dir, err := e.StateDir("agents")
	return filepath.Join(dir, filepath.Base(name)+".v1.tar"), err
}

// forgetState removes a saved conversation, if there is one.
func forgetState(e env.Env, name string) error {
	path, err := statePath(e, name)
	if err != nil {
		return err
	}
	return errors.Join(os.RemoveAll(path), os.RemoveAll(path+".partial"))
}

// restore extracts the named conversation, if there is one, whose place in the sandbox is dir.
func (s *state) restore(ctx context.Context, e env.Env, sandbox *box.Sandbox, name, dir string) (found bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if name == "" {
		return false, nil
	}
	s.path, err = statePath(e, name)
	if err != nil {
		return false, err
	}
	s.sandbox = sandbox
	s.dir = dir
	archive, err := os.Open(s.path)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	defer archive.Close()
	return true, s.guest(ctx, box.Command{Stdin: archive}, "unpack", "/")
}

// guest runs one of the guest's own commands, which any image has.
func (s *state) guest(ctx context.Context, command box.Command, args ...string) error {
	command.Args = append([]string{wire.Self}, args...)
	command.Timeout = wire.FileTimeout
	exit, err := s.sandbox.Exec(ctx, command)
	if err == nil && exit.Code != 0 {
		return fmt.Errorf("the sandbox could not %s it", args[0])
	}
	return err
}

// checkpoint bounds what is lost with the process.
func (s *state) checkpoint(ctx context.Context) error {
	s.mu.Lock()
	due := time.Since(s.saved) > checkpointInterval
	s.mu.Unlock()
	if !due {
		return nil
	}
	return s.save(ctx)
}

func (s *state) save(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.saved = time.Now()
	if s.path == "" {
		return nil
	}
	file, err := os.OpenFile(s.path+".partial", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	defer os.RemoveAll(file.Name())
	out := &boundedWriter{to: file}
	// An aborted delegation keeps its conversation too.
	packed, feed := io.Pipe()
	var packing sync.WaitGroup
	packing.Go(func() {
		feed.CloseWithError(s.guest(context.WithoutCancel(ctx), box.Command{Stdout: feed}, "pack", s.dir))
	})
	errPack := maskArchive(out, packed, s.sandbox.Masker())
	packed.CloseWithError(errPack)
	packing.Wait()
	if err := errors.Join(errPack, file.Close()); err != nil {
		return err
	}
	if out.written <= emptyArchive {
		return nil // a sandbox that was restarted has nothing, and must not replace what there is
	}
	return os.Rename(file.Name(), s.path)
}

// maskArchive copies a conversation without its secret values. The CLI has them as its tools gave them.
func maskArchive(to io.Writer, from io.Reader, masker *secrets.Masker) error {
	archive := tar.NewWriter(to)
	err := wire.Members(from, func(header *tar.Header, member io.Reader) error {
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
