package box

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/project/mask"
	"github.com/paddock/paddock/internal/project/packages"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/wire"
	"github.com/paddock/paddock/policy"
)

// outdated lists the files in which a container's project differs from what its packages were installed from.
type outdated struct {
	// files has them all, and needs those whose difference concerns what is installed.
	files, needs []string
	// altered is set if the installed packages have had a patch or a script that is no longer the same.
	altered bool
}

func (o *outdated) add(file, before, after string) {
	if before != after {
		o.files = append(o.files, file)
	}
	if packages.Needs(file, before) != packages.Needs(file, after) {
		o.needs = append(o.needs, file)
	}
	if was := packages.Alterations(file, before); was != "" && was != packages.Alterations(file, after) {
		o.altered = true
	}
}

// findOutdated is for the container that is about to start.
func (c *connection) findOutdated() (found outdated, _ error) {
	config := c.config
	// The image of an evaluation's task is made for that task.
	if config.Scratch != nil || config.Checkout != nil {
		return found, nil
	}
	if !c.workspace.CachesAreInstalled() {
		found.files = slices.Clone(c.image.Lag.Files)
		found.needs = slices.Clone(c.image.Lag.Needs)
		found.altered = c.image.Lag.Altered
	}
	root := config.policyDir()
	if layer := config.changedLayer(); layer != "" {
		below := config.Variation.Below
		edits, err := changes.At(c.host.Env, layer).EditsOf(func(file string) bool {
			file = filepath.ToSlash(filepath.Join(below, file))
			return config.decidesPackages(root, file) && !config.Variation.Without[wire.Path(file)]
		})
		if err != nil {
			return found, err
		}
		for _, edit := range edits {
			if edit.Opaque {
				edit.After.Content = "unknown"
			}
			found.add(filepath.ToSlash(filepath.Join(below, edit.Path)), edit.Before.Content, edit.After.Content)
		}
	}
	for _, file := range config.Variation.With {
		if config.decidesPackages(root, file.Path) {
			own, _ := fsinfo.ReadFile(filepath.Join(config.Dir, file.Path), changes.MaxEdit) // a missing one differs too
			found.add(file.Path, string(own), file.Content)
		}
	}
	return found, nil
}

// changedLayer returns the directory of the changes that a container starts with, or "".
func (c Config) changedLayer() string {
	if c.rehearse != "" {
		return c.rehearse
	}
	if c.Policy.Mode != policy.Staged {
		return ""
	}
	return c.Layer
}

// decidesPackages reports whether a file of the working directory has a say in what is installed. Root is the policy's directory.
// Where the policy names no inputs, the packages come with the image or with the user's tree, and the manifests at the top count.
func (c Config) decidesPackages(root, file string) bool {
	if len(c.Policy.Image.Inputs) == 0 {
		return !strings.Contains(file, "/") && (packages.IsManifest(file) || packages.IsLock(file))
	}
	fromRoot, err := filepath.Rel(root, filepath.Join(c.Dir, file))
	return err == nil && mask.NamedBy(c.Policy.Image.Inputs, filepath.ToSlash(fromRoot))
}

// obstacle says why a sandbox cannot bring its packages up to date, or returns "".
func (c Config) obstacle(found outdated) string {
	isForBuild := func(file string) bool { return !packages.IsForInstall(file) }
	if at := slices.IndexFunc(found.needs, isForBuild); at >= 0 {
		return fmt.Sprintf("the image is built from %s, which has changed, and only the user can have it built again, "+
			"with `paddock policy trust` once the change is applied", text.Line(found.needs[at], 200))
	}
	changed := "the packages in " + nameFiles(found.needs) + " have changed, and "
	switch {
	case c.Policy.Install == "":
		return changed + "the policy has no command to install them; set install and network.packages in " + policy.FileName
	case c.Policy.InstallDir != "" && !fsinfo.Contains(c.Dir, c.Policy.InstallDir):
		return changed + "the policy's install runs in " + c.Policy.InstallDir + ", which lies above the working directory"
	}
	return ""
}

func nameFiles(files []string) string {
	return text.Line(strings.Join(slices.Compact(slices.Sorted(slices.Values(files))), ", "), 200)
}
