package packages

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/git-pkgs/manifests"

	"github.com/paddock/paddock/internal/text"
)

// Status says what a change does to a package.
type Status string

// The statuses.
const (
	Added   Status = "added"
	Removed Status = "removed"
	// Moved is a package that has another version now.
	Moved Status = "moved"
	// Replaced is one that has the same version, and another checksum or source.
	Replaced Status = "replaced"
)

// A Change is what has become of one package. From and To hold its versions, or in a manifest the range that it asks for.
type Change struct {
	Name   string `json:"name"`
	Status Status `json:"status"`
	From   string `json:"from,omitempty"`
	To     string `json:"to,omitempty"`
}

// maxWord bounds a name or a version that is shown.
const maxWord = 120

func (c Change) String() string {
	switch c.Status {
	case Added:
		return strings.TrimSpace("added " + c.Name + " " + c.To)
	case Removed:
		return strings.TrimSpace("removed " + c.Name + " " + c.From)
	case Moved:
		return fmt.Sprintf("moved %s from %s to %s", c.Name, cmp.Or(c.From, "any version"), cmp.Or(c.To, "any version"))
	default:
		return "replaced " + c.Name + " " + c.To + " by another download of that version"
	}
}

// Compare lists, by name, the packages in which two versions of a manifest or a lock file differ.
// It lists none if either version cannot be read. An empty one has no packages.
func Compare(file, before, after string) (changes []Change) {
	if !IsLock(file) && !IsManifest(file) {
		return nil
	}
	older, errOlder := read(file, before)
	newer, errNewer := read(file, after)
	if errOlder != nil || errNewer != nil {
		return nil
	}
	names := slices.Concat(slices.Collect(maps.Keys(older)), slices.Collect(maps.Keys(newer)))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		change := Change{Name: text.Line(name, maxWord), From: older[name].String(), To: newer[name].String()}
		switch {
		case older[name] == nil:
			change.Status = Added
		case newer[name] == nil:
			change.Status = Removed
		case !slices.Equal(older[name].list(), newer[name].list()):
			change.Status = Moved
		case older[name].conflicts(newer[name]):
			change.Status = Replaced
		default:
			continue
		}
		changes = append(changes, change)
	}
	return changes
}

// versions has each version of one package that a file names.
type versions map[string]manifests.Dependency

func (v versions) list() []string { return slices.Sorted(maps.Keys(v)) }

func (v versions) String() string { return text.Line(strings.Join(v.list(), ", "), maxWord) }

// conflicts reports whether a version has another checksum or source than before. A tool may add what was missing.
func (v versions) conflicts(newer versions) bool {
	for version, old := range v {
		now := newer[version]
		if old.Integrity != "" && old.Integrity != now.Integrity || old.RegistryURL != "" && old.RegistryURL != now.RegistryURL {
			return true
		}
	}
	return false
}

func read(file, content string) (_ map[string]versions, err error) {
	found := map[string]versions{}
	if content == "" {
		return found, nil
	}
	// The content is a delegate's, and a review must survive whatever it holds.
	defer func() {
		if fault := recover(); fault != nil {
			err = fmt.Errorf("read %s: %v", file, fault)
		}
	}()
	name := path.Base(file)
	if path.Ext(name) == ".txt" {
		name = "requirements.txt"
	}
	content = strings.ReplaceAll(strings.TrimPrefix(content, "\uFEFF"), "\r\n", "\n")
	parsed, err := manifests.Parse(name, []byte(content))
	if err != nil {
		return nil, err
	}
	for _, dependency := range parsed.Dependencies {
		if found[dependency.Name] == nil {
			found[dependency.Name] = versions{}
		}
		found[dependency.Name][strings.TrimPrefix(dependency.Version, "==")] = dependency
	}
	return found, nil
}

// downloadAddress matches a URL from which a lock file has a package fetched, with its host as the group.
var downloadAddress = text.Pattern(`(?m)(?:\b(?:resolved|resolution|tarball|registry|source|git|remote)\b|\burl =)` +
	`["':= {]*[^\s"]*?://(?:[^/\s"@]*@)?([^/\s"]+)`)

// NewHosts returns the hosts from which a lock file has packages fetched, and its earlier version did not.
func NewHosts(before, after string) []string {
	hostsIn := func(content string) map[string]bool {
		hosts := map[string]bool{}
		for _, match := range downloadAddress().FindAllStringSubmatch(content, -1) {
			hosts[text.Line(match[1], maxWord)] = true
		}
		return hosts
	}
	known := hostsIn(before)
	isKnown := func(host string) bool { return known[host] }
	return slices.DeleteFunc(slices.Sorted(maps.Keys(hostsIn(after))), isKnown)
}
