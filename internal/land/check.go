package land

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/box"
	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/store"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/verdict"
	"github.com/paddock/paddock/internal/workcopy"
)

// A suite is a verify command, and the sandbox that it runs in.
type suite struct {
	command string
	config  box.Config
}

var errNoCommands = errors.New("the tools in force leave out run_bash, and verify would run the delegate's code")

// suiteOf returns what checks a session's changes now. Its command is "" if nothing does.
func (q *queue) suiteOf(m *member) (found suite, err error) {
	settings, err := q.Host.Config()
	if err == nil {
		found.config, err = q.describe(m.view.Session, "")
	}
	if err != nil {
		// Settings that are broken must not hold up changes of which no verdict was expected.
		if m.view.Verify == "" && m.verdict() == "" {
			return suite{}, nil
		}
		return found, err
	}
	rules := found.config.Policy
	found.command = cmp.Or(m.view.Verify, rules.Verify)
	for _, tools := range [][]string{m.view.Tools, rules.Tools} {
		if tools != nil && !slices.Contains(tools, "run_bash") {
			return found, errNoCommands
		}
	}
	// What one session was allowed must not be open to the code of others.
	if len(q.members) == 1 {
		q.allow(&found.config, m.view.Session)
	}
	found.config = box.Rehearsal(found.config)
	found.config.Progress = q.request.Progress
	if found.command != "" && found.command == rules.Verify {
		found.config.Dir, err = settings.VerifyDir(found.config.Sandbox)
	}
	return found, err
}

// verdict returns the one that the session's last delegation gave its caller, or "".
func (m *member) verdict() store.Verdict {
	if len(m.view.Rows) == 0 {
		return ""
	}
	return m.view.Last().Verdict
}

// suites returns the distinct ones of the sessions that have changes. It returns none if none of them may be checked.
func (q *queue) suites() (all []suite, _ error) {
	var errForbidden error
	for _, m := range q.waiting() {
		found, err := q.suiteOf(m)
		isSame := func(other suite) bool { return other.command == found.command && other.config.Dir == found.config.Dir }
		switch {
		case errors.Is(err, errNoCommands):
			errForbidden = q.about(m.id, err)
		case err != nil:
			return nil, q.about(m.id, err)
		case found.command != "" && !slices.ContainsFunc(all, isSame):
			all = append(all, found)
		}
	}
	if len(all) > 0 && errForbidden != nil {
		return nil, errForbidden
	}
	return all, nil
}

// proposed returns what runs a suite on a merge, and the work that it judges.
func (q *queue) proposed(s suite, all *merge) (project workcopy.Proposed, work verdict.Submission, err error) {
	project.Checker = &workcopy.Stored{Host: q.Host, Config: s.config}
	if q.checker != nil {
		project.Checker = q.checker(s.config)
	}
	toWorkTree := func(_ string, file patch.File) patch.File { return file }
	if q.branch != nil {
		toWorkTree = q.branch.toWorkTree
		project.Under, err = q.branch.checkout(s.config.Sandbox)
	}
	work = all.submission(s.config.Dir, toWorkTree)
	project.Edits = slices.Clone(work.Edits)
	// A verdict does not read large files.
	for i, edit := range work.Edits {
		if max(len(edit.Before.Content), len(edit.After.Content)) > changes.MaxEdit {
			work.Edits[i].Opaque = true
			work.Edits[i].Before.Content = ""
			work.Edits[i].After.Content = ""
		}
	}
	return project, work, err
}

// progressOf says in each line which sessions are being checked, if the request has several.
func (q *queue) progressOf(members []*member) func(string) {
	if len(q.members) == 1 {
		return q.request.Progress
	}
	return func(line string) { q.request.Progress(line + " (" + namesOf(members) + ")") }
}

func namesOf(members []*member) string {
	var names []string
	for _, m := range members {
		names = append(names, m.name())
	}
	return text.Line(strings.Join(names, " + "), 200)
}

// recheck runs the suites on some of the sessions together, until one breaks. It runs nothing twice.
func (q *queue) recheck(ctx context.Context, members []*member) (verdict.Recheck, error) {
	all := mergeAll(members)
	key := ""
	for _, m := range all.members {
		key += m.id + "\n"
	}
	if known, isKnown := q.checked[key]; isKnown {
		return known, nil
	}
	suites, err := q.suites()
	if err != nil {
		return verdict.Recheck{}, err
	}
	var found verdict.Recheck
	var summaries []string
	for _, s := range suites {
		found, err = q.recheckWith(ctx, s, all)
		if err != nil {
			return found, err
		}
		if found.Broken.Count > 0 {
			break
		}
		summaries = append(summaries, fmt.Sprintf("`%s`: %s", text.Line(s.command, 100), found.Summary))
		found.Summary = strings.Join(summaries, "; ")
	}
	q.checked[key] = found
	return found, nil
}

func (q *queue) recheckWith(ctx context.Context, s suite, all *merge) (verdict.Recheck, error) {
	if q.request.Repaired {
		return q.judgeRepair(ctx, s, all)
	}
	project, work, err := q.proposed(s, all)
	if err != nil {
		return verdict.Recheck{}, err
	}
	for _, m := range all.members {
		if m.offer.Project != s.config.Dir && !s.config.Policy.MountRepository {
			m.mayNotSeeOutput = true
		}
	}
	key := s.config.Dir + "\x00" + s.command
	found, err := verdict.FindBroken(ctx, project, s.command, q.progressOf(all.members), work, q.firstBroken[key])
	if found.Broken.Count > 0 && q.firstBroken[key].Broken.Count == 0 {
		q.firstBroken[key] = found
	}
	return found, err
}

// judge gives the whole verdict on a merge.
func (q *queue) judge(ctx context.Context, s suite, all *merge) (verdict.Result, error) {
	project, work, err := q.proposed(s, all)
	if err != nil {
		return verdict.Result{}, err
	}
	judge := verdict.Start(ctx, project, s.command, q.progressOf(all.members))
	defer judge.Close()
	return judge.Decide(ctx, work), context.Cause(ctx)
}

// judgeRepair holds work that nobody has seen to more than a green suite: it may have dropped the test that it broke.
func (q *queue) judgeRepair(ctx context.Context, s suite, all *merge) (verdict.Recheck, error) {
	result, err := q.judge(ctx, s, all)
	switch {
	case err != nil:
		return verdict.Recheck{}, err
	case result.Verdict == store.NotRun:
		return verdict.Recheck{}, errors.New(result.Reason)
	case result.Verdict == store.Suspect:
		return verdict.Recheck{}, fmt.Errorf("%w: %s", errSuspect, result.Reason)
	}
	return verdict.Recheck{Broken: result.Tests.Broken, Summary: result.Summary}, nil
}

var errSuspect = errors.New("its verdict is suspect")

// whyCheck says why the tests must run before the changes land, or returns "". It may also return a notice on the verdict.
func (q *queue) whyCheck() (reason, notice string, _ error) {
	if q.request.NoVerify {
		return "", "", nil
	}
	if len(q.members) > 1 {
		return "the changes have not been checked together", "", nil
	}
	m := q.members[0]
	s, errSuite := q.suiteOf(m)
	// If the suite cannot be found, a fresh verdict still stands. A check reports the error.
	hasSuite := errSuite == nil
	if errors.Is(errSuite, errNoCommands) || hasSuite && s.command == "" {
		return "", "", nil
	}
	standing, err := m.Layer.Standing(m.Choice)
	if err != nil || !standing.Waits || standing.Stale != "" {
		return standing.Stale, "", err
	}
	checked := standing.Check
	given := store.Verdict(checked.Verdict)
	isSound := !checked.Breaks && given != store.NotRun
	switch {
	case hasSuite && checked.Command != s.command:
		return "the verify command has changed since the check", "", nil
	// To apply work whose own result has said that it is not sound is to ask for that.
	case !isSound && (checked.Later != nil || m.verdict() == "" || q.request.Repaired):
		return "its last check was " + checked.Verdict, "", nil
	case q.request.Repaired && given == store.Suspect:
		return "its last check was " + checked.Verdict, "", nil
	case q.branch != nil && (standing.IsOlder() || !hasSuite || !q.branch.isAsChecked(s.config.Sandbox)):
		return "the branch does not have the files that were checked", "", nil
	case standing.HasLostWork(q.Host.Env):
		return "uncommitted work has been stashed or discarded since the check", "", nil
	case checked.Breaks:
		return "", "Its verdict is " + checked.Verdict + ": it breaks a test.", nil
	case isSound && standing.IsOlder():
		return "", "The verdict is older than your edits to other files. `paddock verify` checks the project as it is now.", nil
	}
	return "", "", nil
}
