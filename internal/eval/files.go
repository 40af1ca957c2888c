package eval

import (
	"archive/tar"
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/box"
	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/wire"
)

const (
	// maxFetched bounds what the host holds of a container's files.
	maxFetched = 16 << 20
	maxDiff    = 128 << 10
)

// must runs a command that has to succeed.
func must(ctx context.Context, sandbox *box.Sandbox, command box.Command) error {
	var complaint text.TailWriter
	command.Stderr, command.Timeout = &complaint, cmp.Or(command.Timeout, defaultTimeout)
	exit, err := sandbox.Exec(ctx, command)
	if err == nil && exit.Code != 0 {
		err = errors.New(cmp.Or(text.Line(complaint.String(), 500), fmt.Sprint("exit code ", exit.Code)))
	}
	return err
}

// as has a user of the image run a command.
func as(user string, command box.Command) box.Command {
	command.User = user
	return command
}

// transfer runs one of the guest's own verbs as root.
func transfer(ctx context.Context, sandbox *box.Sandbox, in io.Reader, out io.Writer, args ...string) error {
	if err := must(ctx, sandbox, as("0", box.Command{Args: append([]string{wire.Self}, args...), Stdin: in, Stdout: out})); err != nil {
		return fmt.Errorf("%s: %w", strings.Join(args, " "), err)
	}
	return nil
}

func upload(ctx context.Context, sandbox *box.Sandbox, dir, target string) error {
	if err := transfer(ctx, sandbox, nil, nil, "fresh", target); err != nil {
		return err
	}
	return withArchive(dir, nil, func(content io.Reader) error { return transfer(ctx, sandbox, content, nil, "unpack", target) })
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
	err := consume(r)
	if err == nil {
		_, _ = io.Copy(io.Discard, r) // the producer's error comes next
	}
	r.CloseWithError(err)
	return cmp.Or(err, <-produced)
}

// fetch returns regular files of a container, by their absolute paths.
func fetch(ctx context.Context, sandbox *box.Sandbox, args ...string) (map[string]patch.File, error) {
	files := map[string]patch.File{}
	return files, pipe(func(w io.Writer) error { return transfer(ctx, sandbox, nil, w, args...) }, func(r io.Reader) error {
		return wire.Members(io.LimitReader(r, maxFetched), func(header *tar.Header, content io.Reader) error {
			data, err := io.ReadAll(io.LimitReader(content, maxFetched))
			if file := (patch.File{Path: header.Name, Mode: patch.Regular, Content: string(data)}); header.Typeflag == tar.TypeReg {
				if header.Mode&0o100 != 0 {
					file.Mode = patch.Executable
				}
				files["/"+header.Name] = file
			}
			return err
		})
	})
}

func diff(before, after map[string]patch.File) string {
	var out strings.Builder
	for _, name := range slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))))) {
		if from, to := before[name], after[name]; from != to {
			from.Path, to.Path = name[1:], name[1:]
			if change := patch.Make(from, to); change.Binary {
				fmt.Fprintf(&out, "Binary file %s differs\n", patch.Quote(from.Path))
			} else {
				out.WriteString(change.Text)
			}
		}
	}
	return out.String()
}

// carry copies the agent's artifacts to the verifier's container. Nothing else gets through, and no link that leads out of one.
func carry(ctx context.Context, from, to *box.Sandbox, sources []string) error {
	return pipe(func(w io.Writer) error {
		out := tar.NewWriter(w)
		return pipe(func(w io.Writer) error { return transfer(ctx, from, nil, w, append([]string{"pack"}, sources...)...) }, func(r io.Reader) error {
			return errors.Join(wire.Members(r, func(header *tar.Header, content io.Reader) error {
				file := path.Join("/", header.Name)
				i := slices.IndexFunc(sources, func(source string) bool { return within(source, file) })
				link := header.Typeflag == tar.TypeSymlink
				if i < 0 || link && (path.IsAbs(header.Linkname) || slices.Contains(strings.Split(header.Linkname, "/"), "..") || file == sources[i]) {
					return nil
				}
				header.Name, header.ModTime = file[1:], header.ModTime.Truncate(time.Second)
				if err := out.WriteHeader(header); err != nil {
					return err
				}
				_, err := io.Copy(out, content)
				return err
			}), out.Close())
		})
	}, func(r io.Reader) error { return transfer(ctx, to, r, nil, "unpack", "/") })
}

func within(dir, file string) bool { return file == dir || strings.HasPrefix(file, dir+"/") }

// readHead returns the first line of a file, or its start.
func readHead(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	return bufio.NewReader(io.LimitReader(file, 1<<10)).ReadString('\n')
}
