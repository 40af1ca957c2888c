package repo

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/sys/atomicwriter"

	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/text"
)

const (
	branchPrefix = "refs/heads/"
	// maxBranchName leaves room for ".lock" in a file's name.
	maxBranchName = 200
)

// badRef matches what `git check-ref-format` refuses.
var badRef = text.Pattern(`[\x00-\x20\x7f~^:?*\[\\]|\.\.|@\{|//|/\.|\.lock(/|$)|[/.]$|/@$`)

// Branch returns the id of a branch's last commit, or "" if there is no such branch.
// It is an error if git would not take the name, or the branch is checked out, so that it cannot be moved.
func (r Repo) Branch(name string) (string, error) {
	ref := branchPrefix + name
	isSpecial := strings.EqualFold(name, "HEAD") || strings.HasPrefix(name, "-") || strings.HasPrefix(name, "refs/")
	if badRef().MatchString(ref) || isSpecial || len(name) > maxBranchName {
		return "", fmt.Errorf("%.80q is not a name for a branch; give one such as fix/pager, without spaces", name)
	}
	if r.readRef("refs/remotes/"+name) != "" {
		return "", fmt.Errorf("%s is a remote's branch, and git would confuse the two; choose another name", name)
	}
	for _, other := range r.branches() {
		// Many file systems cannot tell two names apart that differ only in letter case.
		a := strings.ToLower(ref) + "/"
		b := strings.ToLower(other) + "/"
		if other != ref && (strings.HasPrefix(a, b) || strings.HasPrefix(b, a)) {
			return "", fmt.Errorf("git cannot have the branch %s beside %s; choose another name",
				name, strings.TrimPrefix(other, branchPrefix))
		}
	}
	if r.isCheckedOut(ref) {
		return "", fmt.Errorf("the branch %s is checked out, and its files would no longer fit it", name)
	}
	return r.readRef(ref), nil
}

// branches returns the full names of all.
func (r Repo) branches() (refs []string) {
	if r.hasReftable() {
		refs = slices.Collect(maps.Keys(readReftable(r.CommonDir).refs))
	}
	packed, _ := fsinfo.ReadFile(filepath.Join(r.CommonDir, "packed-refs"), maxRefs)
	for line := range strings.Lines(string(packed)) {
		_, ref, _ := strings.Cut(strings.TrimSpace(line), " ")
		refs = append(refs, ref)
	}
	_ = fs.WalkDir(os.DirFS(r.CommonDir), path.Clean(branchPrefix), func(ref string, e fs.DirEntry, err error) error {
		if err == nil && !e.IsDir() {
			refs = append(refs, ref)
		}
		return nil
	})
	return slices.DeleteFunc(refs, func(ref string) bool { return !strings.HasPrefix(ref, branchPrefix) })
}

// isCheckedOut looks at each worktree. One in which the branch is being rebased counts too.
func (r Repo) isCheckedOut(ref string) bool {
	for _, gitDir := range r.gitDirs() {
		if (Repo{GitDir: gitDir, CommonDir: r.CommonDir}).HeadFile() == "ref: "+ref {
			return true
		}
		for _, kind := range []string{"rebase-merge", "rebase-apply"} {
			rebased, _ := fsinfo.ReadFile(filepath.Join(gitDir, kind, "head-name"), maxPointer)
			if strings.TrimSpace(string(rebased)) == ref {
				return true
			}
		}
	}
	return false
}

// MoveBranch points a branch at another commit, if it is still at the one that the caller saw.
// An empty id stands for no branch. It takes the lock that git would.
func (r Repo) MoveBranch(name, from, to string, who Identity) error {
	ref := branchPrefix + name
	file := filepath.Join(r.CommonDir, filepath.FromSlash(ref))
	if r.hasReftable() {
		file = tableList(r.CommonDir)
	}
	lock, err := lockFile(file)
	if err != nil {
		return err
	}
	switch {
	case r.readRef(ref) != from:
		err = fmt.Errorf("the branch %s has moved meanwhile; try again", name)
	case r.hasReftable():
		return r.addTable(lock, ref, to)
	case to == "":
		err = r.deleteRef(ref)
	default:
		r.logMove(ref, from, to, who)
		return replaceWith(lock, to+"\n", file)
	}
	err = errors.Join(err, release(lock))
	r.removeEmptyDirs(ref)
	return err
}

func lockFile(file string) (*os.File, error) {
	if err := os.MkdirAll(filepath.Dir(file), 0o777); err != nil {
		return nil, err
	}
	lock, err := os.OpenFile(file+".lock", os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if errors.Is(err, fs.ErrExist) {
		return nil, fmt.Errorf("%s.lock exists; wait for the git that has it, or remove it if none runs", file)
	}
	return lock, err
}

func release(lock *os.File) error { return errors.Join(lock.Close(), os.Remove(lock.Name())) }

// addTable puts a table with one ref on top of a reftable, through the lock of its list.
func (r Repo) addTable(lock *os.File, ref, to string) error {
	const list = "reftable/tables.list"
	store := r.objects()
	files, err := r.withTable([]namedID{{name: ref, id: store.parseID(to)}}, store.idBytes)
	for name, content := range files {
		if name != list && err == nil {
			err = atomicwriter.WriteFile(filepath.Join(r.CommonDir, name), []byte(content), 0o644)
		}
	}
	if err != nil {
		return errors.Join(err, release(lock))
	}
	return replaceWith(lock, files[list], tableList(r.CommonDir))
}

// deleteRef removes the packed ref before the loose one, which would else uncover it.
func (r Repo) deleteRef(ref string) error {
	file := filepath.Join(r.CommonDir, "packed-refs")
	lock, err := lockFile(file)
	if err != nil {
		return err
	}
	packed, _ := fsinfo.ReadFile(file, maxRefs) // without the file no ref is packed
	lines := slices.Collect(strings.Lines(string(packed)))
	at := slices.IndexFunc(lines, func(line string) bool { return strings.HasSuffix(line, " "+ref+"\n") })
	if at < 0 {
		err = release(lock)
	} else {
		err = replaceWith(lock, strings.Join(slices.Delete(lines, at, at+1), ""), file)
	}
	if err != nil {
		return err
	}
	return errors.Join(os.RemoveAll(filepath.Join(r.CommonDir, ref)), os.RemoveAll(filepath.Join(r.CommonDir, "logs", ref)))
}

// removeEmptyDirs tidies up above a ref, since a directory would stand in the way of a branch with its name.
func (r Repo) removeEmptyDirs(ref string) {
	for dir := path.Dir(ref); dir+"/" != branchPrefix; dir = path.Dir(dir) {
		_ = os.Remove(filepath.Join(r.CommonDir, dir)) // it fails for one that is not empty
		_ = os.Remove(filepath.Join(r.CommonDir, "logs", dir))
	}
}

// logMove adds a line to a ref's log. That is only a convenience, so a failure is passed over.
func (r Repo) logMove(ref, from, to string, who Identity) {
	name := filepath.Join(r.CommonDir, "logs", ref)
	_ = os.MkdirAll(filepath.Dir(name), 0o777)
	if log, err := os.OpenFile(name, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o666); err == nil {
		fmt.Fprintf(log, "%s %s %s\tpaddock\n", cmp.Or(from, strings.Repeat("0", len(to))), to, who.Committer)
		_ = log.Close()
	}
}
