package changes

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/project/packages"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/wire"
)

// A PackageChange is what a manifest or a lock file now says of one package.
type PackageChange struct {
	packages.Change
	File wire.Path `json:"file"`
}

// describePackages notes the packages that a change adds, removes or moves. It returns what a reviewer should look at.
func (c *Change) describePackages(before, after string) (flags []string) {
	file := string(c.Path)
	c.packages = packages.Compare(file, before, after)
	if !packages.IsLock(file) {
		return nil
	}
	// A lock file that differs in nothing that can be listed is shown whole.
	c.isSummedUp = len(c.packages) > 0
	if slices.ContainsFunc(c.packages, func(p packages.Change) bool { return p.Status == packages.Replaced }) {
		flags = append(flags, "a package keeps its version, and has another checksum or source")
	}
	if hosts := packages.NewHosts(before, after); len(hosts) > 0 {
		flags = append(flags, "downloads from "+text.Line(strings.Join(hosts, ", "), 200)+", which it did not before")
	}
	return flags
}

// packagesOf lists those of all the changes, the manifests' first, since people chose those.
func packagesOf(changes []Change) (all []PackageChange) {
	for _, wantsLock := range []bool{false, true} {
		for _, change := range changes {
			if packages.IsLock(string(change.Path)) != wantsLock {
				continue
			}
			for _, p := range change.packages {
				// Go's file of checksums also has versions that are not in use. Its manifest names all that are.
				if path.Ext(string(change.Path)) != ".sum" || p.Status == packages.Replaced {
					all = append(all, PackageChange{Change: p, File: change.Path})
				}
			}
		}
	}
	return all
}

// lockSummary stands in a diff for a lock file's lines.
func (c Change) lockSummary() string {
	var counts []string
	for _, status := range []packages.Status{packages.Added, packages.Removed, packages.Moved, packages.Replaced} {
		others := func(p packages.Change) bool { return p.Status != status }
		if n := len(slices.DeleteFunc(slices.Clone(c.packages), others)); n > 0 {
			counts = append(counts, fmt.Sprintf("%s %s", text.Count(n, "package"), status))
		}
	}
	header, _, _ := strings.Cut(c.diff, "\n")
	return fmt.Sprintf("%s\nLock file, +%d -%d: %s. Name it among the paths to see its lines.\n",
		header, c.Added, c.Removed, strings.Join(counts, ", "))
}

func (p PackageChange) line() string {
	return "   " + p.String() + " (" + patch.Quote(string(p.File)) + ")"
}
