package harbor

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/box"
	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/eval/task"
	"github.com/paddock/paddock/internal/image"
	"github.com/paddock/paddock/internal/wire"
)

const (
	// maxFetched bounds what the host holds of a container's files.
	maxFetched = 16 << 20
	rootUser   = "0"
)

// A disk is the files of one container: a sandbox's, or that of one of its services.
type disk struct {
	sandbox *box.Sandbox
	service string
}

// run runs one of the guest's own verbs as root.
func (d disk) run(ctx context.Context, in io.Reader, out io.Writer, args ...string) error {
	command := box.Command{Args: append([]string{wire.Self}, args...), User: rootUser, Stdin: in, Stdout: out, Service: d.service}
	if err := task.MustRun(ctx, d.sandbox, command); err != nil {
		return fmt.Errorf("%s: %w", strings.Join(args, " "), err)
	}
	return nil
}

// renew puts a new, empty directory at each path, whatever was there.
func (d disk) renew(ctx context.Context, dirs ...string) error {
	return d.run(ctx, nil, nil, append([]string{"fresh"}, dirs...)...)
}

// upload adds the files of a directory of the host to one of the container.
func (d disk) upload(ctx context.Context, dir, target string) error {
	unpack := func(content io.Reader) error { return d.run(ctx, content, nil, "unpack", target) }
	return image.WithArchive(dir, nil, unpack)
}

// fetch runs a verb of the guest that writes an archive, and returns the regular files in it by their absolute paths.
// Beside an error it returns those that came whole.
func (d disk) fetch(ctx context.Context, args ...string) (map[string]patch.File, error) {
	files := map[string]patch.File{}
	keep := func(header *tar.Header, content io.Reader) error {
		// A sparse member may claim more than the archive can hold.
		if header.Size > maxFetched {
			return errors.New("a file is over 16 MiB")
		}
		data, err := io.ReadAll(content)
		if err != nil || header.Typeflag != tar.TypeReg {
			return err
		}
		file := patch.File{Path: header.Name, Mode: patch.Regular, Content: string(data)}
		if header.Mode&0o100 != 0 {
			file.Mode = patch.Executable
		}
		files["/"+header.Name] = file
		return nil
	}
	pack := func(w io.Writer) error { return d.run(ctx, nil, w, args...) }
	read := func(r io.Reader) error { return wire.Members(io.LimitReader(r, maxFetched), keep) }
	err := task.Pipe(pack, read)
	return files, err
}

// diff compares two results of fetch.
func diff(before, after map[string]patch.File) string {
	names := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))
	slices.Sort(names)
	var out strings.Builder
	for _, name := range slices.Compact(names) {
		from := before[name]
		to := after[name]
		if from == to {
			continue
		}
		from.Path = name[1:]
		to.Path = name[1:]
		if change := patch.Make(from, to); change.Binary {
			fmt.Fprintf(&out, "Binary file %s differs\n", patch.Quote(from.Path))
		} else {
			out.WriteString(change.Text)
		}
	}
	return out.String()
}
