package loop

import (
	"errors"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/delegate/report"
	"github.com/paddock/paddock/internal/model"
	"github.com/paddock/paddock/internal/text"
)

// A falseEnding is a reply with no call that is no real answer either. The model is sent back once for each kind,
// and again only after it has called a tool.
type falseEnding struct {
	applies  func(l *loop, reply model.Reply, said string) bool
	reminder string
	// needsCall is set if only a tool call can mend it.
	needsCall bool
	// most, if set, bounds the reminders in a task, for one that calls tools and still does not mend it.
	most int
	// If it comes again, the task ends with the failure. Without one, the answer stands and the caller gets the notice.
	failure, notice string
}

var falseEndings = []falseEnding{
	{
		applies: func(_ *loop, reply model.Reply, _ string) bool { return reply.Truncated },
		reminder: "Your reply was cut off at the output limit, and nothing ran. " +
			"Make a tool call, or give your final answer in far fewer words.",
		failure: "the answer was cut off at the model's output limit; " +
			"ask for less, or raise max_tokens in the backend's extra_body",
	},
	{
		applies: func(_ *loop, reply model.Reply, _ string) bool { return reply.ShowsACall },
		reminder: "Your reply shows a tool call as text, so nothing ran. If you mean it to run, make the call now, " +
			"with no other words. If it is only a part of your answer, give that whole answer again.",
		notice: "The answer shows a tool call, which did not run.",
	},
	{
		applies: (*loop).answersUnseen,
		reminder: "You have called no tool, so you have neither seen nor changed any file. " +
			"Begin with a tool call now.",
		needsCall: true,
		notice: "The delegate called no tool, even after a reminder. It has read and changed no file, " +
			"so what its answer says of files may be made up.",
	},
	{
		applies: (*loop).announcesAStep,
		reminder: "You announced a step, but called no tool, so nothing ran. Make that call now. " +
			"If you are done, give your whole final report again, without the announcement.",
		failure: "the model announced its next step and stopped, even after a reminder, so the work is unfinished; " +
			"send a follow-up, or use a stronger model",
	},
	{
		applies: (*loop).onlyDescribesAChange,
		reminder: "No file has changed yet, since words change nothing. " +
			"If the task asks for a change, make it now by calling edit_file or write_file.",
		needsCall: true,
		most:      2,
		notice:    "The answer speaks of a change, but the delegate has written no file for this request.",
	},
}

// endings is what the check of a reply needs to know of the task so far.
type endings struct {
	// reminded has the reminders that were sent since the last call, and sent counts each in the whole task.
	reminded []string
	sent     map[string]int
	// mayHaveWritten is set once a call has succeeded that can change a file.
	mayHaveWritten bool
	// mustCall is set if the next turn should be a call.
	mustCall bool
}

// checkEnding sends the model back if its reply is a false ending, and reports whether it did.
func (l *loop) checkEnding(reply model.Reply) (sentBack bool, _ error) {
	said, _ := reply.Message.Words()
	for _, e := range falseEndings {
		if !e.applies(l, reply, said) {
			continue
		}
		// A single completion has no further turn.
		hasHadEnough := slices.Contains(l.endings.reminded, e.reminder) || e.most > 0 && l.endings.sent[e.reminder] == e.most
		if len(l.tools) > 0 && !hasHadEnough {
			l.endings.sent[e.reminder]++
			l.endings.reminded = append(l.endings.reminded, e.reminder)
			l.endings.mustCall = e.needsCall
			l.correct(e.reminder)
			return true, nil
		}
		if e.failure != "" {
			return false, errors.New(e.failure)
		}
		l.observe(report.Step{Kind: report.Noticed, Text: e.notice})
		break
	}
	return false, nil
}

var (
	fileName = text.Pattern(`(?:^|[^\w.@/:-])(/?(?:[\w.-]+/)*[\w-]+\.[A-Za-z]{1,6})\b`)
	// product matches names that only look like those of files.
	product   = text.Pattern(`^(?:[A-Z]\w*|node|next|vue)\.js$`)
	otherFile = text.Pattern(`\.(?:txt|json|ya?ml|toml|ini|cfg|conf|csv|log|xml|lock|mod)$`)

	codeBlock = text.Pattern("(?s)```.*?(?:```|$)")
	// nextStep matches a sentence in which the model says what it is about to do, and offer one that leaves that to the caller.
	nextStep = text.Pattern(`(?i)^(?:(?:now|next|first|then|so|ok|okay|great|good|finally),? )*(?:to [^,]{1,80}, )?` +
		`(?:(?:I|we)(?:['’]ll| will|['’]m going to| am going to| now need to)|let me|let['’]s|let us) \w|` +
		`^(?:now|next),? (?:I|we) need to |^next step:|(?:让我|我将|我来|接下来我|现在我|我立即)`)
	offer = text.Pattern(`(?i)\b(?:let me know|if|once you|when you|happy to|glad to|not|wait for|leave|stop)\b|\?|如果|吗`)
	// wantsAText matches a task whose answer may rightly end with what is to be done.
	wantsAText = text.Pattern(`(?i)\b(?:a|an|your|the) (?:[\w-]+ ){0,2}(?:plan|draft|outline|proposal)\b|` +
		`(?:^|[.!:\n]\s+)(?:plan|draft|outline|propose) |\bhow would you\b`)
	// sentenceBreak leaves the dot in a file's name alone.
	sentenceBreak = text.Pattern(`[.!?]\s+|[。！]|\n`)

	changeVerb = `(?:fixed|updated|changed|edited|modified|created|added|removed|deleted|` +
		`renamed|replaced|moved|written|wrote|saved)`
	anyChangeVerb = text.Pattern(`(?i)\b` + changeVerb + `\b`)
	// changeRequest matches a sentence that orders a change, and noChange words that rule one out.
	changeRequest = text.Pattern(`(?i)(?:^|[.!:\n]\s+|\b(?:and|then|please) )` +
		`(?:fix|add|rename|create|move|make|update|change|remove|delete|implement|refactor|replace|correct|write [^.]*\bto) `)
	noChange = text.Pattern(`(?i)\bno (?:\w+ )?(?:changes?|edits?|fix)\b|\bnothing (?:\w+ ){0,2}(?:change|fix|do)\b|` +
		`\balready\b|\b(?:not|n['’]t) (?:change|edit|modify|touch)(?: any(?: files?| code|thing)\b| yet\b|\.|$)|` +
		`\bchanged? nothing\b|\bI (?:cannot|can['’]t|could not|did not)\b`)
	// changeClaim matches words that say that a change has been made, or that show one in place of making it.
	changeClaim = text.Pattern(`(?i)\bI(?:['’]ve| have)?(?: now| also| successfully)? ` + changeVerb + `\b|` +
		`\b(?:has|have) (?:now )?been (?:successfully )?` + changeVerb + `\b|` +
		`\bhere(?:['’]s| is| are) the (?:corrected|fixed|updated|modified|revised)\b|我已(?:经)?(?:修改|修复|更新|创建)`)
)

// answersUnseen reports whether an answer speaks of files, or of changes, in a conversation that has had no call.
func (l *loop) answersUnseen(_ model.Reply, said string) bool {
	hasLooked := slices.ContainsFunc(l.messages, func(m model.Message) bool {
		return m.Role == "tool" || m.Note.Compaction != nil || m.Note.Pictures != nil
	})
	if hasLooked || l.task.Sandbox == nil || len(l.tools) == 0 {
		return false
	}
	for _, match := range fileName().FindAllStringSubmatch(said, -1) {
		name := match[1]
		isFile := (text.IsSource(name) || otherFile().MatchString(name)) && !product().MatchString(name)
		if isFile && !l.hasGuidance(guideHeading+name) {
			return true
		}
	}
	return l.canWriteFiles() && changeClaim().MatchString(said)
}

// announcesAStep looks at the last sentence, apart from any code after it.
func (l *loop) announcesAStep(_ model.Reply, said string) bool {
	if len(l.tools) == 0 || l.schema != nil || wantsAText().MatchString(l.task.Prompt) && !l.isAskedForAChange() {
		return false
	}
	prose := strings.TrimRight(codeBlock().ReplaceAllString(said, ""), " \n.…。!")
	sentences := sentenceBreak().Split(text.Tail(prose, 600), -1)
	last := strings.Trim(sentences[len(sentences)-1], " *_#-")
	// "Let me summarize:" is followed by the summary, which may be a block of code.
	onlyShows := strings.HasSuffix(said, "```") && (l.endings.mayHaveWritten || !l.canWriteFiles())
	return nextStep().MatchString(last) && !offer().MatchString(last) && !onlyShows
}

// onlyDescribesAChange reports whether nothing has been written, and the answer claims a change or explains the one
// that was asked for. An answer that says why nothing should change stands.
func (l *loop) onlyDescribesAChange(_ model.Reply, said string) bool {
	// In a follow-up it may rightly speak of an earlier change.
	if !l.canWriteFiles() || l.endings.mayHaveWritten || len(l.task.History) > 0 || l.schema != nil {
		return false
	}
	const shortestExplanation = 60
	speaksOfIt := len(said) >= shortestExplanation || anyChangeVerb().MatchString(said)
	return changeClaim().MatchString(said) || l.isAskedForAChange() && speaksOfIt && !noChange().MatchString(said)
}

func (l *loop) isAskedForAChange() bool {
	return changeRequest().MatchString(l.task.Prompt) && !noChange().MatchString(l.task.Prompt)
}

func (l *loop) canWriteFiles() bool {
	return slices.ContainsFunc(l.tools, func(t tool) bool { return writesAFile(t.Name) })
}
