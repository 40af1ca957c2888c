package changes

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/paddock/paddock/internal/host/env"
	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/text/jsonx"
	"github.com/paddock/paddock/internal/wire"
)

// setPrefix starts the name of the marker that lists the layers of a set, while they are applied one after another.
const setPrefix = "set-"

// Chosen is some of a layer's changes.
type Chosen struct {
	Layer  Layer
	Choice Choice
}

// ApplyAll writes the changes of several layers to their projects, in order: all or nothing.
// Only the whole set has been checked, so if the process dies in between, the next one takes the first ones back.
func ApplyAll(set ...Chosen) ([]Result, error) {
	results := make([]Result, len(set))
	e := set[0].Layer.env
	err := inTurn(e, func(markers string) error {
		if len(set) == 1 {
			return set[0].Layer.transactInTurn(markers, false, set[0].Layer.applying(set[0].Choice, "", &results[0]))
		}
		name := setPrefix + NewName()
		marker := filepath.Join(markers, name)
		var dirs []wire.Path
		for _, c := range set {
			dirs = append(dirs, wire.Path(c.Layer.Dir))
		}
		// The file that becomes the marker must not lie among the markers, where it could be found half written.
		if err := os.WriteFile(markers+".new", jsonx.Raw(dirs), 0o600); err != nil {
			return err
		}
		if err := os.Rename(markers+".new", marker); err != nil {
			return err
		}
		for i, c := range set {
			if err := c.Layer.transactInTurn(markers, false, c.Layer.applying(c.Choice, name, &results[i])); err != nil {
				return errors.Join(err, takeSetBack(e, marker))
			}
		}
		return os.Remove(marker)
	})
	return results, err
}

// takeSetBack undoes the applies of a set that did not come to its end, and then removes its marker.
func takeSetBack(e env.Env, marker string) error {
	content, err := os.ReadFile(marker)
	if err != nil {
		return err
	}
	dirs, _ := jsonx.Lenient[[]wire.Path](content) // after a power cut it may be empty
	var conflicts error
	for _, dir := range slices.Backward(dirs) {
		l := At(e, string(dir))
		isOfSet := false
		project := ""
		_ = l.View(func(state *State) error { // a layer that has gone has nothing to undo
			isOfSet = state.lastApply().Set == filepath.Base(marker)
			project = string(state.Project)
			return nil
		})
		if !isOfSet {
			continue
		}
		if !fsinfo.Exists(project) {
			return fmt.Errorf("%w: put %s back, and the next command takes the changes out of it", errProjectAway, project)
		}
		err := l.transactInTurn(filepath.Dir(marker), false, undoing(new([]wire.Path)))
		// The user has built on this one. To try again at each start would not help.
		if _, isConflict := errors.AsType[conflictError](err); isConflict {
			conflicts = errors.Join(conflicts, fmt.Errorf("a part of a set stays applied, since %w", err))
		} else if err != nil {
			return err
		}
	}
	return errors.Join(conflicts, os.Remove(marker))
}
