package trees

import (
	"strings"

	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/project/mask"
	"github.com/paddock/paddock/internal/project/repo"
	"github.com/paddock/paddock/internal/text"
)

// NoticesOnScan returns what the user should know of the last scan.
func (p *Project) NoticesOnScan() []string {
	return append(noticesOnMasks(p.Main().Masks), noticesOnGit(p.gitViews)...)
}

// noticesOnMasks says what the masks of the working directory leave out unasked.
func noticesOnMasks(masks []mask.Mask) (notices []string) {
	for _, m := range masks {
		if m.Kind == mask.Mounted {
			notices = append(notices, m.Path+" is another mount, so the sandbox leaves it out.")
		}
	}
	return notices
}

// remedies says how to take a copy of a file out of git, for each place where that can be.
var remedies = []string{
	repo.InStash:  "It is in a stash. To remove it, drop that stash and run `git gc --prune=now`. A commit may have one too.",
	repo.InIndex:  "It was added. To remove it, unstage the file and run `git gc --prune=now`.",
	repo.InCommit: "It has been in a commit. Unless `git gc --prune=now` removes it, change those secrets.",
	repo.Loose:    "No commit or stash has it, so `git gc --prune=now` removes it.",
}

// noticesOnGit names the hidden files of which git has a copy that the user may not know of.
func noticesOnGit(views []*gitView) (notices []string) {
	files := make([][]string, len(remedies))
	for _, v := range views {
		for _, found := range v.Copies {
			files[found.Place] = append(files[found.Place], patch.Quote(found.Path))
		}
	}
	for place, names := range files {
		if len(names) > 0 {
			notices = append(notices, "Git's objects hold a copy of the hidden "+text.Line(strings.Join(names, ", "), 300)+
				", which git does not show, but a delegate that sets out to can read. "+remedies[place])
		}
	}
	return notices
}
