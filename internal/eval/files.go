package eval

import (
	"archive/tar"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/box"
	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/image"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/wire"
)

const (
	// maxFetched bounds what the host holds of a container's files.
	maxFetched = 16 << 20
	rootUser   = "0"
)

// mustRun runs a command that has to succeed.
func mustRun(ctx context.Context, sandbox *box.Sandbox, command box.Command) error {
	var complaint text.TailWriter
	command.Stderr = &complaint
	command.Timeout = cmp.Or(command.Timeout, defaultTimeout)
	exit, err := sandbox.Exec(ctx, command)
	if err != nil || exit.Code == 0 {
		return err
	}
	if said := text.Line(complaint.String(), 500); said != "" {
		return errors.New(said)
	}
	return fmt.Errorf("exit code %d", exit.Code)
}

// runGuest runs one of the guest's own verbs as root.
func runGuest(ctx context.Context, sandbox *box.Sandbox, in io.Reader, out io.Writer, args ...string) error {
	command := box.Command{Args: append([]string{wire.Self}, args...), User: rootUser, Stdin: in, Stdout: out}
	if err := mustRun(ctx, sandbox, command); err != nil {
		return fmt.Errorf("%s: %w", strings.Join(args, " "), err)
	}
	return nil
}

// emptyDirs puts a new, empty directory at each path, whatever was there.
func emptyDirs(ctx context.Context, sandbox *box.Sandbox, dirs ...string) error {
	return runGuest(ctx, sandbox, nil, nil, append([]string{"fresh"}, dirs...)...)
}

// upload replaces a directory of the container by one of the host.
func upload(ctx context.Context, sandbox *box.Sandbox, dir, target string) error {
	if err := emptyDirs(ctx, sandbox, target); err != nil {
		return err
	}
	unpack := func(content io.Reader) error { return runGuest(ctx, sandbox, content, nil, "unpack", target) }
	return image.WithArchive(dir, nil, unpack)
}

// pipe feeds what produce writes to consume.
func pipe(produce func(io.Writer) error, consume func(io.Reader) error) error {
	r, w := io.Pipe()
	produced := make(chan error, 1)
	go func() {
		err := produce(w)
		w.CloseWithError(err)
		produced <- err
	}()
	errConsume := consume(r)
	if errConsume == nil {
		_, _ = io.Copy(io.Discard, r) // the producer's error comes next
	}
	r.CloseWithError(errConsume)
	errProduce := <-produced
	return cmp.Or(errConsume, errProduce)
}

// fetch runs a verb of the guest that writes an archive, and returns the regular files in it by their absolute paths.
func fetch(ctx context.Context, sandbox *box.Sandbox, args ...string) (map[string]patch.File, error) {
	files := map[string]patch.File{}
	keep := func(header *tar.Header, content io.Reader) error {
		data, err := io.ReadAll(io.LimitReader(content, maxFetched))
		if header.Typeflag != tar.TypeReg {
			return err
		}
		file := patch.File{Path: header.Name, Mode: patch.Regular, Content: string(data)}
		if header.Mode&0o100 != 0 {
			file.Mode = patch.Executable
		}
		files["/"+header.Name] = file
		return err
	}
	pack := func(w io.Writer) error { return runGuest(ctx, sandbox, nil, w, args...) }
	read := func(r io.Reader) error { return wire.Members(io.LimitReader(r, maxFetched), keep) }
	err := pipe(pack, read)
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

// copyArtifacts copies the agent's artifacts to the verifier's container.
func copyArtifacts(ctx context.Context, from, to *box.Sandbox, sources []string) error {
	pack := func(w io.Writer) error { return runGuest(ctx, from, nil, w, append([]string{"pack"}, sources...)...) }
	packFiltered := func(w io.Writer) error {
		return pipe(pack, func(r io.Reader) error { return filterArtifacts(w, r, sources) })
	}
	unpack := func(r io.Reader) error { return runGuest(ctx, to, r, nil, "unpack", "/") }
	return pipe(packFiltered, unpack)
}

// filterArtifacts copies an archive that the agent's container wrote, without the members that it may not pass on.
func filterArtifacts(w io.Writer, r io.Reader, sources []string) error {
	out := tar.NewWriter(w)
	err := wire.Members(r, func(header *tar.Header, content io.Reader) error {
		file := path.Join("/", header.Name)
		if !isArtifact(file, header, sources) {
			return nil
		}
		header.Name = file[1:]
		header.ModTime = header.ModTime.Truncate(time.Second)
		if err := out.WriteHeader(header); err != nil {
			return err
		}
		_, err := io.Copy(out, content)
		return err
	})
	return errors.Join(err, out.Close())
}

// isArtifact reports whether a member lies in one of the sources, and is no link that could lead out of it.
func isArtifact(file string, header *tar.Header, sources []string) bool {
	i := slices.IndexFunc(sources, func(source string) bool { return file == source || strings.HasPrefix(file, source+"/") })
	if i < 0 {
		return false
	}
	if header.Typeflag != tar.TypeSymlink {
		return true
	}
	climbs := slices.Contains(strings.Split(header.Linkname, "/"), "..")
	return file != sources[i] && !path.IsAbs(header.Linkname) && !climbs
}
