package repotask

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
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/eval/task"
	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/wire"
)

// Each script takes a commit, fills $out, and prints that as an archive.
const (
	scriptStart = `set -eu
commit=$1 out=$HOME/export
shift
rm -rf "$out" "$HOME/index"
mkdir "$out"
GIT_INDEX_FILE=$HOME/index git read-tree "$commit"
`
	scriptEnd = "exec " + wire.GuestPath + ` pack "$out"`

	// treeScript takes the paths to leave out. The new repository has one commit, so its history gives nothing away.
	treeScript = scriptStart + `GIT_INDEX_FILE=$HOME/index git checkout-index --all --prefix="$out/"
cd "$out"
rm -rf -- "$@"
git init --quiet --template=
git add --all --force
git commit --quiet --allow-empty --message "Start of the task"
` + scriptEnd

	// filesScript reads the names of the files that it is to check out.
	filesScript = scriptStart + `GIT_INDEX_FILE=$HOME/index git checkout-index --stdin -z --prefix="$out/"
` + scriptEnd
)

// A checkout is files of one commit, in a directory of the host.
type checkout struct {
	script, commit string
	args, input    []string
	// extra has further files, by their paths.
	extra map[string][]byte
}

// dirOf is stable, so that a later run finds it.
func (r *Repository) dirOf(c checkout) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q %q %q", r.Root(), c.script, c.commit, c.args, c.input, c.extra))
	return filepath.Join(r.setup.Host.Env.CheckoutDir(), fmt.Sprintf("%.12x", sum))
}

// export returns a checkout's directory, and makes it unless an earlier run has.
func (r *Repository) export(ctx context.Context, c checkout) (string, error) {
	r.exporting.Lock()
	defer r.exporting.Unlock()
	dir := r.dirOf(c)
	if !fsinfo.Exists(dir) {
		if err := r.exportTo(ctx, c, dir); err != nil {
			return "", fmt.Errorf("check out %.12s: %w", c.commit, err)
		}
	}
	return filepath.EvalSymlinks(dir)
}

// exportTo makes dir whole or not at all. Another process may be making it too.
func (r *Repository) exportTo(ctx context.Context, c checkout, dir string) error {
	partial := dir + "." + changes.NewName()
	if err := errors.Join(os.MkdirAll(filepath.Dir(dir), 0o700), os.Mkdir(partial, 0o755)); err != nil {
		return err
	}
	defer func() { r.setup.Host.LogCleanUp("remove a partial checkout", os.RemoveAll(partial)) }()
	root, err := os.OpenRoot(partial)
	if err != nil {
		return err
	}
	args := slices.Concat([]string{"sh", "-c", c.script, "sh", c.commit}, c.args)
	pack := func(w io.Writer) error { return r.run(ctx, args, strings.NewReader(strings.Join(c.input, "\x00")), w) }
	err = task.Pipe(pack, func(content io.Reader) error { return extract(content, wire.HomeDir[1:]+"/export/", root) })
	for name, content := range c.extra {
		err = errors.Join(err, root.MkdirAll(filepath.Dir(name), 0o755), root.WriteFile(name, content, 0o644))
	}
	if err := errors.Join(err, root.Close()); err != nil {
		return err
	}
	if err := os.Rename(partial, dir); err != nil && !fsinfo.Exists(dir) {
		return err
	}
	return nil
}

// extract writes the members under prefix, and cannot be led out of the root.
func extract(content io.Reader, prefix string, root *os.Root) error {
	return wire.Members(content, func(header *tar.Header, content io.Reader) error {
		slashed, isBelow := strings.CutPrefix(header.Name, prefix)
		if !isBelow {
			return nil
		}
		name := filepath.FromSlash(slashed)
		switch header.Typeflag {
		case tar.TypeDir:
			return root.Mkdir(name, 0o755)
		case tar.TypeSymlink:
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
