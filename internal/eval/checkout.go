package eval

import (
	"archive/tar"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/paddock/paddock/internal/box"
	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/wire"
	"github.com/paddock/paddock/policy"
)

// exportScript takes the start, the source of the hidden files, the solution or "", the file of tasks, and the hidden files.
// The new repository has one commit, so its history gives nothing away.
const exportScript = `set -eu
start=$1 source=$2 solution=$3 tasks=$4
shift 4
export GIT_LITERAL_PATHSPECS=1
out=$HOME/export
mkdir -p "$out/tree" "$out/hidden"
GIT_INDEX_FILE=/tmp/index git read-tree "$start"
GIT_INDEX_FILE=/tmp/index git checkout-index --all --prefix="$out/tree/"
[ $# = 0 ] || GIT_INDEX_FILE=/tmp/hidden git --work-tree="$out/hidden" checkout "$source" -- "$@"
if [ -n "$solution" ]; then
  (
    for file in "$tasks" "$@"; do set -- "$@" ":(exclude,literal)$file"; done
    while [ "${1#:(exclude}" = "$1" ]; do shift; done
    GIT_LITERAL_PATHSPECS=0 git diff-tree --patch --binary "$start" "$solution" -- . "$@" >"$out/solution.patch"
  )
fi
cd "$out/tree"
rm -rf -- "$tasks" "$@"
git init --quiet --template=
git add --all --force
git commit --quiet --allow-empty --message "Start of the task"
exec ` + wire.GuestPath + ` pack "$out"`

// export makes the task's checkout, unless an earlier run has. Git runs in a sandbox: a repository's configuration can name programs.
func (t *shortTask) export(ctx context.Context) (dir string, err error) {
	config := t.project
	config.Policy.Mode, config.Policy.Image.Caches, config.Progress = policy.ReadOnly, nil, t.options.Progress
	config.Policy.Limits.Memory = max(config.Policy.Limits.Memory, 8<<30) // a quarter of it holds the checkout
	sandbox, err := box.Open(ctx, t.options.Host, config)
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, sandbox.Close()) }()
	var args []string
	for _, revision := range []string{t.Revision, "HEAD", t.Solution} {
		var id text.TailWriter
		if revision != "" {
			if err := must(ctx, sandbox, box.Command{Args: []string{"git", "rev-parse", "--verify", "--end-of-options", revision + "^{commit}"}, Stdout: &id}); err != nil {
				return "", fmt.Errorf("find the revision %q: %w; in CI, fetch the whole history", revision, err)
			}
		}
		args = append(args, strings.TrimSpace(id.String()))
	}
	if t.Solution != "" || len(t.Hidden) == 0 {
		args[1] = args[2]
	}
	args = append(append(args, t.file), t.Hidden...)
	// It lies beside the cache, since no sandbox may see into that. The path is stable, so that build caches stay warm.
	dir = filepath.Join(t.options.Host.Env.CacheDir()+"-eval", fmt.Sprintf("%.12x", sha256.Sum256(fmt.Appendf(nil, "%q", append(args, exportScript, t.project.Dir)))))
	if fsinfo.Exists(dir) {
		return filepath.EvalSymlinks(dir)
	}
	partial := dir + "." + changes.NewName()
	if err := os.MkdirAll(partial, 0o700); err != nil {
		return "", err
	}
	defer os.RemoveAll(partial)
	err = pipe(func(w io.Writer) error {
		return must(ctx, sandbox, box.Command{Args: append([]string{"sh", "-c", exportScript, "sh"}, args...), Stdout: w})
	}, func(r io.Reader) error { return extract(r, wire.HomeDir[1:]+"/export/", partial) })
	if err != nil {
		return "", fmt.Errorf("check out %s: %w", t.Revision, err)
	}
	if err := os.Rename(partial, dir); err != nil && !fsinfo.Exists(dir) {
		return "", err
	}
	return filepath.EvalSymlinks(dir)
}

// extract writes the members under prefix, and cannot be led out of dir.
func extract(content io.Reader, prefix, dir string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	return wire.Members(content, func(header *tar.Header, content io.Reader) error {
		name, below := strings.CutPrefix(header.Name, prefix)
		switch name = filepath.FromSlash(name); {
		case !below:
			return nil
		case header.Typeflag == tar.TypeDir:
			return root.Mkdir(name, 0o755)
		case header.Typeflag == tar.TypeSymlink && strings.Contains(header.Name[len(prefix):], "/"):
			return root.Symlink(header.Linkname, name)
		}
		file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, fs.FileMode(header.Mode).Perm()|0o600)
		if err != nil {
			return err
		}
		_, err = io.Copy(file, content)
		return errors.Join(err, file.Close())
	})
}
