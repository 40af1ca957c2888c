// Package trust records what the user has allowed a project's policy to widen,
// and which files a delegate has changed since, so that no image is built from those unseen.
package trust

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/moby/sys/atomicwriter"

	"github.com/paddock/paddock/internal/host/env"
	"github.com/paddock/paddock/internal/project/repo"
	"github.com/paddock/paddock/policy"
)

// grantFile returns where the grant for a policy file is kept.
func grantFile(e env.Env, policyFile string) (string, error) {
	dir, err := e.StateDir("trust")
	return filepath.Join(dir, fmt.Sprintf("%x", sha256.Sum256([]byte(policyFile)))), err
}

// grantText returns what a grant holds: the format, the file's real path and its widenings.
// It leaves their lines out, so that an edit elsewhere in the file needs no new trust.
func grantText(widenings []policy.Widening) string {
	content := fmt.Sprintf("format 1\n%q\n", widenings[0].File)
	for _, w := range widenings {
		content += w.Key + " = " + w.Value + "\n"
	}
	return content
}

// grants returns the texts of the grants that count for a policy file: its own, and in a linked worktree that of the
// same file in the main one, as it would read here. One that does not exist is empty.
func grants(e env.Env, policyFile string) []string {
	read := func(file string) string {
		path, _ := grantFile(e, file) // without a state directory nothing is trusted
		content, _ := os.ReadFile(path)
		return string(content)
	}
	texts := []string{read(policyFile)}
	if linked, main := worktrees(filepath.Dir(policyFile)); linked != main {
		asWritten := func(dir string) string { return strings.Trim(strconv.Quote(dir+string(filepath.Separator)), `"`) }
		texts = append(texts, strings.ReplaceAll(read(InMainWorktree(policyFile)), asWritten(main), asWritten(linked)))
	}
	return texts
}

// Granted reports whether just these widenings of one file are trusted.
func Granted(e env.Env, widenings []policy.Widening) bool {
	for _, granted := range grants(e, widenings[0].File) {
		if granted == grantText(widenings) {
			return true
		}
	}
	return false
}

// Earlier returns the value of each key that the user has trusted in a policy file. It is empty if they never have.
func Earlier(e env.Env, policyFile string) map[string]string {
	values := map[string]string{}
	for _, granted := range grants(e, policyFile) {
		lines := strings.Split(granted, "\n")
		for _, line := range lines[min(2, len(lines)):] {
			if key, value, isKey := strings.Cut(line, " = "); isKey {
				values[key] = value
			}
		}
		if len(values) > 0 {
			break
		}
	}
	return values
}

// Grant trusts the widenings of one file, in place of any others of it.
func Grant(e env.Env, widenings []policy.Widening) error {
	path, err := grantFile(e, widenings[0].File)
	if err != nil {
		return err
	}
	return atomicwriter.WriteFile(path, []byte(grantText(widenings)), 0o600)
}

// worktrees returns the root of the linked worktree in which a directory lies, and that of its repository's main one.
// Outside a linked worktree both are empty.
func worktrees(dir string) (linked, main string) {
	repository, found := repo.Find(dir)
	if !found || repository.GitDir == repository.CommonDir || filepath.Base(repository.CommonDir) != ".git" {
		return "", ""
	}
	return repository.Root, filepath.Dir(repository.CommonDir)
}

// InMainWorktree returns the path that a file or directory of a linked worktree has in the main one.
// Any other path stays as it is.
func InMainWorktree(path string) string {
	linked, main := worktrees(path)
	return main + strings.TrimPrefix(path, linked)
}
