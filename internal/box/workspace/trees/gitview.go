package trees

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/project/mask"
	"github.com/paddock/paddock/internal/project/repo"
	"github.com/paddock/paddock/internal/project/secrets"
	"github.com/paddock/paddock/internal/wire"
)

// A gitView keeps git from showing the hidden files of one repository. It is a few files in the git directory
// that the sandbox gets in place of the user's. Most repositories never had a hidden file, and need none.
type gitView struct {
	repo.View
	hiding repo.Hiding
	// tree holds the git directory, at the path dir.
	tree *Tree
	dir  string
	// stamp is that of the repository when the view was made, and refs that of its packed refs.
	stamp, refs string

	// The rest belongs to the latest container. State returns GitState as it was at the start, and is nil unless
	// GitOverlays has mounted the view. Checked is the latest stamp that showed no new version of a hidden file,
	// and hasMoved is set once the view's files are out of date.
	state    func() string
	checked  string
	hasMoved bool
}

func (v *gitView) repository() repo.Repo { return v.hiding.WorkTrees[0] }

// findGitViews returns a view of each repository that the sandbox can read, by the masks of the last scan.
// It takes over those that still hold.
func (p *Project) findGitViews(ctx context.Context) (views []*gitView, _ error) {
	if p.Unmasked || p.WholeHistory {
		return nil, nil
	}
	hidden := p.hiddenPaths()
	for _, t := range p.Trees {
		for _, dir := range t.Scanner.Sensitive().WorkTrees {
			repository, _ := repo.At(filepath.Join(t.Dir, dir))
			shared := slices.IndexFunc(views, func(v *gitView) bool { return v.repository().CommonDir == repository.CommonDir })
			if shared >= 0 {
				views[shared].hiding.WorkTrees = append(views[shared].hiding.WorkTrees, repository)
			} else if v := p.newGitView(t, dir, repository, hidden); v != nil {
				views = append(views, v)
			}
		}
	}
	for _, v := range views {
		if err := p.fill(ctx, v); err != nil {
			return nil, fmt.Errorf("hide files from git in %s: %w", v.repository().Root, err)
		}
	}
	return views, nil
}

// hiddenPaths returns the absolute paths of the secrets that the sandbox does not have.
func (p *Project) hiddenPaths() (paths []string) {
	for _, t := range p.Trees {
		for _, m := range t.Masks {
			// A directory that the policy hides has another kind if it is a mount too.
			isHiddenDir := m.Dir && t.Scanner.HidesName(m.Path+"/any")
			if m.Kind == mask.Secret && m.Content == "" || isHiddenDir {
				paths = append(paths, filepath.Join(t.Dir, m.Path))
			}
		}
	}
	return paths
}

// newGitView takes the repository's path in a tree. It returns nil if the sandbox does not have the git directory.
func (p *Project) newGitView(t *Tree, dir string, repository repo.Repo, hidden []string) *gitView {
	v := &gitView{}
	for _, other := range p.Trees {
		below, err := filepath.Rel(other.Dir, repository.CommonDir)
		if err == nil && filepath.IsLocal(below) && (v.tree == nil || len(below) < len(v.dir)) {
			v.tree = other
			v.dir = filepath.ToSlash(below)
		}
	}
	isHidden := func(secret string) bool { return fsinfo.Contains(secret, repository.CommonDir) }
	if v.tree == nil || mask.Covers(v.tree.Masks, v.dir) && slices.ContainsFunc(hidden, isHidden) {
		return nil
	}
	// The file that a secret links to is hidden too, whatever its name.
	var linked []mask.Mask
	for _, m := range t.Masks {
		if m.Kind == mask.Secret && m.IsLinked {
			linked = append(linked, mask.Mask{Path: m.Path})
		}
	}
	picks := func(file string) bool {
		file = path.Join(dir, file)
		return t.Scanner.HidesName(file) || mask.Covers(linked, file)
	}
	rules := sha256.Sum256(fmt.Append(nil, repository.CommonDir, dir, t.Scanner.NameRules(), linked))
	search := repo.Search{Picks: picks, Progress: p.Progress}
	if memories, err := p.Host.Env.StateDir("histories"); err == nil {
		search.Memory = filepath.Join(memories, fmt.Sprintf("%.16x-1", rules))
	}
	v.hiding = repo.Hiding{Search: search, WorkTrees: []repo.Repo{repository}, Hidden: hidden, Stub: secrets.GitStub}
	return v
}

func (p *Project) fill(ctx context.Context, v *gitView) (err error) {
	v.refs = v.repository().RefsStamp()
	v.stamp = v.hiding.Stamp()
	for _, earlier := range p.gitViews {
		isSame := earlier.stamp == v.stamp && earlier.hiding.Memory == v.hiding.Memory
		if isSame && slices.Equal(earlier.hiding.Hidden, v.hiding.Hidden) {
			v.View = earlier.View
			return nil
		}
	}
	v.View, err = v.hiding.View(ctx)
	return err
}

// GitFiles returns the files of the views that lie in a tree, as masks that show other content.
func (p *Project) GitFiles(t *Tree) (files []mask.Mask) {
	for _, v := range p.gitViews {
		if v.tree != t {
			continue
		}
		for _, name := range slices.Sorted(maps.Keys(v.Files)) {
			files = append(files, mask.Mask{Path: path.Join(v.dir, name), Content: v.Files[name]})
		}
	}
	return files
}

// HasGitFiles reports whether git must be kept from showing any file.
func (p *Project) HasGitFiles() bool {
	return slices.ContainsFunc(p.gitViews, func(v *gitView) bool { return len(v.Files) > 0 })
}

// GitDigest differs when other objects are replaced. It is "" if none is.
func (p *Project) GitDigest() string {
	var ids []string
	for _, v := range p.gitViews {
		ids = slices.AppendSeq(ids, maps.Keys(v.Replaced))
	}
	if len(ids) == 0 {
		return ""
	}
	slices.Sort(ids)
	return fmt.Sprintf(" %.8x", sha256.Sum256([]byte(strings.Join(ids, ""))))
}

// addViews tells git in the sandbox of the repositories that have a view.
func (p *Project) addViews(settings *wire.GitSettings) {
	for _, v := range p.gitViews {
		inside := func(dir string) string {
			below, _ := filepath.Rel(v.tree.Dir, dir) // both are absolute
			return v.tree.Inside(filepath.ToSlash(below))
		}
		for _, repository := range v.hiding.WorkTrees {
			if len(v.Replaced) > 0 {
				settings.Replacing = append(settings.Replacing, inside(repository.Root))
			}
		}
		for _, gitDir := range v.Sparse {
			if v.tree.Staged { // elsewhere git cannot check anything out
				settings.Sparse = append(settings.Sparse, inside(gitDir))
			}
		}
	}
}

// shownVersions returns the versions of secret files that git shows, and whose values must therefore be masked.
func (p *Project) shownVersions() (versions []repo.Version) {
	for _, v := range p.gitViews {
		versions = append(versions, v.Shown...)
	}
	return versions
}

// uncoveredInGit returns a hidden file of which the user has committed or stashed a version since the container started.
func (p *Project) uncoveredInGit() (file string, _ error) {
	for _, v := range p.gitViews {
		if v.tree.Covers == nil {
			continue
		}
		stamp := v.hiding.Stamp()
		if stamp == v.checked || stamp == v.stamp {
			continue
		}
		now, err := v.hiding.View(context.Background())
		if err != nil {
			return "", err
		}
		for id, file := range now.Replaced {
			if v.Replaced[id] == "" {
				return file, nil
			}
		}
		v.checked = stamp
		p.learn(now.Shown)
		// In mode staged the delegate has a commit and an index of its own.
		hasOtherState := v.state != nil && GitState(v.repository().Root) != v.state()
		v.hasMoved = hasOtherState || len(v.Files) > 0 && v.repository().RefsStamp() != v.refs
	}
	return "", nil
}

// GitMoved says why the files of a view no longer fit the live git directory under them, or returns "".
func (p *Project) GitMoved() string {
	if !p.HasGitFiles() {
		return ""
	}
	_, _ = p.Uncovered() // it notices that; the check of the masks reports its failure
	if slices.ContainsFunc(p.gitViews, func(v *gitView) bool { return v.hasMoved }) {
		return "the user changed the repository's commit, index or refs"
	}
	return ""
}
