package secrets

import (
	"cmp"
	"net/url"
	"path"
	"strconv"
	"strings"

	"github.com/paddock/paddock/internal/text"
)

// A secrecy says how likely a file is to hold secrets. The more likely, the less a value must look like one.
type secrecy int

const (
	// generated is for a file in a directory that git does not track.
	generated secrecy = iota
	// localSettings is for settings that git does not track.
	localSettings
	// secretFile is for a file that is hidden, or has a secret's name.
	secretFile
)

// A reading collects the secret values of one file.
type reading struct {
	name, content string
	secrecy       secrecy
	values        []namedValue
}

// A namedValue is a value with its key, or with what else says what it is.
type namedValue struct {
	key, text string
	certain   bool
}

// valuesIn returns the secret values in a text file. A value can come twice, the first time with its best name.
func valuesIn(name, content string, level secrecy) []namedValue {
	r := &reading{name: name, content: content, secrecy: level}
	r.readAssignments()
	for _, f := range findPatterns(content) {
		key := f.label
		if before := keyBefore(content, f.start); before != "" {
			key = labelWord(before)
		}
		r.values = append(r.values, namedValue{key: key, text: content[f.start:f.end], certain: f.certain})
	}
	if level == secretFile {
		r.readLogins()
		r.readRandomWords("a value", withoutPEM().ReplaceAllString(content, ""))
	}
	return r.values
}

var (
	// withoutPEM matches certificates, which are public, and private keys, which findPatterns has found.
	withoutPEM = text.Pattern(`(?s)-----BEGIN [A-Z0-9 ]+-----.*?-----END `)
	netrcLogin = text.Pattern(`(?:^|\s)password\s+(\S+)`)
	pgpassLine = text.Pattern(`(?m)^(?:[^:\n#]*:){4}(.+)$`)
	// lineStart is what can stand in front of a key whose value is the rest of its line.
	lineStart = text.Pattern(`^[ \t#;-]*(?:export |set |ENV )?$`)
)

func (r *reading) add(key, value string) {
	if couldBeSecret(value) {
		r.values = append(r.values, namedValue{key: key, text: value})
	}
}

func (r *reading) readAssignments() {
	content := r.content
	// In `name: DB_PASSWORD` with `value: …` after it, the key is the last word that names a secret.
	named := ""
	namedAt := 0
	for at := 0; at < len(content); at++ {
		keyEnd := span(content, at, keyChar)
		if keyEnd == at || keyEnd-at > maxKey {
			at = keyEnd
			continue
		}
		a, found := assignmentAt(content, at, keyEnd)
		kind := kindOf(a.key)
		switch isValueKey := strings.EqualFold(a.key, "value") || a.key == "string"; {
		case isValueKey && named != "" && at-namedAt < maxKey:
			a.key = named
			named = ""
			kind = kindOf(a.key)
		case kind >= likelyKey:
			named = a.key
			namedAt = keyEnd
		}
		if found {
			r.readValue(a, kind, at)
		}
		at = keyEnd
	}
}

func (r *reading) readValue(a assignment, kind keyKind, keyStart int) {
	if kind == plainKey && r.secrecy != secretFile {
		return
	}
	key := labelWord(strings.TrimLeft(a.key, "-"))
	if !a.quoted && text.IsSource(r.name) && path.Ext(r.name) != ".sh" {
		r.readStrings(key, kind, a.start)
		return
	}
	value := r.content[a.start:a.end]
	forms := []string{value}
	if a.quoted {
		unescaped, _ := strconv.Unquote(`"` + strings.ReplaceAll(value, `\/`, "/") + `"`)
		forms = append(forms, unescaped)
	} else if line := r.restOfLine(keyStart, a.start); line != "" && kind != plainKey {
		// Some readers of such a file take a # for the start of a comment, and others do not.
		beforeHash, _, _ := strings.Cut(line, "#")
		forms = []string{line, beforeHash}
	} else if r.content[a.start-1] != '=' {
		kind = min(kind, likelyKey) // it may be a sentence, such as "To make a secret: openssl rand"
	}
	for _, form := range forms {
		if r.isSecret(a.key, kind, form) {
			r.add(key, form)
		}
	}
	if r.secrecy == secretFile {
		r.readURL(key, value)
		r.readRandomWords(key, value)
	}
}

// readStrings takes the strings in an expression, as in `TOKEN: str = getenv("TOKEN") or "…"`.
func (r *reading) readStrings(key string, kind keyKind, start int) {
	line, _, _ := strings.Cut(r.content[start:min(start+maxValue, len(r.content))], "\n")
	for at := 0; at < len(line); at++ {
		if !is(line[at], quote) {
			continue
		}
		end := endOfQuoted(line, at+1, line[at:at+1])
		value := line[at+1 : end]
		namesVariable := isVariableName(value) && strings.Contains(value, "_")
		if !namesVariable && looksSecret(kind, value) {
			r.add(key, value)
		}
		at = end
	}
}

// restOfLine returns the value of a key that starts its line, without a comment. For any other key it returns "".
func (r *reading) restOfLine(keyStart, valueStart int) string {
	before := r.content[max(keyStart-maxKey, 0):keyStart]
	if !lineStart().MatchString(before[strings.LastIndexByte(before, '\n')+1:]) {
		return ""
	}
	line, _, _ := strings.Cut(r.content[valueStart:min(valueStart+maxValue, len(r.content))], "\n")
	line, _, _ = strings.Cut(strings.ReplaceAll(line, "\t#", " #"), " #")
	if strings.ContainsAny(line[:1], "{[|>") {
		return ""
	}
	return strings.TrimSpace(line)
}

func (r *reading) isSecret(key string, kind keyKind, value string) bool {
	has := classesIn(value)
	isNumber := has&letter == 0 && len(value) < shortestPassword
	switch {
	case looksSecret(kind, value):
		return true
	case kind < likelyKey || r.secrecy == generated || isNumber:
		return false
	case r.secrecy == secretFile:
		return kind == secretKey || isMixed(value) && has&blank == 0
	}
	// A file of translations has "password": "Passwort".
	const longWord = 12
	isASCII := !strings.ContainsFunc(value, func(r rune) bool { return r > '~' })
	isOdd := isVariableName(key) || isMixed(value) || len(value) >= longWord
	return kind == secretKey && isOdd && isASCII && has&blank == 0 && !isPlaceholder(value)
}

// readURL takes the password of a URL, also as the program that uses it would decode it.
func (r *reading) readURL(key, value string) {
	at := strings.Index(value, "://")
	if at < 0 {
		return
	}
	if l, found := loginAt(value, at); found {
		password := value[l.start:l.end]
		decoded, _ := url.PathUnescape(password)
		r.add(key, password)
		r.add(key, decoded)
	}
}

// readLogins reads the formats that have no assignments.
func (r *reading) readLogins() {
	name := strings.ToLower(path.Base(r.name))
	var matches [][]string
	switch {
	case strings.Contains(name, "netrc"):
		matches = netrcLogin().FindAllStringSubmatch(r.content, -1)
	case strings.Contains(name, "pgpass"):
		matches = pgpassLine().FindAllStringSubmatch(r.content, -1)
	}
	for _, match := range matches {
		r.add("password", match[1])
	}
	// A file of one word is a password, as Docker's secrets are.
	word := strings.TrimSpace(r.content)
	isAssignment := strings.Contains(strings.TrimRight(word, "="), "=") || strings.HasSuffix(word, "=") && !isRandom(word)
	isWord := len(word) <= maxValue && !strings.ContainsAny(word, " \t\n{,") && !isAssignment
	if isWord && (isMixed(word) || kindOf(cmp.Or(strings.TrimSuffix(name, path.Ext(name)), name)) == secretKey) {
		r.add("the value", word)
	}
}

// readRandomWords takes every word that looks made by a machine, whatever its key.
func (r *reading) readRandomWords(key, content string) {
	wordChar := alphanumeric | joiner | base64Sign
	for line := range strings.Lines(content) {
		// Only base64 has a slash inside a word.
		hasPath := strings.Contains(line, "://")
		for at := 0; at < len(line); at++ {
			end := span(line, at, wordChar)
			if end-at >= shortestRandom && end-at <= maxValue {
				r.readWord(key, line[spanBack(line, end, wordChar):end], hasPath)
			}
			at = end
		}
	}
}

func (r *reading) readWord(key, word string, hasPath bool) {
	parts := strings.FieldsFunc(word, func(c rune) bool { return c == '=' || c == '/' && hasPath })
	for _, part := range parts {
		if hasRandomPart(part) {
			r.add(key, part)
		}
	}
}

var uuid = text.Pattern(`^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$`)

// hasRandomPart tells a token from a name such as "k8s-e2e-runner-v2", whose parts are all short.
func hasRandomPart(word string) bool {
	const longPart = 10
	for at := 0; at < len(word); at++ {
		end := span(word, at, alphanumeric)
		if end-at >= longPart {
			return isRandom(word) && (isRandom(word[at:end]) || isMixed(word[at:end]) || classesIn(word[at:end])&letter == letter)
		}
		at = end
	}
	return uuid().MatchString(word)
}
