package image

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/paddock/paddock"
)

// hashGuestSource identifies the guest's source, and so the protocol that it speaks.
func hashGuestSource() string {
	var inputs []string
	// Embedded files cannot fail to read.
	_ = fs.WalkDir(paddock.Source(), ".", func(path string, entry fs.DirEntry, _ error) error {
		if !entry.IsDir() && !strings.HasSuffix(path, "_test.go") {
			content, _ := fs.ReadFile(paddock.Source(), path)
			inputs = append(inputs, path, string(content))
		}
		return nil
	})
	return Hash(inputs...)
}

// embeddedGuests is empty except in a release.
var embeddedGuests embed.FS

// guestBinary returns the static Linux guest, which a build from source compiles on first use.
// The running binary cannot serve: it may be for another system, or linked dynamically.
func (s *Store) guestBinary(ctx context.Context, arch string, progress func(string)) ([]byte, error) {
	if binary, err := embeddedGuests.ReadFile("guests/" + arch); err == nil {
		return binary, nil
	}
	cached := filepath.Join(s.env.CacheDir(), fmt.Sprintf("guest-%s-%s", s.guestVersion(), arch))
	if binary, err := os.ReadFile(cached); err == nil {
		return binary, nil
	}
	progress("compiling the guest for linux/" + arch)
	binary, err := s.compileGuest(ctx, arch, cached)
	if err != nil {
		return nil, guestError{err}
	}
	return binary, nil
}

// compileGuest also leaves the binary in the file cached.
func (s *Store) compileGuest(ctx context.Context, arch, cached string) ([]byte, error) {
	if err := os.MkdirAll(s.env.CacheDir(), 0o700); err != nil {
		return nil, fmt.Errorf("cache directory: %w; set XDG_CACHE_HOME to a writable directory", err)
	}
	source, err := os.MkdirTemp(s.env.CacheDir(), "build-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(source)
	if err := os.CopyFS(source, paddock.Source()); err != nil {
		return nil, err
	}
	compile := exec.CommandContext(ctx, "go", "build", "-mod=readonly", "-buildvcs=false",
		"-trimpath", "-ldflags=-s -w", "-o", "guest", "./cmd/paddock-guest")
	compile.Dir = source
	compile.Env = append(compile.Environ(), "CGO_ENABLED=0", "GOWORK=off", "GOFLAGS=", "GOOS=linux", "GOARCH="+arch)
	output, err := compile.CombinedOutput()
	if errors.Is(err, exec.ErrNotFound) {
		return nil, errors.New("the guest must be compiled once, and go is not on PATH; " +
			"run `paddock image build` in a shell that has it")
	}
	if err != nil {
		return nil, fmt.Errorf("compile the guest: %w\n%s", err, output)
	}
	if err := os.Rename(filepath.Join(source, "guest"), cached); err != nil {
		return nil, err
	}
	return os.ReadFile(cached)
}
