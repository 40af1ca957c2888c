package mirror

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/paddock/paddock/internal/project/mask"
	"github.com/paddock/paddock/internal/project/repo"
	. "github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/internal/wire"
)

// What an engine makes of the archives is tested in package box.

func TestMain(m *testing.M) { Main(m) }

// A receiver is what a mirror would hold, as a description of each path, and the manifest of that.
type receiver struct {
	t     *testing.T
	files Files
	sent  *manifest
	// members lists what the last archive had, but for directories.
	members []string
}

func sourceOf(t *testing.T, dir, system string) *lister {
	scanner := Must(mask.NewScanner(dir, mask.Rules{Once: true}, nil))(t)
	return newLister(Source{Dir: dir, Masks: Must(scanner.Masks())(t), Hider: scanner.Hider, Perms: repo.PermsIn(dir, system)})
}

func newReceiver(t *testing.T) *receiver { return &receiver{t: t, files: Files{}, sent: &manifest{}} }

func (r *receiver) remove(file string) {
	maps.DeleteFunc(r.files, func(other, _ string) bool { return strings.HasPrefix(other+"/", file+"/") })
}

func (r *receiver) update(source *lister) {
	r.members = nil
	outdated := source.outdated(r.sent, func() {})
	if r.sent.Dirs != nil && len(outdated) == 0 {
		return
	}
	var buffer bytes.Buffer
	archive := tar.NewWriter(&buffer)
	next := Must(source.send(archive, r.sent, outdated, func(int64) {}))(r.t)
	Check(r.t, archive.Close())
	saved := filepath.Join(r.t.TempDir(), manifestFile)
	Check(r.t, next.write(saved))
	r.sent = Must(readManifest(saved))(r.t)
	Check(r.t, wire.Members(&buffer, func(header *tar.Header, content io.Reader) error {
		if header.Typeflag == tar.TypeDir {
			r.files[header.Name] = fmt.Sprintf("dir %o", header.Mode)
			return nil
		}
		r.members = append(r.members, header.Name)
		Contains(r.t, r.files[path.Dir(header.Name)], "dir ")
		r.remove(header.Name)
		switch header.Typeflag {
		case tar.TypeSymlink:
			r.files[header.Name] = "link " + header.Linkname
		case tar.TypeReg:
			r.files[header.Name] = fmt.Sprintf("file %o %s", header.Mode, Must(io.ReadAll(content))(r.t))
		}
		return nil
	}))
}

// visible describes a tree as a receiver should have it.
func visible(t *testing.T, source *lister) Files {
	files := Files{}
	Check(t, filepath.Walk(source.Dir, func(full string, info fs.FileInfo, err error) error {
		switch file := Must(filepath.Rel(source.Dir, full))(t); {
		case err != nil || mask.Covers(source.Masks, file):
		case info.IsDir():
			files[file] = fmt.Sprintf("dir %o", info.Mode().Perm())
		case info.Mode().IsRegular():
			files[file] = fmt.Sprintf("file %o %s", info.Mode().Perm(), Must(os.ReadFile(full))(t))
		default:
			files[file] = "link " + Must(os.Readlink(full))(t)
		}
		return err
	}))
	return files
}

// edit does one thing to a tree. What cannot be done there is not done.
func edit(dir string, random *rand.Rand) {
	anyPath := func() string {
		names := []string{"a", "b", "c", "a", "b", ".env"}
		file := dir
		for range 1 + random.IntN(3) {
			file = filepath.Join(file, names[random.IntN(len(names))])
		}
		return file
	}
	file := anyPath()
	switch random.IntN(9) {
	case 0, 1, 2:
		_ = os.MkdirAll(filepath.Dir(file), 0o755)
		// All have one size and one time.
		_ = os.WriteFile(file, fmt.Appendf(nil, "%04d", random.IntN(1e4)), 0o644)
		_ = os.Chtimes(file, time.Unix(1e9, 0), time.Unix(1e9, 0))
	case 3:
		_ = os.RemoveAll(file)
	case 4, 5:
		_ = os.Rename(file, anyPath())
	case 6:
		_ = os.Chmod(file, 0o700+fs.FileMode(random.IntN(2))*0o55)
	case 7:
		_ = os.Symlink(filepath.Base(anyPath()), file)
	case 8:
		_ = os.MkdirAll(file, 0o755)
	}
}

func TestMirrorFollowsAnyEdits(t *testing.T) {
	for seed := range uint64(30) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(seed, 1))
			dir, r := Dir(t, nil), newReceiver(t)
			for range 25 {
				for range random.IntN(6) {
					edit(dir, random)
				}
				// Only what has been still for a moment is trusted to be as it was.
				if random.IntN(4) == 0 {
					time.Sleep(2 * wire.ClockGrain)
				}
				source := sourceOf(t, dir, "linux")
				r.update(source)
				Equal(t, r.files, visible(t, source))
			}
		})
	}
}

func TestOnlyWhatChangedIsSent(t *testing.T) {
	dir, r := Dir(t, Files{"a/kept": "k", "a/edited": "e", "b/c/kept": "k", "gone/x": ""}), newReceiver(t)
	Eventually(t, 10*time.Second, "nothing is sent", func() bool {
		r.update(sourceOf(t, dir, "linux"))
		return r.members == nil
	})
	Host(t, dir, "sh", "-ec", "echo more >> a/edited; rm -r gone; touch b/lock; rm b/lock")
	r.update(sourceOf(t, dir, "linux"))
	Equal(t, r.members, []string{"a/edited", "gone"})
}

func TestSecretThatAppearsAfterTheScanIsNotSent(t *testing.T) {
	dir, r := Dir(t, Files{"sub/plain": "p"}), newReceiver(t)
	source := sourceOf(t, dir, "linux")
	Put(t, dir, Files{"sub/.env": "secret"})
	r.update(source)
	Equal(t, r.members, []string{"sub/plain"})
}

func TestScriptsFromWindowsCanBeRun(t *testing.T) {
	dir, r := Repo(t, Files{"bin/tool": "t", "bin/plain": "p"}), newReceiver(t)
	Host(t, dir, "git", "update-index", "--chmod=+x", "bin/tool")
	r.update(sourceOf(t, dir+"/bin", "windows"))
	Equal(t, r.files, Files{".": "dir 755", "tool": "file 755 t", "plain": "file 644 p"})
}

func TestDamagedManifestIsRefused(t *testing.T) {
	r := newReceiver(t)
	r.update(sourceOf(t, Dir(t, Files{"some-name": ""}), "linux"))
	file := filepath.Join(t.TempDir(), manifestFile)
	Check(t, r.sent.write(file))
	whole := Must(os.ReadFile(file))(t)
	for _, damaged := range [][]byte{nil, whole[:len(whole)-1], bytes.Replace(whole, []byte("some-name"), []byte("some-game"), 1)} {
		Check(t, os.WriteFile(file, damaged, 0o600))
		_, err := readManifest(file)
		Fails(t, err)
	}
}
