package secrets

import (
	"slices"
	"strings"
)

const (
	privateKeyLabel = "private key"
	// A key's lines have at least keyLineBytes, but for the last. Between two lies at most maxKeyGap, which
	// allows for the file name that grep puts in front of each, and for the headers of an encrypted key.
	keyLineBytes = 40
	maxKeyGap    = 300
	maxKeyBytes  = 32 << 10
)

// checkPrivateKey finds the lines of a key in PEM, from its first or its last line, since a text may have only one of them.
// Each line is a finding, so that line numbers stay true.
func (s *search) checkPrivateKey(at int) (next int) {
	const dashes = "-----"
	lineStart := max(at-40, 0)
	opening := strings.LastIndex(s.text[lineStart:at], dashes)
	closing := strings.Index(s.text[at:min(at+30, len(s.text))], dashes)
	if opening < 0 || closing < 0 {
		return at
	}
	opening += lineStart
	closing += at + len(dashes)
	// In a diff, a line starts with a plus sign that is no part of the key.
	inDiff := opening > 0 && s.text[opening-1] == '+'
	switch verb := s.text[opening+len(dashes):]; {
	case strings.HasPrefix(verb, "BEGIN"):
		body, _, hasEnd := strings.Cut(s.text[closing:min(closing+maxKeyBytes, len(s.text))], dashes+"END")
		s.addKeyLines(base64Runs(s.text, closing, closing+len(body), inDiff), closing)
		if hasEnd {
			return closing + len(body) + len("-----END ENCRYPTED PRIVATE KEY")
		}
	case strings.HasPrefix(verb, "END"):
		runs := base64Runs(s.text, max(opening-maxKeyBytes, 0), opening, inDiff)
		s.addKeyLines(runs, firstKeyLine(runs, opening))
	}
	return closing
}

// base64Runs returns the runs of base64 in a part of a text that may be lines of a key.
func base64Runs(text string, from, to int, inDiff bool) (runs []finding) {
	for at := from; at < to; at++ {
		end := min(span(text, at, base64Char), to)
		if end == at {
			continue
		}
		start := spanBack(text, end, base64Char)
		if inDiff && text[start] == '+' {
			start++
		}
		run := text[start:end]
		isFileName := end < len(text) && strings.IndexByte(":._", text[end]) >= 0
		isLastLine := len(run) >= 4 && len(run)%4 == 0 && len(runs) > 0 && (strings.HasSuffix(run, "=") || endsLine(text[end:]))
		if !isFileName && (len(run) >= keyLineBytes || isLastLine) {
			runs = append(runs, finding{start: start, end: end, label: privateKeyLabel, certain: true})
		}
		at = end
	}
	return runs
}

func endsLine(rest string) bool {
	return rest == "" || rest[0] == '\n' || rest[0] == '\r' || rest[0] == '\\' || strings.HasPrefix(rest, " -----")
}

// firstKeyLine goes back from a key's last line for as long as its lines follow each other, and returns where they start.
func firstKeyLine(runs []finding, end int) int {
	for i, run := range slices.Backward(runs) {
		isShort := run.end-run.start < keyLineBytes
		if end-run.end > maxKeyGap || isShort && i < len(runs)-1 {
			break
		}
		end = run.start
	}
	return end
}

// addKeyLines adds the runs that follow each other from a place on, up to the first short one.
func (s *search) addKeyLines(runs []finding, from int) {
	var lines []finding
	for _, run := range runs {
		if run.start < from {
			continue
		}
		if run.start-from > maxKeyGap {
			break
		}
		lines = append(lines, run)
		from = run.end
		if run.end-run.start < keyLineBytes {
			break
		}
	}
	// Code that only names the first and the last line has no random text between them.
	isKeyLine := func(line finding) bool {
		return line.end-line.start >= keyLineBytes && isRandom(s.text[line.start:line.end])
	}
	if slices.ContainsFunc(lines, isKeyLine) {
		s.findings = append(s.findings, lines...)
	}
}
