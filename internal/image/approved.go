package image

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/moby/sys/atomicwriter"

	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/project/packages"
	"github.com/paddock/paddock/internal/project/trust"
	"github.com/paddock/paddock/internal/text/jsonx"
	"github.com/paddock/paddock/internal/wire"
	"github.com/paddock/paddock/policy"
)

// An approvedImage is the last one that was built for a policy from files to which the user had agreed.
// It stays in use after a delegate's change to those files has been applied, and the sandbox installs the difference.
type approvedImage struct {
	Name      string `json:"name"`
	ToolOwner string `json:"tool_owner"`
	// Inputs has each by its path from the policy's directory.
	Inputs     map[string]inputHashes `json:"inputs"`
	Registries []wire.Registry        `json:"registries"`
}

// inputHashes stand for a file's content, and for the part of that which says what to install.
type inputHashes struct {
	Content string `json:"content"`
	Needs   string `json:"needs"`
	// Alterations is that of its patches and install scripts, or "" if it has none.
	Alterations string `json:"alterations"`
}

// A Lag is how the inputs of today differ from those that an image was built from.
type Lag struct {
	// Files lists those that differ, by their paths from the policy's directory, and Needs those of them that install otherwise.
	Files, Needs []string
	// Altered is set if the image's packages have had a patch or a script that is no longer the same.
	Altered bool
	// Stamp differs whenever their content does.
	Stamp string
}

func describeInputs(p policy.Policy, inputs inputFiles) approvedImage {
	described := approvedImage{Inputs: map[string]inputHashes{}}
	files, _ := buildContext(inputs.files, p.Image.Dir, "")
	for _, f := range files {
		content := string(f.content)
		hashes := inputHashes{Content: Hash(content), Needs: Hash(packages.Needs(f.name, content))}
		if alterations := packages.Alterations(f.name, content); alterations != "" {
			hashes.Alterations = Hash(alterations)
		}
		described.Inputs[f.name] = hashes
		described.Registries = append(described.Registries, packages.RegistriesIn(f.name, content)...)
		described.Registries = slices.Compact(described.Registries) // a lock file names its registry for each package
	}
	return described
}

// approvedFile returns where the record is kept. A repository's worktrees share it.
func (r resolver) approvedFile(p policy.Policy) (string, error) {
	dir, err := r.env.StateDir("approved-images")
	project, _ := filepath.EvalSymlinks(p.Image.Dir)
	recipe := p.Image
	recipe.Dir = ""
	recipe.Context = ""
	recipe.Caches = nil
	name := Hash(trust.InMainWorktree(project), string(jsonx.Raw(recipe)), string(jsonx.Raw(buildVariables(p))), r.platform.name)
	return filepath.Join(dir, name+".json"), err
}

// readApproved returns an empty record for one that is missing or cannot be read.
func readApproved(file string) approvedImage {
	content, _ := os.ReadFile(file)
	approved, _ := jsonx.Lenient[approvedImage](content)
	return approved
}

// remember notes an image as the approved one, unless a delegate has changed its inputs. It returns the registries on record.
func (r resolver) remember(p policy.Policy, inputs inputFiles, made madeImage) ([]wire.Registry, error) {
	if len(inputs.files) == 0 {
		return nil, nil
	}
	file, err := r.approvedFile(p)
	if err != nil {
		return nil, err
	}
	approved := readApproved(file)
	isBuiltFromInputs := p.Image.Dockerfile != "" || len(p.Image.Setup) > 0
	if len(inputs.changed) > 0 || isBuiltFromInputs && approved.Name == made.image.Name {
		return approved.Registries, nil
	}
	approved = describeInputs(p, inputs)
	approved.Name = made.image.Name
	approved.ToolOwner = made.toolOwner
	// Without the record, an applied change of the inputs needs the user's trust. That is no reason to fail now.
	_ = atomicwriter.WriteFile(file, jsonx.Raw(approved), 0o600)
	return approved.Registries, nil
}

// lastApproved returns the approved image, or the refusal if there is none.
func (r resolver) lastApproved(
	ctx context.Context, p policy.Policy, inputs inputFiles, refusal error,
) (made madeImage, resolved Resolved, _ error) {
	file, err := r.approvedFile(p)
	if err != nil {
		return made, resolved, err
	}
	approved := readApproved(file)
	if approved.Name == "" {
		return made, resolved, refusal
	}
	made.image, err = r.engine.Image(ctx, approved.Name)
	if errors.Is(err, engine.ErrNoImage) {
		return made, resolved, refusal
	}
	made.toolOwner = approved.ToolOwner
	resolved.Registries = approved.Registries
	resolved.Lag = lagBetween(approved.Inputs, describeInputs(p, inputs).Inputs)
	return made, resolved, err
}

func lagBetween(built, now map[string]inputHashes) (lag Lag) {
	names := slices.Concat(slices.Collect(maps.Keys(built)), slices.Collect(maps.Keys(now)))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if built[name].Content != now[name].Content {
			lag.Files = append(lag.Files, name)
			lag.Stamp = Hash(lag.Stamp, name, now[name].Content)
		}
		if built[name].Needs != now[name].Needs {
			lag.Needs = append(lag.Needs, name)
		}
		if was := built[name].Alterations; was != "" && was != now[name].Alterations {
			lag.Altered = true
		}
	}
	return lag
}
