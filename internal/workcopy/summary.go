package workcopy

import (
	"strings"

	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/store"
	"github.com/paddock/paddock/internal/text"
)

const (
	summaryLines = 12
	// writtenLines is more, since what was written to the project gets no review.
	writtenLines = 40
	// maxDiff bounds the patch that a result holds, so that its answer and its verdict fit beside it.
	maxDiff = 3000
)

func (c *storedCopy) Changes() (Changes, error) {
	if c.writer() != "" {
		review, err := c.layer.WrittenBy(c.writer())
		totals := text.Count(len(review.Files), "file") + " changed"
		if review.Ignored > 0 {
			totals += ", and " + text.Count(review.Ignored, "ignored file")
		}
		lines := append([]string{totals}, review.List(writtenLines)...)
		summary := &store.Changes{Files: len(review.Files), Withheld: len(review.Withheld), Direct: true, Ignored: review.Ignored}
		summary.Summary = strings.Join(lines, "\n")
		return Changes{Files: review.Files, Summary: summary, Incomplete: c.layer.Unsettled()}, err
	}
	review, err := c.layer.Review(nil)
	if err != nil {
		return Changes{}, err
	}
	summary := &store.Changes{
		Revision: review.Revision,
		Files:    len(review.Files),
		Withheld: len(review.Withheld),
		Summary:  review.Summary(summaryLines),
	}
	for _, file := range review.Files {
		if file.Flag != "" && len(summary.Flags) < summaryLines {
			flag := store.Flag{Path: text.Clip(patch.Quote(string(file.Path)), 200), Flag: text.Clip(file.Flag, 200)}
			summary.Flags = append(summary.Flags, flag)
		}
	}
	described := Changes{Files: review.Files, Summary: summary, Incomplete: c.layer.Unsettled()}
	diff := text.Escaped(review.ShortDiff())
	described.DiffBytes = len(diff)
	if len(diff) <= maxDiff {
		summary.Diff = c.sandbox.Masker().Mask(diff, "the diff")
	}
	return described, nil
}

// Lines measures the changes. Each file counts for at least one.
func (c Changes) Lines() (lines int) {
	for _, file := range c.Files {
		lines += max(file.Added+file.Removed, 1)
	}
	return lines
}
