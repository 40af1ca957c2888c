package land

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/project/repo"
	"github.com/paddock/paddock/internal/project/secrets"
	"github.com/paddock/paddock/internal/session/history"
	"github.com/paddock/paddock/internal/spec"
	"github.com/paddock/paddock/internal/verdict"
)

// A Request names the changes of one or more sessions, in the order in which they are to land.
type Request struct {
	Sessions []Selection
	// Branch, if set, gets a commit for each, and the project's files stay as they are. Message replaces the default one.
	Branch, Message string
	// NoVerify has them land without a check.
	NoVerify bool
	// Repaired is set if their delegates have just changed them, and nobody has reviewed that.
	Repaired bool
	// Progress, if set, is told what the request waits for. It may be called from any goroutine.
	Progress func(line string)
}

// MaxSet bounds the sessions of one request.
const MaxSet = 100

// TakesPart reports whether it is for anything but all that its sessions keep. Such a request cannot have a repair.
func (r Request) TakesPart() bool {
	return slices.ContainsFunc(r.Sessions, func(chosen Selection) bool {
		return len(chosen.Paths) > 0 || chosen.Picks != nil || chosen.Try.Number != 0
	})
}

func (r Request) check() error {
	namesRevision := func(chosen Selection) bool { return chosen.Revision != "" }
	isNamed := map[string]bool{}
	for _, chosen := range r.Sessions {
		if isNamed[chosen.SessionID] {
			return fmt.Errorf("session %s is named twice", chosen.SessionID)
		}
		isNamed[chosen.SessionID] = true
	}
	switch {
	case len(r.Sessions) == 0 || len(r.Sessions) > MaxSet:
		return fmt.Errorf("name 1 to %d sessions", MaxSet)
	case len(r.Sessions) > 1 && (r.TakesPart() || slices.ContainsFunc(r.Sessions, namesRevision)):
		return errors.New("paths, hunks, a try and a revision are for one session; name only one, or leave them out")
	case r.Message != "" && r.Branch == "":
		return errors.New("a message is for a commit; name a branch too")
	case len(r.Message) > spec.MaxPrompt:
		return errors.New("the message is over the limit of 2 MiB; shorten it")
	}
	return nil
}

// A queue is one request, while it has its project's turn and its sessions.
type queue struct {
	Sessions
	request Request
	members []*member
	// home is the repository or the directory that all the sessions work in.
	home     string
	releases []func()
	// maskers has one for each working directory that has needed it.
	maskers map[string]*secrets.Masker

	// These are read anew in each round. Branch is nil if the changes land in the project's files.
	branch *branch
	// checked has the result for each set that the tests have run on, by its key.
	checked map[string]verdict.Recheck
	// firstBroken has the first of those in which a suite has found a broken test, by the suite's directory and command.
	firstBroken map[string]verdict.Recheck
}

// A member is one session of a request.
type member struct {
	changes.Chosen
	id     string
	layers changes.Layers
	// view has no rows if the database was lost.
	view  history.View
	offer changes.Offer
	// files is the offer's, as they stand to the files or the commit that they land on.
	files []changes.Offered
	// isBeyondRepair is set if a conflict is none that a delegate could resolve.
	isBeyondRepair bool
	// mayNotSeeOutput is set if a check also runs on files that its delegate cannot read.
	mayNotSeeOutput bool
}

// name is the id for a message.
func (m *member) name() string { return history.ShortID(m.id) }

// enqueue waits for the project's turn, and takes the sessions. The caller must call close.
func (s Sessions) enqueue(ctx context.Context, request Request) (*queue, error) {
	if err := request.check(); err != nil {
		return nil, err
	}
	if request.Progress == nil {
		request.Progress = func(string) {}
	}
	q := &queue{Sessions: s, request: request, maskers: map[string]*secrets.Masker{}}
	if err := q.begin(ctx); err != nil {
		q.close()
		return nil, err
	}
	return q, nil
}

func (q *queue) begin(ctx context.Context) error {
	for _, chosen := range q.request.Sessions {
		m, err := q.find(ctx, chosen)
		if err != nil {
			return q.about(chosen.SessionID, err)
		}
		home := homeOf(m.view.Dir)
		if q.home != "" && home != q.home {
			return fmt.Errorf("session %s works in %s, and %s in %s; apply each project's sessions on their own",
				q.members[0].name(), q.home, m.name(), home)
		}
		q.home = home
		q.members = append(q.members, m)
	}
	if err := q.awaitTurn(ctx); err != nil {
		return err
	}
	// What a killed apply has left must not be taken for the project.
	q.Host.LogCleanUp("take back an interrupted apply", changes.Recover(q.Host.Env))
	for i, m := range q.members {
		if err := q.take(ctx, m, q.request.Sessions[i].Try); err != nil {
			return q.about(m.id, err)
		}
	}
	return nil
}

// about says which session of a set an error concerns.
func (q *queue) about(id string, err error) error {
	if len(q.request.Sessions) == 1 {
		return err
	}
	return fmt.Errorf("session %s: %w", history.ShortID(id), err)
}

// homeOf returns the repository in which a directory lies, or else the directory.
func homeOf(dir string) string {
	if repository, found := repo.Find(dir); found {
		return repository.Root
	}
	return dir
}

func (q *queue) find(ctx context.Context, chosen Selection) (m *member, err error) {
	m = &member{id: chosen.SessionID}
	m.Choice = chosen.Choice
	m.layers, err = q.layers(ctx, m.id)
	if err != nil {
		return nil, err
	}
	m.Layer, err = m.layers.Try(chosen.Try)
	if err != nil {
		return nil, err
	}
	return m, m.Layer.View(func(state *changes.State) error {
		m.view.Dir = string(state.Project)
		return nil
	})
}

// awaitTurn keeps other applies out of the project from the check to the write, so that none lands in between.
func (q *queue) awaitTurn(ctx context.Context) error {
	dir, err := q.Host.Env.StateDir("queues")
	if err != nil {
		return err
	}
	lock := flock.New(filepath.Join(dir, fmt.Sprintf("%.16x", sha256.Sum256([]byte(q.home)))))
	isOurs, err := lock.TryLock()
	if err == nil && !isOurs {
		q.request.Progress("Waiting for another apply in this project")
		_, err = lock.TryLockContext(ctx, 20*time.Millisecond)
	}
	q.releases = append(q.releases, func() { _ = lock.Close() })
	return cmp.Or(context.Cause(ctx), err)
}

// take keeps delegations out of a session, and reads it as it is then.
func (q *queue) take(ctx context.Context, m *member, try changes.TryID) error {
	_, release, err := q.claim(ctx, m.id)
	if err != nil {
		return err
	}
	q.releases = append(q.releases, release)
	if view, err := q.History.View(ctx, m.id); err == nil {
		m.view = view
	}
	m.Layer, err = m.layers.Try(try)
	if err != nil {
		return err
	}
	return q.settle(ctx, m.Layer)
}

func (q *queue) close() {
	for _, release := range slices.Backward(q.releases) {
		release()
	}
}

// read finds what each session would write, and what that would land on. It returns a digest of all that a check depends on.
func (q *queue) read(forApply bool) (digest string, err error) {
	sum := sha256.New()
	if repository, found := repo.At(q.home); found && repository.GitDir != "" {
		fmt.Fprintln(sum, repository.Head())
	}
	if q.request.Branch != "" {
		q.branch, err = q.openBranch(q.home, q.request.Branch)
		if err != nil {
			return "", err
		}
		fmt.Fprintln(sum, q.branch.tip)
	}
	fmt.Fprintln(sum, changes.LastApplyIn(q.Host.Env, q.home))
	for _, m := range q.members {
		m.offer, err = m.Offer(forApply)
		m.files = m.offer.Files
		if err == nil && q.branch != nil {
			err = q.branch.fit(m)
		}
		if err == nil && q.branch != nil {
			err = q.refuseSecrets(m)
		}
		if err != nil {
			return "", q.about(m.id, err)
		}
		for _, f := range m.files {
			fmt.Fprintf(sum, "%q %q %o %d\n", f.Ours.Path, f.Conflict, f.Current.Mode, len(f.Current.Content))
			_, _ = io.WriteString(sum, f.Current.Content) // a hash takes everything
		}
	}
	return string(sum.Sum(nil)), nil
}

// waiting returns the members that have any changes.
func (q *queue) waiting() []*member {
	return slices.DeleteFunc(slices.Clone(q.members), func(m *member) bool { return len(m.files) == 0 })
}
