package mine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/eval/repotask"
	"github.com/paddock/paddock/internal/session/ending"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/verdict/checks"
)

const (
	noStatement  = "(The commit has no message.)"
	maxStatement = 16 << 10
	// fewestWords is the least that can say what to do.
	fewestWords = 6
	maxSlug     = 40
	// maxNames bounds the names that are looked for, and maxNoted those that a note gives.
	maxNames = 200
	maxNoted = 8
	// maxShown bounds what a model is shown of the tests.
	maxShown     = 24 << 10
	writeTimeout = 5 * time.Minute
)

var (
	// boilerplate matches the lines that git and its hosts add to a message.
	boilerplate = text.Pattern(`(?im)^(Merge (pull request|branch|remote-tracking branch|tag) .*|See merge request .*|` +
		`([\w-]+-by|Change-Id|Cc): .*|\(cherry picked from .*|-{5,})$`)
	blankLines = text.Pattern(`\n{3,}`)
	word       = text.Pattern(`\pL[\pL\d_']+`)
	slugWord   = text.Pattern(`[a-z0-9]+`)
	identifier = text.Pattern(`[A-Za-z_]\w{2,}`)
	comment    = text.Pattern(`(?m)(^|\s)(//|# |\* |/\*).*`)
)

// statement returns the commit's message, and for a merge those of its branch too.
func (c *candidate) statement() string {
	var parts []string
	for _, part := range append([]commit{c.commit}, c.branch...) {
		message := strings.TrimSpace(boilerplate().ReplaceAllString(part.message, ""))
		// A merge often repeats the subject of its only commit.
		parts = slices.DeleteFunc(parts, func(earlier string) bool { return strings.HasPrefix(message, earlier) })
		if message != "" {
			parts = append(parts, message)
		}
	}
	return text.Clip(blankLines().ReplaceAllString(strings.Join(parts, "\n\n"), "\n\n"), maxStatement)
}

// nameOf returns the first words of a statement, and the start of its commit's id.
func nameOf(statement, id string) string {
	subject, _, _ := strings.Cut(strings.ToLower(statement), "\n")
	slug := ""
	for _, part := range slugWord().FindAllString(subject, -1) {
		if len(slug)+len(part) > maxSlug {
			break
		}
		slug += part + "-"
	}
	return fmt.Sprintf("%s%.8s", slug, id)
}

// notesOn marks a statement that no model could be expected to work from.
func notesOn(statement string, needed []string) (notes []string) {
	if statement == noStatement || len(word().FindAllString(statement, fewestWords)) < fewestWords {
		notes = append(notes, "the statement is too thin")
	}
	given := identifiersOf(statement)
	missing := slices.DeleteFunc(slices.Clone(needed), func(name string) bool { return given[name] })
	if len(missing) > 0 {
		missing = missing[:min(len(missing), maxNoted)]
		notes = append(notes, "the tests need a name that the statement does not give: "+strings.Join(missing, ", "))
	}
	return notes
}

func identifiersOf(content string) map[string]bool {
	found := map[string]bool{}
	for _, name := range identifier().FindAllString(content, -1) {
		found[name] = true
	}
	return found
}

// added returns the lines that a candidate adds to some files.
func (m *Miner) added(ctx context.Context, c *candidate, files []string) (string, error) {
	if len(files) == 0 {
		return "", nil
	}
	diff, err := m.repository.Git(ctx, slices.Concat(
		[]string{"diff-tree", "--patch", "--unified=0", c.parents[0], c.id, "--"}, repotask.Literal(files))...)
	var lines strings.Builder
	for line := range strings.Lines(diff) {
		if strings.HasPrefix(line, "+") && !strings.HasPrefix(line, "+++ ") {
			lines.WriteString(line[1:])
		}
	}
	return lines.String(), err
}

// newTestsAndCode returns what a candidate adds to each. Of a Rust file with both, it returns all.
func (m *Miner) newTestsAndCode(ctx context.Context, c *candidate) (tests, code string, _ error) {
	onlyCode := slices.DeleteFunc(slices.Clone(c.code), func(file string) bool { return slices.Contains(c.inline, file) })
	tests, errTests := m.added(ctx, c, c.tests)
	code, errCode := m.added(ctx, c, onlyCode)
	for _, file := range c.inline {
		_, after, err := m.versions(ctx, c, file)
		if err != nil {
			return "", "", err
		}
		itsCode, itsTests := checks.SplitTests(after)
		code += itsCode
		tests += itsTests
	}
	// A test names a new module by its file.
	for _, file := range c.code {
		code += strings.TrimSuffix(path.Base(file), path.Ext(file)) + "\n"
	}
	return tests, code, cmp.Or(errTests, errCode)
}

// neededNames returns those that the new tests share with the new code, and that the parent has nowhere.
func (m *Miner) neededNames(ctx context.Context, c *candidate, tests, code string) ([]string, error) {
	inCode := identifiersOf(comment().ReplaceAllString(code, ""))
	shared := slices.Sorted(maps.Keys(identifiersOf(comment().ReplaceAllString(tests, ""))))
	shared = slices.DeleteFunc(shared, func(name string) bool { return !inCode[name] || slices.Contains(keywords, name) })
	shared = shared[:min(len(shared), maxNames)]
	if len(shared) == 0 {
		return nil, nil
	}
	files, err := m.repository.Files(ctx, c.parents[0])
	if err != nil {
		return nil, err
	}
	args := []string{"grep", "--no-color", "-I", "-h", "--only-matching", "--word-regexp", "--fixed-strings"}
	for _, name := range shared {
		args = append(args, "-e", name)
	}
	matches, _ := m.repository.Git(ctx, append(args, c.parents[0], "--")...) // it fails if there is none
	known := identifiersOf(matches + strings.Join(files, "\n"))
	return slices.DeleteFunc(shared, func(name string) bool { return known[name] }), ctx.Err()
}

// keywords holds the words of common languages that a small project may not have used yet.
var keywords = strings.Fields(`and async await bool break case catch class const continue def dict else enum err error except
	export false False finally float for from func function import int len let list map match mut new nil None not null
	Option pub raise range require Result return self Some str string String struct super switch this throw true True try
	type use ValueError var Vec while with yield`)

const writingPrompt = `Write the statement of a programming task, as an issue that a developer would be given.
Say what the code should do that it does not do yet. Do not say how to change the code.
The developer will not see the tests below, so give every name that they need, but do not quote or mention them.
Answer with the statement alone.

The message of the commit that solved it:
%s

Names that are new, and that the statement must give: %s

What was added to the tests:
%s`

// rewrite has the model write a statement. It is never shown the solution, so it cannot give that away.
func (m *Miner) rewrite(ctx context.Context, entry *repotask.Entry, tests string, needed []string) {
	request := m.writer
	names := cmp.Or(strings.Join(needed, ", "), "none")
	shown := text.Ends(text.Clean(m.repository.Mask(tests)), maxShown)
	request.Prompt = fmt.Sprintf(writingPrompt, m.repository.Mask(entry.Prompt), names, shown)
	outcome, err := m.manager.Run(ctx, request)
	statement := strings.TrimSpace(text.Clean(outcome.Answer))
	if err != nil || outcome.Ending != ending.Success || statement == "" {
		why := cmp.Or(err, outcome.Cause, errors.New("it said nothing"))
		m.Progress(fmt.Sprintf("Notice: %s keeps its commit's message, since the model wrote none: %v", entry.Name, why))
		return
	}
	entry.Prompt = text.Clip(statement, maxStatement)
	entry.WrittenBy = m.writerName
}
