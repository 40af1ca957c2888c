package harbor

import (
	"archive/tar"
	"context"
	"errors"
	"io"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/box"
	"github.com/paddock/paddock/internal/box/service"
	"github.com/paddock/paddock/internal/eval/task"
	"github.com/paddock/paddock/internal/wire"
)

// An artifact is a path, or a table with one. Its destination only says where Harbor keeps a copy.
type artifact struct {
	Source, Destination, Service string
	// Exclude has patterns as tar takes them.
	Exclude []string
}

func (a *artifact) UnmarshalText(data []byte) error {
	a.Source = string(data)
	return nil
}

// otherService returns "" for the agent's own container.
func otherService(name string) string {
	if name == service.Main {
		return ""
	}
	return name
}

// copyArtifacts gives the verifier's container each artifact as the agent left it, in place of what its image has there.
func copyArtifacts(ctx context.Context, from, to *box.Sandbox, artifacts []artifact) error {
	target := disk{sandbox: to}
	empty := []string{"empty"}
	for i, a := range artifacts {
		if !path.IsAbs(a.Source) {
			artifacts[i].Source = path.Join(from.Dir(), a.Source)
		}
		empty = append(empty, artifacts[i].Source)
	}
	if err := target.run(ctx, nil, nil, empty...); err != nil {
		return err
	}
	unpack := func(r io.Reader) error { return target.run(ctx, r, nil, "unpack", "/") }
	for _, a := range artifacts {
		source := disk{sandbox: from, service: otherService(a.Service)}
		pack := func(w io.Writer) error { return source.run(ctx, nil, w, "pack", a.Source) }
		packFiltered := func(w io.Writer) error {
			return task.Pipe(pack, func(r io.Reader) error { return a.filter(w, r) })
		}
		if err := task.Pipe(packFiltered, unpack); err != nil {
			return err
		}
	}
	return nil
}

// filter copies an archive that the agent's container wrote, without the members that it may not pass on.
func (a artifact) filter(w io.Writer, r io.Reader) error {
	out := tar.NewWriter(w)
	err := wire.Members(r, func(header *tar.Header, content io.Reader) error {
		file := path.Join("/", header.Name)
		if !a.holds(file, header) {
			return nil
		}
		if file == a.Source && header.Typeflag == tar.TypeDir {
			header.Mode = 0o777 // as in Harbor, for a verifier that is not root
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

// holds reports whether a member is part of the artifact, and is no link that could lead out of it.
func (a artifact) holds(file string, header *tar.Header) bool {
	isLink := header.Typeflag == tar.TypeSymlink
	if file == a.Source {
		return !isLink
	}
	below, isBelow := strings.CutPrefix(file, a.Source+"/")
	if !isBelow || a.excludes(below) {
		return false
	}
	climbs := slices.Contains(strings.Split(header.Linkname, "/"), "..")
	return !isLink || !path.IsAbs(header.Linkname) && !climbs
}

// excludes matches as tar does: any run of whole names in the path, with wildcards that match a slash too.
func (a artifact) excludes(below string) bool {
	const slash = "\x00"
	names := strings.Split("./"+below, "/")
	for _, pattern := range a.Exclude {
		pattern = strings.ReplaceAll(strings.TrimSuffix(pattern, "/"), "/", slash)
		for end := 2; end <= len(names); end++ {
			for start := range end {
				if matches, _ := path.Match(pattern, strings.Join(names[start:end], slash)); matches {
					return true
				}
			}
		}
	}
	return false
}
