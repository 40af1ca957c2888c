package secrets

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/paddock/paddock/internal/host/env"
	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/project/mask"
	"github.com/paddock/paddock/internal/project/repo"
	"github.com/paddock/paddock/policy"
)

// These bound what is learned, so that a hidden directory of data does not slow a start.
const (
	maxSecretFile   = 8 << 20
	maxSettingsFile = 256 << 10
	// Of the other files that the policy hides, only small ones are read.
	maxOtherFile = 4 << 10
	// maxInDirectory is for each hidden directory, and maxSettings for the settings that git does not track.
	maxInDirectory = 1000
	maxSettings    = 500
)

// Project is what a masker needs to know of the user's project.
type Project struct {
	Env env.Env
	// Dir is the working directory, at which the paths in marks start.
	Dir    string
	Policy policy.Policy
	// Staged, if set, returns the files that a delegate has changed, by their paths.
	Staged func() map[string]string
	// Masked, if set, is told of each mark that is made: what it stands for, and the place that Mask was given.
	Masked func(label, place string)
	// Notify, if set, is told what the user should know.
	Notify func(notice string)
}

// For returns a masker that has learned the values of the project as it is now. It is for text that is not from
// a running sandbox, such as a diff. If the project has gone, it finds only what is a credential by its form.
func For(project Project) *Masker {
	m := New(project)
	found, _ := mask.FindSensitive(project.Env, project.Dir, project.Policy)
	m.Learn([]mask.Sensitive{found}, nil)()
	return m
}

// exemptsKey reports whether an entry of the policy's unmask matches a key.
func (p Project) exemptsKey(key string) bool {
	return key != "" && slices.ContainsFunc(p.Policy.Unmask, func(entry policy.Pattern) bool {
		matches, _ := path.Match(strings.ToLower(entry.Glob), strings.ToLower(key))
		return matches
	})
}

// A fileStamp differs once a file has changed.
type fileStamp struct {
	size    int64
	changed time.Time
}

// Learn adds the values in the files that a scan has found, and in other versions of those.
// It keeps all earlier values, since copies of those remain.
// The work is done by the function that it returns, until which every other method waits.
func (m *Masker) Learn(trees []mask.Sensitive, versions []repo.Version) (work func()) {
	m.mu.Lock()
	return func() {
		defer m.mu.Unlock()
		for _, tree := range trees {
			m.learnTree(tree)
		}
		m.learnFromAbove()
		for _, version := range versions {
			m.learnText(version.File, asText(version.Content), secretFile)
		}
		m.values.build()
		allClues() // the first text need not wait for it
	}
}

func (m *Masker) learnTree(tree mask.Sensitive) {
	for _, file := range tree.Secret {
		m.learnSecret(filepath.Join(tree.Root, file))
	}
	count := 0
	for _, file := range tree.Settings {
		level, isUntracked := m.secrecyOfSettings(tree, file)
		if isUntracked && count < maxSettings {
			count++
			m.learnFile(filepath.Join(tree.Root, file), level, maxSettingsFile)
		}
	}
}

// learnFromAbove reads the secrets between the working directory and its repository's root. The sandbox does not have those,
// but a build in a monorepo copies their values to where it does.
func (m *Masker) learnFromAbove() {
	repository, found := repo.Find(m.project.Dir)
	for dir := m.project.Dir; found && dir != repository.Root; {
		dir = filepath.Dir(dir)
		entries, _ := os.ReadDir(dir) // what cannot be listed has nothing to teach
		for _, entry := range entries {
			if !entry.IsDir() && mask.SecretName(entry.Name()) {
				m.learnFile(filepath.Join(dir, entry.Name()), secretFile, maxSecretFile)
			}
		}
	}
}

// learnSecret reads a hidden file, or the files of a hidden directory.
func (m *Masker) learnSecret(root string) {
	count := 0
	// A link is followed, also out of the project.
	if info, err := os.Stat(root); err == nil && info.IsDir() {
		root += string(filepath.Separator)
	}
	_ = filepath.WalkDir(root, func(file string, entry fs.DirEntry, err error) error {
		count++
		if count > maxInDirectory {
			return fs.SkipAll
		}
		if err == nil && !entry.IsDir() {
			m.learnFile(file, secretFile, sizeLimit(filepath.ToSlash(file), file == root))
		}
		return nil
	})
}

// sizeLimit is highest for a file whose name says that it holds secrets, and lowest for what may be a hidden table of data.
func sizeLimit(file string, isNamed bool) int64 {
	switch {
	case mask.SecretName(file):
		return maxSecretFile
	case isNamed:
		return maxSettingsFile
	}
	return maxOtherFile
}

// secrecyOfSettings goes by what git tracks, and not by what it ignores: the user's own ignore file may be anywhere.
// It leaves out what lies deep in an untracked directory, which is mostly the output of a build.
func (m *Masker) secrecyOfSettings(tree mask.Sensitive, file string) (_ secrecy, isUntracked bool) {
	root, index := m.indexFor(tree, file)
	file = filepath.ToSlash(strings.TrimPrefix(filepath.Join(tree.Root, file), root+string(filepath.Separator)))
	isKnown := func(dir string) bool { return dir == "." || index.Has(dir) }
	dir := path.Dir(file)
	switch {
	case index.Has(file):
		return 0, false
	case isKnown(dir):
		return localSettings, true
	case !isKnown(path.Dir(dir)):
		return 0, false
	case slices.Contains([]string{"dist", "build", "out", "target", "coverage", "tmp"}, path.Base(dir)):
		return generated, true
	}
	return localSettings, true
}

// indexFor returns the innermost repository that a file lies in, and what that tracks. Outside any, it tracks nothing.
// It is read once: a file that the user adds later only counts as untracked for a little longer.
func (m *Masker) indexFor(tree mask.Sensitive, file string) (root string, _ *repo.Index) {
	start := tree.Root
	for _, dir := range tree.WorkTrees {
		if strings.HasPrefix(file, dir+"/") {
			start = filepath.Join(tree.Root, dir)
		}
	}
	known, found := m.indexes[start]
	if !found {
		known = trackedFiles{root: start, index: &repo.Index{}}
		if repository, found := repo.Find(start); found {
			if index, err := repository.Index(); err == nil {
				known = trackedFiles{root: repository.Root, index: index}
			}
		}
		m.indexes[start] = known
	}
	return known.root, known.index
}

// trackedFiles is the index of the repository at root.
type trackedFiles struct {
	root  string
	index *repo.Index
}

func (m *Masker) learnFile(file string, level secrecy, limit int64) {
	info, err := os.Stat(file)
	if err != nil || info.Size() > limit {
		return
	}
	stamp := fileStamp{size: info.Size(), changed: fsinfo.Changed(info)}
	if m.learned[file] == stamp {
		return
	}
	// A file that was written just now can be written again and keep its time.
	if time.Since(stamp.changed) > 2*time.Second {
		m.learned[file] = stamp
	}
	m.learnText(file, readText(file, limit), level)
}

func (m *Masker) learnText(file, content string, level secrecy) {
	name, _ := filepath.Rel(m.project.Dir, file)
	name = filepath.ToSlash(name)
	in := " in " + labelWord(name)
	for _, found := range valuesIn(name, content, level) {
		if len(m.values.byText) >= MaxValues {
			m.notifyOfLimit(name)
			return
		}
		v := value{text: found.text, label: found.key + in, certain: found.certain, exempt: m.project.exemptsKey(found.key)}
		if m.values.add(v) {
			m.source = nil // it was searched without this value
		}
	}
}

func (m *Masker) notifyOfLimit(name string) {
	if m.project.Notify != nil && !m.isFull {
		m.project.Notify("The project's secret files have more than 20,000 values, so copies of some, from " + labelWord(name) +
			" on, are masked only if they look like a credential. Move large files of data out of the project.")
	}
	m.isFull = true
}

// readText returns "" for a file that is binary, too large or unreadable.
func readText(file string, limit int64) string {
	content, err := fsinfo.ReadFile(file, limit)
	if err != nil {
		return ""
	}
	return asText(content)
}

func asText(content []byte) string {
	if len(content) > 0 && content[0] >= 0xEF { // as each byte order mark starts
		content, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	}
	decoded := string(content)
	if strings.IndexByte(decoded, 0) >= 0 {
		return ""
	}
	decoded = strings.ReplaceAll(decoded, "\u00a0", " ") // as a paste from a web page has it
	return strings.ReplaceAll(strings.ReplaceAll(decoded, "\r\n", "\n"), "\r", "\n")
}
