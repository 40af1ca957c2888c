package workspace

import (
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/project/mask"
	"github.com/paddock/paddock/internal/project/protect"
	"github.com/paddock/paddock/internal/project/repo"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/wire"
)

// projectFacts is what a start reads of the project besides its masks.
type projectFacts struct {
	notices []string
	// The rest is only for mode staged. Listings holds one for each stage.
	listings []*mask.Listing
	git      string
	reached  []wire.Path
}

// readFacts starts to read them, just after a scan. The function that it returns waits for the result.
func (s *Site) readFacts() func() projectFacts {
	dir := s.project.main().dir
	masks := s.project.main().masks
	var facts projectFacts
	for _, st := range s.staging.stages {
		facts.listings = append(facts.listings, st.tree.scanner.Listing())
	}
	read := sync.OnceValue(func() projectFacts {
		facts.notices = s.noticesOn(dir, masks)
		if len(facts.listings) == 0 {
			return facts
		}
		facts.git = gitState(dir)
		rules := protect.New(dir, s.asked.Policy.Protect, s.asked.Policy.Unprotect)
		for _, file := range rules.Reached(s.host.Env, dir, facts.listings[0].Links, facts.listings[0].Repositories) {
			facts.reached = append(facts.reached, wire.Path(file))
		}
		return facts
	})
	go read()
	return read
}

// noticesOn says what the masks of the working directory leave out unasked, and what they cannot hide.
func (s *Site) noticesOn(dir string, masks []mask.Mask) (notices []string) {
	for _, m := range masks {
		if m.Kind == mask.Mounted {
			notices = append(notices, m.Path+" is another mount, so the sandbox leaves it out.")
		}
	}
	if files := secretsInGit(dir, masks); len(files) > 0 && !s.project.partial {
		notices = append(notices, "Git's objects, which the delegate can read, hold a copy of the hidden "+
			text.Line(strings.Join(files, ", "), 300)+", as `git stash -u` or `git add` leaves one. "+
			"To remove it, drop the stash or unstage the file, and run `git gc --prune=now`.")
	}
	return notices
}

// secretsInGit returns the hidden files of which git has a copy that is not in the last commit.
func secretsInGit(dir string, masks []mask.Mask) (files []string) {
	var commits repo.Commits
	for _, m := range masks {
		if m.Kind != mask.Secret || m.Dir || m.Content != "" {
			continue
		}
		file := filepath.Join(dir, m.Path)
		content, _ := fsinfo.ReadFile(file, 1<<20)
		if len(content) > 0 && commits.Stores(file, content) && !commits.Holds(file, content) {
			files = append(files, patch.Quote(m.Path))
		}
	}
	if repository, found := repo.Find(dir); found {
		for _, file := range repository.Stashed() {
			if mask.SecretName(file) || mask.Covers(masks, file) {
				files = append(files, patch.Quote(file))
			}
		}
	}
	slices.Sort(files)
	return slices.Compact(files)
}
