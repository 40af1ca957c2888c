package repo

import (
	"bytes"
	"cmp"
	"compress/zlib"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/host/env"
	"github.com/paddock/paddock/internal/text"
)

// This file adds commits to a repository, as loose objects. Git's gitformat-loose page describes those.

// Identity is who makes a commit and when, as two of its lines say that.
type Identity struct{ Author, Committer string }

// Identity returns the user's, from git's variables and settings.
func (r Repo) Identity(e env.Env, now time.Time) (Identity, error) {
	settings := r.Settings(e)
	// Git drops these from a name, since they would end it.
	clean := strings.NewReplacer("<", "", ">", "", "\n", "", "\x00", "").Replace
	var errMissing error
	line := func(role string) string {
		variable := "GIT_" + strings.ToUpper(role)
		name := cmp.Or(e.Get(variable+"_NAME"), settings.Get(role+".name"), settings.Get("user.name"))
		email := cmp.Or(e.Get(variable+"_EMAIL"), settings.Get(role+".email"), settings.Get("user.email"), e.Get("EMAIL"))
		name = strings.TrimSpace(clean(name))
		email = strings.TrimSpace(clean(email))
		if name == "" || email == "" {
			errMissing = errors.New("git does not know who you are; " +
				"run `git config --global user.name NAME` and `git config --global user.email ADDRESS`")
		}
		return fmt.Sprintf("%s <%s> %d %s", name, email, now.Unix(), now.Format("-0700"))
	}
	who := Identity{Author: line("author"), Committer: line("committer")}
	return who, errMissing
}

// Settings returns all that hold in the repository.
func (r Repo) Settings(e env.Env) Settings { return append(r.UserSettings(e), r.OwnSettings(e)...) }

// Commit makes a child of the commit, with some files replaced or removed. No ref leads to it yet.
func (s *Snapshot) Commit(files []File, who Identity, message string) (*Snapshot, error) {
	message = strings.TrimSpace(text.Clean(message)) + "\n"
	return s.child(files, fmt.Sprintf("author %s\ncommitter %s\n\n%s", who.Author, who.Committer, message))
}

// CommitLike is Commit with the author and the message of another that Commit has made.
// The message loses each line that starts with outdated.
func (s *Snapshot) CommitLike(other *Snapshot, files []File, outdated string) (*Snapshot, error) {
	_, rest, _ := strings.Cut(other.text, "\nauthor ")
	lines := slices.Collect(strings.Lines("author " + rest))
	lines = slices.DeleteFunc(lines, func(line string) bool { return strings.HasPrefix(line, outdated) })
	return s.child(files, strings.Join(lines, ""))
}

func (s *Snapshot) child(files []File, rest string) (*Snapshot, error) {
	top, err := s.writeTree(s.root(), files)
	if err == nil && top.mode == 0 {
		top.id, err = s.store.write("tree", "")
	}
	if err != nil {
		return nil, err
	}
	id, err := s.store.write("commit", fmt.Sprintf("tree %s\nparent %s\n%s", top.id, s.ID, rest))
	if err != nil {
		return nil, err
	}
	return s.repo.Snapshot(id.String())
}

// writeTree stores a directory with some files changed, whose paths start there. It returns the zero value if it is empty.
func (s *Snapshot) writeTree(dir entry, files []File) (entry, error) {
	existing, err := s.entries(dir)
	if err != nil {
		return entry{}, err
	}
	entries := map[string]entry{}
	maps.Copy(entries, existing)
	below := map[string][]File{}
	var written []File
	for _, file := range files {
		name, rest, isBelow := strings.Cut(file.Path, "/")
		switch {
		case isBelow:
			file.Path = rest
			below[name] = append(below[name], file)
		case file.Mode != 0:
			written = append(written, file)
		case entries[name].mode != treeMode:
			delete(entries, name)
		}
	}
	for name, inside := range below {
		made, err := s.writeTree(entries[name], inside)
		switch mode := entries[name].mode; {
		case err != nil:
			return entry{}, err
		case mode != 0 && mode != treeMode && made.mode != 0:
			return entry{}, fmt.Errorf("%q is not a directory in git", name)
		case made.mode != 0:
			entries[name] = made
		case mode == treeMode:
			delete(entries, name)
		}
	}
	for _, file := range written {
		if entries[file.Path].mode == treeMode {
			return entry{}, fmt.Errorf("%q is a directory in git", file.Path)
		}
		id, err := s.store.write("blob", file.Content)
		if err != nil {
			return entry{}, err
		}
		entries[file.Path] = entry{mode: file.Mode, id: id}
	}
	if len(entries) == 0 {
		return entry{}, nil
	}
	id, err := s.store.write("tree", encodeTree(entries))
	return entry{mode: treeMode, id: id}, err
}

func encodeTree(entries map[string]entry) string {
	// Git sorts a directory as if its name ended in a slash.
	key := func(name string) string {
		if entries[name].mode == treeMode {
			return name + "/"
		}
		return name
	}
	var content strings.Builder
	for _, name := range slices.SortedFunc(maps.Keys(entries), func(a, b string) int { return strings.Compare(key(a), key(b)) }) {
		fmt.Fprintf(&content, "%o %s\x00%s", entries[name].mode, name, string(entries[name].id))
	}
	return content.String()
}

// write stores an object. One that is there already gets a new time, so that git does not take it for old and prune it.
func (s *objectStore) write(kind, content string) (objectID, error) {
	whole := fmt.Appendf(nil, "%s %d\x00%s", kind, len(content), content)
	sum := newHash(s.idBytes)
	sum.Write(whole)
	id := objectID(sum.Sum(nil))
	file := filepath.Join(s.dirs[0], id.String()[:2], id.String()[2:])
	if now := time.Now(); os.Chtimes(file, now, now) == nil {
		return id, nil
	}
	var packed bytes.Buffer
	compressor := zlib.NewWriter(&packed)
	_, _ = compressor.Write(whole) // a buffer takes everything
	_ = compressor.Close()
	if err := os.MkdirAll(filepath.Dir(file), 0o777); err != nil {
		return "", err
	}
	// Git knows a file with this prefix for one that a crash has left.
	temporary, err := os.CreateTemp(filepath.Dir(file), "tmp_obj_")
	if err != nil {
		return "", err
	}
	return id, cmp.Or(temporary.Chmod(0o444), replaceWith(temporary, packed.String(), file))
}

// replaceWith fills a new file, and gives it the name of another. If that fails, it removes the new one.
func replaceWith(temporary *os.File, content, name string) error {
	_, err := temporary.WriteString(content)
	err = errors.Join(err, temporary.Sync(), temporary.Close())
	if err == nil {
		err = os.Rename(temporary.Name(), name)
	}
	if err != nil {
		_ = os.Remove(temporary.Name())
	}
	return err
}
