package artefact

import (
	"fmt"
	"strings"

	"github.com/paddock/paddock/internal/text"
)

const (
	longestRemark = 160
	// fewestLost is the fewest lines that a comment is taken to stand for.
	fewestLost = 2

	partOfAFile = `(?:code|file|implementation|class|module|component|script|logic|body|content|config\w*|` +
		`(?:function|method|import|test|route|field|line|section|setting|style|handler|definition|case)s?)`
	staysTheSame = `(?:(?:is|are|remains?|stays?|kept|left) )?(?:unchanged|the same|as before|as is|omitted|not shown)`
)

var (
	// comment takes the words out of a line that is only a comment, and bracketed out of one in brackets or dots.
	comment   = text.Pattern(`^(?:\{?/\*+|<!--|//+|#+|--|;+|%+)\s*(.*?)\s*(?:\*+/\}?|-->)?$`)
	bracketed = text.Pattern(`^(?:[(\[<]|\.\.\.|…)[^,;={}"]*\pL \pL[^,;={}"]*(?:[)\]>]|\.\.\.|…)$`)
	ellipsis  = text.Pattern(`^[(\[<]?\s*(?:\.\.\.|…)|(?:\.\.\.|…)\s*[)\]>]?$`)

	// With an ellipsis, one of these words is enough.
	hintsAtOmission = text.Pattern(`\b(?:rest|remain\w*|existing|unchanged|same|omitted|previous|` +
		`other|original|truncated|full)\b|其余|其他|省略|不变|原有|残り|以下略`)
	statesOmission = text.Pattern(`^(?:keep |all )?(?:the |your )?(?:` +
		`(?:rest|remainder) of (?:\w+ ){0,3}` + partOfAFile + `(?: ` + staysTheSame + `| (?:goes )?here)?|` +
		`(?:remaining|unchanged) (?:\w+ )?` + partOfAFile + `|` +
		`(?:rest|everything else|(?:rest of|other|existing|previous|original|remaining)(?: \w+){1,4}) ` + staysTheSame + `|` +
		`(?:existing|previous|original) ` + partOfAFile + ` (?:goes )?here|` +
		`.*(?:omitted|truncated|removed|skipped) for brevity|same as before|unchanged)$|^(?:其余|其他).*(?:不变|省略)`)
)

// omission finds a new comment that says that code was left out. It is certain if lines have gone too.
func omission(e edit) *Finding {
	hasLostLines := e.lostLines() >= fewestLost
	for _, line := range e.added {
		line = strings.TrimSpace(line)
		if len(line) > longestRemark || !saysOmitted(line, hasLostLines) || e.isProse() && isInExample(e.after, line) {
			continue
		}
		what := fmt.Sprintf("%q, which seems to stand for code that was left out", line)
		if hasLostLines {
			what = fmt.Sprintf("%q in place of %s", line, text.Count(e.lostLines(), "line"))
		}
		const remedy = "nothing fills that in, so use edit_file on only the lines that change; " +
			"if those lines are to go, leave that comment out"
		return &Finding{What: what, Remedy: remedy, Certain: hasLostLines}
	}
	return nil
}

// saysOmitted takes a comment that is only an ellipsis for one, if lines have gone.
func saysOmitted(line string, hasLostLines bool) bool {
	if !strings.ContainsAny(text.Head(line, 3), "{/<#-;%([.…") {
		return false
	}
	remark := line
	if parts := comment().FindStringSubmatch(line); parts != nil {
		remark = parts[1]
	} else if !bracketed().MatchString(line) {
		return false
	}
	words := strings.ToLower(strings.Trim(remark, ".…()[]<>: "))
	if ellipsis().MatchString(remark) && (words == "" && hasLostLines || hintsAtOmission().MatchString(words)) {
		return true
	}
	return statesOmission().MatchString(words)
}

// isInExample reports whether a line of a document stands in a block of code.
func isInExample(document, line string) bool {
	before, _, _ := strings.Cut(document, line)
	return strings.Count(before, "```")%2 == 1
}
