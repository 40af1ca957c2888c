package repo

import (
	"bytes"
	"compress/zlib"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/host/env"
	"github.com/paddock/paddock/internal/testenv"
)

// A repository can come from anywhere, and these readers run on the host. No input may make one panic, hang or take
// much memory. `go test -fuzz=FuzzIndex` searches for such an input; without the flag only the seeds run.

// No reader checks an object against its id, so a test can store any content under these.
var (
	commitID  = objectID(strings.Repeat("c", 20))
	treeID    = objectID(strings.Repeat("t", 20))
	subtreeID = objectID(strings.Repeat("s", 20))
	secretID  = objectID(strings.Repeat("b", 20))
)

// withBoundedMemory fails the test if read allocates more than a few objects of the largest size.
func withBoundedMemory(t *testing.T, read func()) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	read()
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; used > 8*maxObject {
		t.Fatalf("it allocated %d MB", used>>20)
	}
}

func deflate(content string) string {
	var compressed bytes.Buffer
	w := zlib.NewWriter(&compressed)
	_, _ = w.Write([]byte(content))
	_ = w.Close()
	return compressed.String()
}

func loosePath(id objectID) string { return "objects/" + id.String()[:2] + "/" + id.String()[2:] }

func treeEntry(mode, name string, id objectID) string { return mode + " " + name + "\x00" + string(id) }

// history returns the files of a git directory whose HEAD is that commit.
func history(commit, tree, subtree string) testenv.Files {
	return testenv.Files{
		"HEAD":               commitID.String(),
		loosePath(commitID):  deflate("commit 0\x00" + commit),
		loosePath(treeID):    deflate("tree 0\x00" + tree),
		loosePath(subtreeID): deflate("tree 0\x00" + subtree),
	}
}

var (
	plainCommit  = "tree " + treeID.String() + "\n\nmessage\n"
	plainTree    = treeEntry("100644", ".env", secretID) + treeEntry("40000", "dir", subtreeID)
	plainSubtree = treeEntry("100755", "old.env", secretID)
)

// newRepo returns a repository with one commit, to whose git directory the files are added.
func newRepo(t testing.TB, files testenv.Files) Repo {
	root := testenv.Dir(t, testenv.Files{".env": "KEY=invented"})
	testenv.Put(t, root+"/.git", history(plainCommit, plainTree, plainSubtree))
	testenv.Put(t, root+"/.git", files)
	r, _ := At(root)
	return r
}

// readAll reads a repository as the start of a sandbox does.
func readAll(t *testing.T, r Repo) (view View, err error) {
	hiding := Hiding{WorkTrees: []Repo{r}, Hidden: []string{r.Root + "/.env", r.Root + "/dir"}, Stub: "hidden"}
	hiding.Picks = func(file string) bool { return strings.HasSuffix(file, ".env") }
	withBoundedMemory(t, func() {
		hiding.Stamp()
		new(Commits).Holds(r.Root+"/dir/old.env", []byte("old"))
		view, err = hiding.View(t.Context())
	})
	return view, err
}

// addSeed adds the first file of a git directory that matches each glob, as one seed.
func addSeed(f *testing.F, root string, globs ...string) {
	var contents []any
	for _, glob := range globs {
		var content []byte
		if matches := testenv.Must(filepath.Glob(root + "/.git/" + glob))(f); len(matches) > 0 {
			content = testenv.Must(os.ReadFile(matches[0]))(f)
		}
		contents = append(contents, content)
	}
	f.Add(contents...)
}

func FuzzIndex(f *testing.F) {
	root := testenv.Repo(f, testenv.Files{".env": "KEY=invented", "dir/a": "a", "dir/b": "b"})
	for _, change := range []string{"--index-version=2", "--skip-worktree dir/b", "--index-version=4", "--split-index"} {
		testenv.Host(f, root, "git", strings.Fields("update-index "+change)...)
		addSeed(f, root, "index", "sharedindex.*")
	}
	sharedName := filepath.Base(testenv.Must(filepath.Glob(root + "/.git/sharedindex.*"))(f)[0])
	r := newRepo(f, nil)
	f.Fuzz(func(t *testing.T, own, shared []byte) {
		testenv.Put(t, r.GitDir, testenv.Files{"index": string(own), sharedName: string(shared)})
		_, _ = readAll(t, r)
		if index, err := r.Index(); err == nil {
			index.Has("dir/b")
			index.Digest()
		}
	})
}

func FuzzPack(f *testing.F) {
	root := testenv.Repo(f, testenv.Files{".env": "KEY=invented", "dir/a": "a", "dir/b": "b"})
	for _, line := range []string{"one", "two"} {
		testenv.Put(f, root, testenv.Files{"dir/b": strings.Repeat("a line that stays\n", 10) + line})
		testenv.Host(f, root, "git", "commit", "-qam", line)
	}
	for _, byOffset := range []string{"true", "false"} {
		testenv.Host(f, root, "git", "-c", "repack.useDeltaBaseOffset="+byOffset, "repack", "-adfq")
		addSeed(f, root, "objects/pack/*.pack", "objects/pack/*.idx")
	}
	ids := strings.Fields(testenv.Host(f, root, "git", "rev-list", "--objects", "--no-object-names", "HEAD"))
	r := newRepo(f, nil)
	f.Fuzz(func(t *testing.T, pack, index []byte) {
		testenv.Put(t, r.GitDir, testenv.Files{"objects/pack/p.pack": string(pack), "objects/pack/p.idx": string(index)})
		store := r.objects()
		for _, id := range ids {
			withBoundedMemory(t, func() { _, _ = store.read(store.parseID(id)) })
		}
	})
}

func FuzzDelta(f *testing.F) {
	f.Add([]byte("the base"), []byte("\x08\x07\x91\x04\x04\x03new"))
	f.Fuzz(func(t *testing.T, base, delta []byte) {
		withBoundedMemory(t, func() {
			result, _ := applyDelta(base, delta)
			testenv.Equal(t, len(result) <= maxObject, true)
		})
	})
}

func FuzzLooseObject(f *testing.F) {
	f.Add([]byte("tag 0\x00object "+treeID.String()+"\n"), true)
	f.Add([]byte(deflate("commit 0\x00"+plainCommit)), false)
	r := newRepo(f, nil)
	f.Fuzz(func(t *testing.T, content []byte, needsDeflating bool) {
		stored := string(content)
		if needsDeflating {
			stored = deflate(stored)
		}
		testenv.Put(t, r.GitDir, testenv.Files{loosePath(commitID): stored})
		_, _ = readAll(t, r)
	})
}

func FuzzCommitAndTrees(f *testing.F) {
	f.Add(plainCommit, plainTree, plainSubtree)
	f.Add("tree "+treeID.String()+"\nparent "+commitID.String()+"\n", plainTree, plainSubtree)
	r := newRepo(f, testenv.Files{"logs/refs/stash": "0 " + commitID.String() + " name\n"})
	f.Fuzz(func(t *testing.T, commit, tree, subtree string) {
		testenv.Put(t, r.GitDir, history(commit, tree, subtree))
		_, _ = readAll(t, r)
	})
}

func FuzzPackedRefs(f *testing.F) {
	id := commitID.String()
	f.Add("# pack-refs with: peeled\n"+id+" refs/heads/main\n^"+id+"\n"+id+" "+replaceRef(secretID)+"\n", id+" "+id+" name\n")
	r := newRepo(f, testenv.Files{"HEAD": "ref: refs/heads/main\n"})
	f.Fuzz(func(t *testing.T, packed, stashLog string) {
		testenv.Put(t, r.GitDir, testenv.Files{"packed-refs": packed, "logs/refs/stash": stashLog})
		_, _ = readAll(t, r)
	})
}

func FuzzReftable(f *testing.F) {
	// A log's entry has its key, two ids, a name, an address, a time, a zone and a message.
	key := "refs/stash\x00" + strings.Repeat("\xff", 8)
	entry := string(appendOffset([]byte{0}, len(key)<<3|1)) + key + string(treeID+commitID) + "\x01n\x01a\x01\x00\x00\x01m\x00\x00"
	for _, stub := range []objectID{commitID, objectID(strings.Repeat("c", 32))} {
		f.Add(testenv.Must(tableOf([]namedID{{replaceRef(secretID), stub}, {replaceRef(treeID), stub}}, len(stub), 1))(f), []byte(entry))
	}
	f.Fuzz(func(t *testing.T, content, logBlock []byte) {
		table := reftable{refs: map[string]string{}, stashLog: map[string]string{}, logged: map[string]bool{}}
		withBoundedMemory(t, func() {
			table.readTable(content)
			table.readTable(tableOfLogs(string(logBlock)))
		})
		if string(logBlock) == entry {
			testenv.Contains(t, strings.Join(slices.Collect(maps.Values(table.stashLog)), " "), commitID.String())
		}
	})
}

// tableOfLogs returns a table with one block, which is compressed.
func tableOfLogs(block string) []byte {
	header := "REFT\x01" + strings.Repeat("\x00", 19)
	size := len(header) + 4 + len(block)
	return []byte(header + string([]byte{logBlock, byte(size >> 16), byte(size >> 8), byte(size)}) + deflate(block) + "REFT")
}

func FuzzConfig(f *testing.F) {
	f.Add("[core]\n\tworktree = ..\n\tbare\n[remote \"a\\\"b\"] url = \"x\\n\" \\\n y ; note\n[a.b]\n")
	f.Add("\uFEFF[includeIf \"gitdir/i:~/{a,b}/**/[c-d]*/\"]\n\tpath = other\n[extensions]\r\nobjectFormat=sha256")
	r := newRepo(f, nil)
	f.Fuzz(func(t *testing.T, content string) {
		testenv.Put(t, r.GitDir, testenv.Files{"config": content})
		withBoundedMemory(t, func() {
			isSubmodule(r.GitDir, r.Root)
			// Includes are not followed, since they could name any file of the machine.
			for _, setting := range readOwnSettings(r.GitDir + "/config") {
				r.inGitDir(env.Process(), setting.Subsection, r.GitDir)
			}
		})
	})
}
