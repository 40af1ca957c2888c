//go:build linux

package install

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/wire"
)

const (
	// templateDir is what each sandbox's home directory starts as.
	templateDir = "/.paddock/skeleton"
	// A larger file or directory is linked, so that a start stays fast.
	maxCopiedSize    = 16 << 10
	maxCopiedEntries = 200
)

// leftOut lists what tools must be able to write, or Paddock writes itself. A link to the read-only image would break them.
var leftOut = []string{
	".gitconfig", ".config/git", ".claude", ".claude.json", ".codex",
	".cache/*", ".local/state", ".npm", ".yarn/berry", ".local/share/pnpm/store", ".bun/install/cache",
	".cargo/registry", ".cargo/git", "go/pkg", ".m2/repository", ".gradle", ".ivy2", ".nuget", ".composer/cache",
}

// toolCaches are the exceptions: they hold installed programs.
var toolCaches = []string{".cache/ms-playwright", ".cache/puppeteer", ".cache/Cypress", ".cache/node"}

// A homeTemplate makes an image's home directory appear in the sandbox's. Its upper directories and their small files
// are copies, which tools can write to. The rest are symlinks into the image.
type homeTemplate struct {
	home   string
	caches []string
}

// add puts a path of the home directory in the template.
func (t homeTemplate) add(name string) error {
	source := filepath.Join(t.home, name)
	target := filepath.Join(templateDir, name)
	info, err := os.Stat(source)
	existing, _ := os.Lstat(target)
	if err != nil || existing != nil && (!existing.IsDir() || !info.IsDir()) {
		return nil //nolint:nilerr // A broken link, or no home at all, has nothing to share.
	}
	entries, _ := os.ReadDir(source)
	isCache := slices.Contains(t.caches, source)
	switch {
	case !isCache && isLeftOut(name), !isCache && info.Mode()&0o004 == 0:
		return nil
	case info.IsDir() && (existing != nil || !isCache && t.staysWritable(name, len(entries))):
		err = os.MkdirAll(target, 0o755)
		for _, entry := range entries {
			err = errors.Join(err, t.add(filepath.Join(name, entry.Name())))
		}
		return err
	case info.Mode().IsRegular() && info.Mode()&0o111 == 0 && info.Size() <= maxCopiedSize:
		content, err := os.ReadFile(source)
		return errors.Join(err, os.WriteFile(target, content, 0o644))
	}
	return os.Symlink(source, target)
}

func isLeftOut(name string) bool {
	matches := func(pattern string) bool {
		matched, _ := filepath.Match(pattern, name)
		return matched
	}
	return slices.ContainsFunc(leftOut, matches) && !slices.Contains(toolCaches, name)
}

// staysWritable reports whether a directory is copied, and not linked.
func (t homeTemplate) staysWritable(name string, entries int) bool {
	isBelow := func(path string) bool { return strings.HasPrefix(path, name+"/") }
	if name == "." || entries == 0 || slices.ContainsFunc(leftOut, isBelow) {
		return true
	}
	hasToolsOwnDirs := slices.Contains([]string{".", ".config", ".local", ".local/share"}, filepath.Dir(name))
	return entries <= maxCopiedEntries && (hasToolsOwnDirs || strings.HasPrefix(name, ".config/go/"))
}

// CopyHomeTemplate fills the sandbox's home directory, if the image has a template.
func CopyHomeTemplate() error {
	if _, err := os.Stat(templateDir); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return os.CopyFS(wire.HomeDir, os.DirFS(templateDir))
}
