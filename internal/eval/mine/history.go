package mine

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/eval/repotask"
	"github.com/paddock/paddock/internal/project/protect"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/verdict/checks"
)

const (
	// page is how many commits are read at a time.
	page = 200
	// maxFiles bounds a change that can be one task.
	maxFiles = 100
)

// A commit is one step of the main line: a single commit, or a merge of a branch.
type commit struct {
	id      string
	parents []string
	// author has the name and the address.
	author, message string
}

// A candidate is a commit that changes both code and tests, as against its first parent.
type candidate struct {
	commit
	// branch has the commits that it merges, the oldest first.
	branch []commit
	// tests, inline and code are files. Inline is code too, with tests inside.
	tests, inline, code []string
}

// log reads the commits that its arguments choose.
func (m *Miner) log(ctx context.Context, args ...string) (commits []commit, _ error) {
	format := []string{"log", "-z", "--no-show-signature", "--encoding=UTF-8", "--format=%H%n%P%n%an <%ae>%n%B"}
	entries, err := m.repository.Names(ctx, append(format, args...)...)
	for _, entry := range entries {
		if fields := strings.SplitN(entry, "\n", 4); len(fields) == 4 {
			message := strings.TrimSpace(text.Clean(strings.ReplaceAll(fields[3], "\r\n", "\n")))
			parents := strings.Fields(fields[1])
			commits = append(commits, commit{id: fields[0], parents: parents, author: fields[2], message: message})
		}
	}
	return commits, err
}

// commits yields those of the main line, from HEAD towards the oldest, and counts them. An error ends them.
func (m *Miner) commits(ctx context.Context) iter.Seq2[commit, error] {
	return func(yield func(commit, error) bool) {
		shallow, _ := m.repository.Git(ctx, "rev-parse", "--is-shallow-repository") // the log reports a fault
		m.summary.Shallow = strings.TrimSpace(shallow) == "true"
		args := []string{"--first-parent", "--max-count=" + strconv.Itoa(page)}
		if !m.Since.IsZero() {
			args = append(args, "--since="+m.Since.Format(time.RFC3339))
		}
		for from := []string{"HEAD"}; len(from) > 0; {
			commits, err := m.log(ctx, slices.Concat(args, []string{from[0], "--"})...)
			if err != nil {
				yield(commit{}, fmt.Errorf("read the history: %w", err))
				return
			}
			from = nil
			for _, c := range commits {
				m.summary.Commits++
				if !yield(c, nil) {
					return
				}
				from = c.parents
			}
		}
	}
}

var (
	prose = text.Pattern(`(?i)\.(md|mdx|rst|adoc)$|^(docs?|\.github)/|` +
		`(^|/)(readme|change(s|log)|news|history|authors|contributors|licen[cs]e|notice|todo)(\.txt)?$`)
	bot = text.Pattern(`(?i)\[bot\]|[\s<_-]bot[\s@>]|^bot\b|dependabot|renovate|greenkeeper|github-actions|pre-commit-ci`)
	// revert matches git's own words for one, and a merge of a branch that has them.
	revert = text.Pattern(`(?i)^(revert|reapply)\b|This reverts commit|^Merge .*[/' ]revert-`)
)

// candidateOf returns nil for a commit that is none.
func (m *Miner) candidateOf(ctx context.Context, c commit) (*candidate, error) {
	if len(c.parents) == 0 {
		return nil, nil
	}
	// Each file comes as its letter, and then its name.
	listed, err := m.repository.Names(ctx,
		"diff-tree", "-r", "-z", "--name-status", "--no-renames", "--ignore-submodules", c.parents[0], c.id)
	if err != nil {
		return nil, err
	}
	found := &candidate{commit: c}
	hasNewTests := false
	for pair := range slices.Chunk(listed, 2) {
		status := pair[0]
		file := pair[len(pair)-1]
		inScope := m.repository.Scope == "." || strings.HasPrefix(file, m.repository.Scope+"/")
		switch {
		case protect.IsTest(file):
			found.tests = append(found.tests, file)
			hasNewTests = hasNewTests || inScope && status != "D"
		case prose().MatchString(file):
		case inScope && status == "M" && path.Ext(file) == ".rs" && len(listed) <= 2*maxFiles:
			if err := m.sortRust(ctx, found, file); err != nil {
				return nil, err
			}
		default:
			found.code = append(found.code, file)
		}
	}
	if len(found.code) == 0 || !hasNewTests && len(found.inline) == 0 {
		return nil, nil
	}
	if len(c.parents) > 1 {
		merged := c.parents[0] + ".." + c.id
		found.branch, err = m.log(ctx, "--reverse", "--no-merges", "--max-count="+strconv.Itoa(page), merged, "--")
	}
	return found, err
}

// versions returns a file as a candidate found it, and as it left it.
func (m *Miner) versions(ctx context.Context, c *candidate, file string) (before, after string, _ error) {
	before, errBefore := m.repository.Git(ctx, "cat-file", "blob", c.parents[0]+":"+file)
	after, errAfter := m.repository.Git(ctx, "cat-file", "blob", c.id+":"+file)
	return before, after, cmp.Or(errBefore, errAfter)
}

// sortRust counts a file as code, as tests, or as both.
func (m *Miner) sortRust(ctx context.Context, c *candidate, file string) error {
	before, after, err := m.versions(ctx, c, file)
	oldCode, oldTests := checks.SplitTests(before)
	newCode, newTests := checks.SplitTests(after)
	if strings.TrimSpace(oldCode) != strings.TrimSpace(newCode) {
		c.code = append(c.code, file)
	}
	if oldTests != newTests && newTests != "" {
		c.inline = append(c.inline, file)
	}
	return err
}

// objection returns why a candidate is dropped without a run, or "".
func (c *candidate) objection() Reason {
	all := func(matches func(commit) bool) bool {
		return len(c.branch) > 0 && !slices.ContainsFunc(c.branch, func(part commit) bool { return !matches(part) })
	}
	byBot := func(part commit) bool { return bot().MatchString(part.author) }
	isRevert := func(part commit) bool { return revert().MatchString(part.message) }
	switch {
	case len(c.branch) == 0 && byBot(c.commit) || all(byBot):
		return ByABot
	case isRevert(c.commit) || all(isRevert):
		return Revert
	case len(c.code)+len(c.tests) > maxFiles:
		return TooLarge
	}
	return ""
}

// entry returns its task, with the commit's own words.
func (c *candidate) entry() repotask.Entry {
	statement := c.statement()
	return repotask.Entry{
		Name:         nameOf(statement, c.id),
		Prompt:       cmp.Or(statement, noStatement),
		Revision:     c.parents[0],
		Solution:     c.id,
		Hidden:       c.tests,
		HiddenInline: c.inline,
	}
}
