package trees

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/paddock/paddock/internal/host/env"
	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/project/repo"
	"github.com/paddock/paddock/internal/wire"
)

// gitSettings returns those of the user's own settings that decide which files git takes for changed. Without them
// clean files would look modified, and `git checkout -- .` would rewrite each. No program or credential is passed on.
func gitSettings(e env.Env, dir string) wire.GitSettings {
	repository, found := repo.Find(dir)
	if !found {
		return wire.GitSettings{}
	}
	user := repository.UserSettings(e)
	config := "[core]\n"
	for _, name := range []string{"autocrlf", "eol"} {
		value := strings.ToLower(user.Get("core." + name))
		if slices.Contains([]string{"true", "yes", "on", "1", "input", "lf", "crlf"}, value) {
			config += fmt.Sprintf("\t%s = %s\n", name, value)
		}
	}
	usesLFS := slices.ContainsFunc(repository.OwnSettings(e), isLFS) ||
		repository.GitDir != "" && fsinfo.Exists(filepath.Join(repository.CommonDir, "lfs"))
	if usesLFS || slices.ContainsFunc(user, func(s repo.Setting) bool { return s.Section == "filter" }) {
		// The user's filters cannot run here. Going by size and time alone, git leaves alone the files that they made.
		config += "\tcheckStat = minimal\n\ttrustctime = false\n"
	}
	if slices.ContainsFunc(user, isLFS) {
		config += fmt.Sprintf("[filter \"lfs\"]\n\tclean = %[1]s lfs clean\n\tsmudge = %[1]s lfs smudge\n", wire.GuestPath)
	}
	return wire.GitSettings{
		Config:     config,
		Ignore:     user.UserFile(e, "core.excludesfile", "ignore"),
		Attributes: user.UserFile(e, "core.attributesfile", "attributes"),
		LFS:        usesLFS,
	}
}

func isLFS(s repo.Setting) bool { return s.Section == "filter" && s.Subsection == "lfs" }

// GitState names the branch, the commit and the index of the repository that dir lies in. If the index cannot be read, it is "".
func GitState(dir string) string {
	repository, found := repo.Find(dir)
	if !found {
		return "no repository"
	}
	index, err := repository.Index()
	if err != nil {
		return ""
	}
	return fmt.Sprintf("%q %s %s", repository.HeadFile(), repository.Head(), index.Digest())
}

// GitSettings returns what git in the sandbox must be told.
func (p *Project) GitSettings() wire.GitSettings {
	settings := gitSettings(p.Host.Env, p.Main().Dir)
	p.addViews(&settings)
	return settings
}

// A GitOverlay is a few files that must be laid over a git directory which is mounted from this machine.
type GitOverlay struct {
	// Dir is that directory on the host, and Target in the sandbox.
	Dir, Target string
	// Files holds their contents by their paths in it.
	Files map[string]string
}

// GitOverlays returns those that a new container needs, and starts to watch their repositories.
func (p *Project) GitOverlays() (overlays []GitOverlay) {
	for _, v := range p.gitViews {
		if len(v.Files) == 0 || v.tree.Staged || v.tree.MustCopy != "" {
			continue
		}
		v.state = sync.OnceValue(func() string { return GitState(v.repository().Root) })
		go v.state()
		overlays = append(overlays, GitOverlay{Dir: v.repository().CommonDir, Target: v.tree.Inside(v.dir), Files: v.Files})
	}
	return overlays
}
