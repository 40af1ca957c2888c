package workspace

import (
	"context"
	"errors"
	"fmt"

	"github.com/paddock/paddock/internal/changes"
)

// recoverLayer records what a container wrote that ended in mid-call. Only an overlay still has that, and only
// another container can read it. It is judged by the view that the lost container had, whatever is chosen now.
func (s *Site) recoverLayer(ctx context.Context, dial Dialer) error {
	needed, err := s.restoreLostViews()
	if err != nil || !needed {
		return err
	}
	if info := s.Engine.Info(); info.Remote {
		return fmt.Errorf("the session was interrupted, and only the engine on this machine can read its last changes, "+
			"not %s at %s", info.Name, info.Address)
	}
	s.host.Log.Debug("recovering the last changes of a lost container", "dir", s.asked.Dir)
	ctx, cancel := context.WithTimeout(ctx, RecordTimeout)
	defer cancel()
	if err := s.project.scan(ctx); err != nil {
		return err
	}
	setup, err := s.setup(ctx, nil)
	if err != nil {
		return err
	}
	l, err := dial(ctx, setup)
	if err != nil {
		return err
	}
	return errors.Join(s.staging.settle(ctx, l), l.Close())
}

// restoreLostViews gives each stage the view that it last had, if the working directory's was an overlay that was lost.
func (s *Site) restoreLostViews() (lost bool, _ error) {
	for _, st := range s.staging.stages {
		err := st.layer.View(func(state *changes.State) error {
			lost = lost || state.Unsettled && state.Staging == OverlayKind
			if lost {
				st.view = &overlayView{stage: st, since: state.Since, legacy: state.Covered}
				st.class = newClassifier(st, state)
				st.recorder = st.layer.Recorder(st.lastOrigin())
				st.recorded = false
			}
			return nil
		})
		if err != nil || !lost {
			return false, err
		}
	}
	return lost, nil
}
