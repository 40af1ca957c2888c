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
	"slices"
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

// export makes the task's checkout, unless an earlier run has.
// Git runs in a sandbox: a repository's configuration can name programs.
func (t *repoTask) export(ctx context.Context) (_ string, err error) {
	described := t.project
	described.Progress = t.setup.Progress
	described.Policy.Mode = policy.ReadOnly
	described.Policy.Image.Caches = nil
	described.Policy.Services = nil
	described.Policy.Limits.Memory = max(described.Policy.Limits.Memory, 8<<30) // a quarter of it holds the checkout
	sandbox, err := box.Open(ctx, t.setup.host, described)
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, sandbox.Close()) }()
	args, err := t.exportArgs(ctx, sandbox)
	if err != nil {
		return "", err
	}
	dir := t.checkoutDir(args)
	if !fsinfo.Exists(dir) {
		if err := t.exportTo(ctx, sandbox, args, dir); err != nil {
			return "", err
		}
	}
	return filepath.EvalSymlinks(dir)
}

// exportArgs returns the arguments of exportScript, with each revision as the id of its commit.
func (t *repoTask) exportArgs(ctx context.Context, sandbox *box.Sandbox) ([]string, error) {
	start, err := findCommit(ctx, sandbox, t.Revision)
	if err != nil {
		return nil, err
	}
	head, err := findCommit(ctx, sandbox, "HEAD")
	if err != nil {
		return nil, err
	}
	solution := ""
	if t.Solution != "" {
		solution, err = findCommit(ctx, sandbox, t.Solution)
		if err != nil {
			return nil, err
		}
	}
	// HEAD is named only if it is used, so that a new commit does not make every checkout anew.
	source := solution
	if t.Solution == "" && len(t.Hidden) > 0 {
		source = head
	}
	return append([]string{start, source, solution, t.file}, t.Hidden...), nil
}

func findCommit(ctx context.Context, sandbox *box.Sandbox, revision string) (string, error) {
	var id text.TailWriter
	args := []string{"git", "rev-parse", "--verify", "--end-of-options", revision + "^{commit}"}
	if err := mustRun(ctx, sandbox, box.Command{Args: args, Stdout: &id}); err != nil {
		return "", fmt.Errorf("find the revision %q: %w; in CI, fetch the whole history", revision, err)
	}
	return strings.TrimSpace(id.String()), nil
}

// checkoutDir lies beside the cache, since no sandbox may see into that. The path is stable, so that build caches stay warm.
func (t *repoTask) checkoutDir(args []string) string {
	inputs := slices.Concat(args, []string{exportScript, t.project.Dir})
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", inputs))
	return filepath.Join(t.setup.host.Env.CacheDir()+"-eval", fmt.Sprintf("%.12x", sum))
}

// exportTo makes dir whole or not at all. Another process may be making it too.
func (t *repoTask) exportTo(ctx context.Context, sandbox *box.Sandbox, args []string, dir string) error {
	partial := dir + "." + changes.NewName()
	if err := os.MkdirAll(partial, 0o700); err != nil {
		return err
	}
	defer func() { t.setup.host.LogCleanUp("remove a partial checkout", os.RemoveAll(partial)) }()
	pack := func(w io.Writer) error {
		return mustRun(ctx, sandbox, box.Command{Args: append([]string{"sh", "-c", exportScript, "sh"}, args...), Stdout: w})
	}
	unpack := func(r io.Reader) error { return extract(r, wire.HomeDir[1:]+"/export/", partial) }
	if err := pipe(pack, unpack); err != nil {
		return fmt.Errorf("check out %s: %w", t.Revision, err)
	}
	if err := os.Rename(partial, dir); err != nil && !fsinfo.Exists(dir) {
		return err
	}
	return nil
}

// extract writes the members under prefix, and cannot be led out of dir.
func extract(content io.Reader, prefix, dir string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	return wire.Members(content, func(header *tar.Header, content io.Reader) error {
		slashed, below := strings.CutPrefix(header.Name, prefix)
		if !below {
			return nil
		}
		name := filepath.FromSlash(slashed)
		if header.Typeflag == tar.TypeDir {
			return root.Mkdir(name, 0o755)
		}
		// What lies at the top is opened by its path later, so none of that may be a link.
		if header.Typeflag == tar.TypeSymlink && strings.Contains(slashed, "/") {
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
