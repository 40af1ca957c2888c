package land

import (
	"fmt"

	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/project/mask"
	"github.com/paddock/paddock/internal/project/secrets"
)

// A delegate can copy a file that has a key, and a reviewer over MCP sees only the key's mark.
// A commit may be pushed, so this file keeps such keys out of a branch.

// maskerOf returns the one for a session's working directory.
func (q *queue) maskerOf(m *member) *secrets.Masker {
	dir := m.offer.Project
	if q.maskers[dir] == nil {
		q.maskers[dir] = secrets.For(secrets.Project{Env: q.Host.Env, Dir: dir, Policy: q.policyOf(dir)})
	}
	return q.maskers[dir]
}

// refuseSecrets gives a conflict to each file that would put a secret into a commit.
func (q *queue) refuseSecrets(m *member) error {
	if len(m.files) == 0 {
		return nil
	}
	hides, err := mask.Hider(q.Host.Env, m.offer.Project, q.policyOf(m.offer.Project))
	if err != nil {
		return err
	}
	for i, f := range m.files {
		if f.Conflict != "" || f.Ours.Mode == patch.Absent {
			continue
		}
		if label := q.addedSecret(m, f); label != "" {
			m.files[i].Conflict = "it would commit the value of " + label +
				"; take that out, or add the key to the policy's unmask"
			m.isBeyondRepair = true
		} else if f.Current.Mode == patch.Absent && hides(f.Ours.Path) {
			m.files[i].Conflict = "a file of that name is hidden as a secret; if it has none, apply it without a branch"
			m.isBeyondRepair = true
		}
	}
	return nil
}

// addedSecret returns the label of a secret value that a change brings into a file, or "".
func (q *queue) addedSecret(m *member, f changes.Offered) string {
	joined, _ := patch.Join(f.Base, f.Ours, f.Current) // with a conflict, nothing is written
	return q.maskerOf(m).AddedValue(joined.Content, f.Current.Content)
}

// secretNotices names each file of the project that has got a secret value from a session.
func (q *queue) secretNotices(m *member) (notices []string) {
	for _, f := range m.files {
		if label := q.addedSecret(m, f); label != "" {
			notices = append(notices, fmt.Sprintf("%s now has the value of %s. Take that out before you commit.",
				patch.Quote(f.Ours.Path), label))
		}
	}
	return notices
}
