//go:build linux

package filetools

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/paddock/paddock/internal/text"
)

const (
	comparedLines = 30
	unknownChar   = "\uFFFD"
)

// seen returns content as read_file showed it to the model.
func seen(content string) string {
	return strings.ToValidUTF8(strings.ReplaceAll(content, "\r\n", "\n"), unknownChar)
}

// advance returns how many bytes of content make up the first n bytes of seen(content).
func advance(content string, n int) (offset int) {
	for n > 0 {
		size, shown := firstSeen(content[offset:])
		offset += size
		n -= shown
	}
	return offset
}

// firstSeen returns the size of what the model sees as the first character: in s, and in seen(s).
func firstSeen(s string) (size, shown int) {
	if strings.HasPrefix(s, "\r\n") {
		return 2, 1
	}
	for size < len(s) && invalid(s[size:]) {
		size++
	}
	if size > 0 {
		return size, len(unknownChar)
	}
	_, size = utf8.DecodeRuneInString(s)
	return size, size
}

func invalid(s string) bool {
	r, size := utf8.DecodeRuneInString(s)
	return r == utf8.RuneError && size == 1
}

func usesCRLF(content string) bool {
	return 2*strings.Count(content, "\r\n") > strings.Count(content, "\n")
}

// replaceText matches what the model saw, and keeps the line endings and the bytes that it could not see.
func replaceText(content, old, replacement string, all bool) (string, int, error) {
	view := seen(content)
	old = seen(old)
	replacement = seen(replacement)
	count := strings.Count(view, old)
	switch {
	case old == "":
		return "", 0, errors.New("old_text is empty; to write a whole file, use write_file")
	case old == replacement:
		return "", 0, errors.New("old_text and new_text are the same")
	case count == 0:
		return "", 0, fmt.Errorf("old_text is not in it%s", nearest(view, old))
	case !all && strings.Index(view, old) != strings.LastIndex(view, old):
		times := max(count, 2) // Count passes over matches that overlap
		return "", 0, fmt.Errorf(
			"old_text is in it %d times; add lines around it to make it unique, or set replace_all", times)
	case len(content)+count*(len(replacement)-len(old)) > 2*maxEditBytes:
		return "", 0, errors.New("the result would be over 32 MiB")
	}
	var out strings.Builder
	crlf := usesCRLF(content)
	for range count {
		at := strings.Index(view, old)
		start := advance(content, at)
		end := start + advance(content[start:], len(old))
		out.WriteString(content[:start])
		out.WriteString(restore(content[start:end], old, replacement, crlf))
		content = content[end:]
		view = view[at+len(old):]
	}
	return out.String() + content, count, nil
}

// restore gives the replacement the original bytes wherever it repeats the matched text.
func restore(original, old, replacement string, crlf bool) string {
	prefix, suffix := commonEnds(old, replacement)
	start := advance(original, prefix)
	end := start + advance(original[start:], len(old)-prefix-suffix)
	middle := replacement[prefix : len(replacement)-suffix]
	if strings.Contains(original, "\n") {
		crlf = usesCRLF(original)
	}
	if crlf {
		middle = strings.ReplaceAll(middle, "\n", "\r\n")
	}
	// Each unknown character that the model kept stands for the next run of such bytes.
	var out strings.Builder
	rest := original[start:end]
	for {
		at := strings.Index(seen(rest), unknownChar)
		before, after, found := strings.Cut(middle, unknownChar)
		if at < 0 || !found {
			return original[:start] + out.String() + middle + original[end:]
		}
		rest = rest[advance(rest, at):]
		size := advance(rest, len(unknownChar))
		out.WriteString(before + rest[:size])
		middle = after
		rest = rest[size:]
	}
}

// commonEnds returns how many bytes, in whole characters, a and b share at the start and then at the end.
func commonEnds(a, b string) (prefix, suffix int) {
	for prefix < min(len(a), len(b)) && a[prefix] == b[prefix] {
		prefix++
	}
	prefix = len(text.Head(a, prefix))
	for suffix < min(len(a), len(b))-prefix && a[len(a)-1-suffix] == b[len(b)-1-suffix] {
		suffix++
	}
	return prefix, len(text.Tail(a, suffix))
}

// nearest shows the lines that are most like old.
func nearest(view, old string) string {
	lines := strings.Split(view, "\n")
	wanted := strings.Split(strings.Trim(old, "\n"), "\n")
	wanted = wanted[:min(len(wanted), comparedLines)]
	var best, bestScore int
	for start := range lines {
		score := 0
		for i, line := range lines[start:min(start+len(wanted), len(lines))] {
			score += likeness(strings.TrimSpace(line), strings.TrimSpace(wanted[i]))
		}
		if score > bestScore {
			best = start
			bestScore = score
		}
	}
	if bestScore == 0 {
		return nearestWord(view, old) + "; read the file again"
	}
	shown := slices.Clone(lines[best:min(best+len(wanted), len(lines))])
	difference := nameDifference(strings.Join(shown, "\n"), old, best+1)
	if difference != "" {
		difference = ": " + difference
	}
	for i, line := range shown {
		shown[i] = text.Clip(line, len(text.HeadWords(line, maxMatchBytes)))
	}
	return fmt.Sprintf("%s. The nearest text, from line %d, is:\n%s", difference, best+1, strings.Join(shown, "\n"))
}

var words = text.Pattern(`\w{3,40}`)

// nearestWord is for an old_text that is one word, misspelled.
func nearestWord(view, old string) string {
	const mostWords = 5000
	if words().FindString(old) != old {
		return ""
	}
	candidates := slices.DeleteFunc(words().FindAllString(view, mostWords), func(word string) bool { return word[0] != old[0] })
	if word := text.Nearest(old, candidates); word != "" {
		return fmt.Sprintf(", and the nearest word is %q", word)
	}
	return ""
}

func likeness(line, wanted string) int {
	prefix, suffix := commonEnds(line, wanted)
	score := prefix + suffix
	for word := range strings.FieldsSeq(text.Head(wanted, maxMatchBytes)) {
		if strings.Contains(line, word) {
			score += len(word)
		}
	}
	return score
}
