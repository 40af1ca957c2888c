package land

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"github.com/moby/sys/atomicwriter"

	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/config"
	"github.com/paddock/paddock/internal/host/env"
	"github.com/paddock/paddock/internal/project/mask"
	"github.com/paddock/paddock/internal/project/protect"
	"github.com/paddock/paddock/internal/project/repo"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/text/jsonx"
	"github.com/paddock/paddock/policy"
)

// A branch is one that changes are committed to. It need not exist.
type branch struct {
	env        env.Env
	repository repo.Repo
	name       string
	// tip is the id of its last commit, or "". Base is that commit, or else the one that is checked out.
	tip  string
	base *repo.Snapshot
	made madeCommits
	// checkouts has what checkout has returned for each directory.
	checkouts   map[string][]patch.File
	conversions *repo.Conversions
	ignores     *repo.Ignores
}

// madeCommits is what Paddock remembers of one branch. It adds only to a branch whose last commit it has made.
type madeCommits struct {
	// Keys has the key of each commit that it has made, by the commit's id. See changes.Commit.
	Keys map[string]string `json:"keys"`
	// Repaired has the keys of those whose delegates have seen the commits below, and so may have built on them.
	Repaired []string `json:"repaired,omitempty"`
	// Start is the commit below those. IsNew is set if the branch did not exist before them.
	Start string `json:"start"`
	IsNew bool   `json:"new,omitempty"`
}

// findBranch reads a branch, whoever has made it.
func (s Sessions) findBranch(root, name string) (b *branch, err error) {
	repository, found := repo.At(root)
	if !found || repository.GitDir == "" {
		return nil, fmt.Errorf("%s is in no git repository, so it can have no branch", root)
	}
	if settings, err := s.Host.Config(); err == nil && !settings.InRoots(root) {
		return nil, fmt.Errorf("the repository %s is outside the roots in config.toml; add it", root)
	}
	b = &branch{env: s.Host.Env, repository: repository, name: name, checkouts: map[string][]patch.File{}}
	b.conversions = repository.Conversions(b.env, nil)
	b.ignores = repo.NewIgnores(root, nil)
	b.tip, err = repository.Branch(name)
	if err != nil {
		return nil, err
	}
	file, err := b.recordFile()
	content, _ := os.ReadFile(file) // without it, no commit counts as Paddock's
	b.made, _ = jsonx.Lenient[madeCommits](content)
	return b, err
}

// openBranch returns one that can take a commit.
func (s Sessions) openBranch(root, name string) (*branch, error) {
	b, err := s.findBranch(root, name)
	if err != nil {
		return nil, err
	}
	// The user should hear of this before the tests run.
	if _, err := b.repository.Identity(b.env, time.Now()); err != nil {
		return nil, err
	}
	head := b.repository.Head()
	switch {
	case b.made.Keys[b.tip] != "":
	case head == "":
		return nil, errors.New("the repository has no commit yet; make one for the branch to start from")
	case b.tip == "" || b.tip == head:
		b.made = madeCommits{Keys: map[string]string{}, Start: head, IsNew: b.tip == ""}
	default:
		return nil, fmt.Errorf("the branch %s exists, and Paddock did not make its last commit; choose another name", name)
	}
	b.base, err = b.repository.Snapshot(cmp.Or(b.tip, head))
	return b, err
}

func (b *branch) recordFile() (string, error) {
	dir, err := b.env.StateDir("branches")
	return filepath.Join(dir, fmt.Sprintf("%.16x.json", sha256.Sum256([]byte(b.repository.CommonDir+"\x00"+b.name)))), err
}

// moveTo saves the record first, so that the branch never has a commit of Paddock's that the record lacks.
func (b *branch) moveTo(id string, who repo.Identity) error {
	file, err := b.recordFile()
	if err != nil {
		return err
	}
	if err := atomicwriter.WriteFile(file, jsonx.Raw(b.made), 0o600); err != nil {
		return err
	}
	if id == b.made.Start && b.made.IsNew {
		id = ""
	}
	if id == b.tip {
		return nil
	}
	return b.repository.MoveBranch(b.name, b.tip, id, who)
}

// inRepository returns the path of an absolute one from the repository's root.
func (b *branch) inRepository(full string) string {
	file, _ := from(b.repository.Root, full, patch.File{})
	return file.Path
}

func fileIn(commit *repo.Snapshot, name string) (patch.File, error) {
	file, err := commit.File(name)
	return patch.File{Path: name, Mode: patch.Mode(file.Mode), Content: file.Content}, err
}

func forGit(name string, file patch.File) repo.File {
	return repo.File{Path: name, Mode: uint32(file.Mode), Content: file.Content}
}

// fit gives a session's files the form that they have in a commit, and sets them against the branch's.
// The delegate may have started from uncommitted edits. A merge with the committed file takes those out again.
func (b *branch) fit(m *member) error {
	head, err := b.repository.Snapshot(cmp.Or(b.repository.Head(), b.base.ID))
	if err != nil {
		return err
	}
	replaced := map[string]string{}
	removed := map[string]bool{}
	for _, f := range m.offer.Files {
		name := b.inRepository(m.full(f.Ours.Path))
		removed[name] = f.Ours.Mode == patch.Absent
		if path.Base(name) == ".gitattributes" {
			replaced[name] = f.Ours.Content
		}
	}
	conversions := b.repository.Conversions(b.env, replaced)
	stays := func(file string) bool { return !removed[file] }
	m.files = nil
	m.isBeyondRepair = false
	for _, f := range m.offer.Files {
		name := b.inRepository(m.full(f.Ours.Path))
		committed, errBranch := fileIn(b.base, name)
		checkedOut, errHead := fileIn(head, name)
		inTheWay, errWay := b.base.InTheWay(name)
		if err := cmp.Or(errBranch, errHead, errWay); err != nil {
			return err
		}
		conversion := conversions.For(name)
		f.Base = toCommit(conversion, f.Base, committed)
		f.Ours = toCommit(conversion, f.Ours, committed)
		isUncommitted := !toCommit(conversion, f.Current, checkedOut).Equal(checkedOut)
		if !conversion.KeepsModes && f.Base.Mode.IsFile() && committed.Mode.IsFile() {
			isUncommitted = toCommit(conversion, f.Current, checkedOut).Content != checkedOut.Content
			if f.Ours.Mode == f.Base.Mode {
				f.Ours.Mode = committed.Mode
			}
			f.Base.Mode = committed.Mode
		}
		f.Current = committed
		_, conflict := patch.Join(f.Base, f.Ours, committed)
		isBlocked := f.Ours.Mode != patch.Absent && slices.ContainsFunc(inTheWay, stays)
		obstacle := b.obstacle(name, f, conversion, isBlocked)
		if obstacle == "" && isUncommitted && (conflict != "" || f.IsMoved && committed.Mode == patch.Absent) {
			obstacle = "the change builds on work of yours that is not committed; commit that first"
		}
		if !f.HasNoBase {
			f.Conflict = cmp.Or(obstacle, conflict)
		}
		m.isBeyondRepair = m.isBeyondRepair || obstacle != ""
		m.files = append(m.files, f)
	}
	return nil
}

// obstacle says why a file cannot be committed whatever its content, or returns "".
func (b *branch) obstacle(name string, f changes.Offered, conversion repo.Conversion, isBlocked bool) string {
	const byHand = "; apply it without a branch, and commit it with git"
	switch {
	case conversion.Unsupported != "":
		return "git converts it with " + text.Line(conversion.Unsupported, 60) + ", which Paddock does not run" + byHand
	case b.base.InSubmodule(name):
		return "it lies in a submodule, or in a repository of its own" + byHand
	case f.Ours.Mode != patch.Absent && protect.IsCheckedByGit(name, f.Ours.Mode == patch.Symlink, f.Ours.Content):
		return "git has rules of its own for a file of that name" + byHand
	case f.Current.Mode == patch.Absent && f.Ours.Mode != patch.Absent && b.ignores.Ignored(name, false):
		return "the repository's ignore rules leave it out"
	case isBlocked:
		return "the commit has a directory there, or a file in place of its directory"
	}
	return ""
}

func toCommit(conversion repo.Conversion, file, committed patch.File) patch.File {
	if file.Mode.IsFile() {
		file.Content = conversion.ToCommit(file.Content, committed.Content)
	}
	return file
}

// toWorkTree returns a file of a commit as a checkout would write it at an absolute path.
func (b *branch) toWorkTree(full string, file patch.File) patch.File {
	if file.Mode.IsFile() {
		file.Content = b.conversions.For(b.inRepository(full)).ToWorkTree(file.Content)
	}
	return file
}

// checkout returns the files that turn a sandbox's view of the project into the branch's last commit.
// It leaves alone what git ignores and what is hidden.
func (b *branch) checkout(sandbox config.Sandbox) (files []patch.File, _ error) {
	if known, isKnown := b.checkouts[sandbox.Dir]; isKnown {
		return known, nil
	}
	visible, err := mask.Visible(b.env, sandbox.Dir, sandbox.Policy)
	if err != nil {
		return nil, err
	}
	hides, err := mask.Hider(b.env, sandbox.Dir, sandbox.Policy)
	if err != nil {
		return nil, err
	}
	for i, name := range visible {
		visible[i] = b.inRepository(filepath.Join(sandbox.Dir, name))
	}
	differing, err := b.base.Checkout(b.env, visible)
	for _, committed := range differing {
		file := patch.File{Mode: patch.Mode(committed.Mode), Content: committed.Content}
		file, isInside := from(sandbox.Dir, filepath.Join(b.repository.Root, committed.Path), file)
		// Paddock has read the policy from the user's files, and it need not be committed.
		if isInside && !hides(file.Path) && path.Base(file.Path) != policy.FileName {
			files = append(files, file)
		}
	}
	b.checkouts[sandbox.Dir] = files
	return files, err
}

// isAsChecked reports whether the branch has just the files that a sandbox on the project has.
func (b *branch) isAsChecked(sandbox config.Sandbox) bool {
	differing, err := b.checkout(sandbox)
	return err == nil && len(differing) == 0
}
