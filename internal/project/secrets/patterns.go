package secrets

import (
	"slices"
	"strings"
	"sync"
)

// A clue is a few letters, in any case, near which a credential may be. Only there does the slower check run.
type clue struct {
	letters string
	// check adds what it finds around the clue at a place. It returns the place before which it need not run again.
	check func(s *search, at int) (next int)
}

// A search is one pass over a text.
type search struct {
	text     string
	findings []finding
}

func (s *search) add(start, end int, label string, certain bool) {
	s.findings = append(s.findings, finding{start: start, end: end, label: label, certain: certain})
}

// A clueTable looks clues up by their first three letters.
type clueTable struct {
	clues []clue
	// slots has, for each hash, a number from 1 into lists, which hold the numbers of clues.
	slots [1 << 15]uint8
	lists [][]int
}

// hashClue goes by a text's first three bytes, and gives both cases of a letter the same hash.
func hashClue(text string) uint32 {
	_ = text[2]
	return hashWindow(uint32(text[0]) | uint32(text[1])<<8 | uint32(text[2])<<16)
}

// hashWindow disregards the highest byte.
func hashWindow(window uint32) uint32 { return (window | 0x202020) * (0x9e3779 << 8) >> 17 }

// nextClue returns where a clue may start, or the text's length. One at the very end has no credential after it.
func (t *clueTable) nextClue(text string, at int) int {
	for rest := text[at:]; len(rest) >= 4; rest = rest[1:] {
		if t.slots[hashWindow(uint32(rest[0])|uint32(rest[1])<<8|uint32(rest[2])<<16|uint32(rest[3])<<24)] != 0 {
			return len(text) - len(rest)
		}
	}
	return len(text)
}

var allClues = sync.OnceValue(func() *clueTable {
	table := &clueTable{}
	table.clues = []clue{{"://", (*search).checkURL}, {"private key", (*search).checkPrivateKey}}
	table.clues = append(table.clues, clue{"cookie: ", (*search).checkCookies})
	for _, letters := range []string{"pass", "pwd", "secret", "token", "key", "auth", "credential", "salt"} {
		table.clues = append(table.clues, clue{letters, (*search).checkAssignment})
	}
	table.clues = append(table.clues, tokenClues()...)
	for number, c := range table.clues {
		slot := &table.slots[hashClue(c.letters)]
		if *slot == 0 {
			table.lists = append(table.lists, nil)
			*slot = uint8(len(table.lists))
		}
		table.lists[*slot-1] = append(table.lists[*slot-1], number)
	}
	return table
})

// findPatterns returns what looks like a credential, whichever file it is from.
func findPatterns(text string) []finding {
	table := allClues()
	s := &search{text: text}
	var next []int // for each clue, as its check returned it
	for at := table.nextClue(text, 0); at < len(text); at = table.nextClue(text, at+1) {
		slot := table.slots[hashClue(text[at:])]
		for _, number := range table.lists[slot-1] {
			c := &table.clues[number]
			if !strings.EqualFold(text[at:min(at+len(c.letters), len(text))], c.letters) {
				continue
			}
			if next == nil {
				next = make([]int, len(table.clues))
			}
			if at >= next[number] {
				next[number] = c.check(s, at)
			}
		}
	}
	return s.findings
}

// checkAssignment finds a secret-looking value under a key such as PASSWORD.
func (s *search) checkAssignment(at int) (next int) {
	keyEnd := span(s.text, at, keyChar)
	keyStart := spanBack(s.text, at, keyChar)
	// Go prints "PASS: TestName".
	if keyEnd-keyStart > maxKey || keyEnd-keyStart == len("PASS") && strings.HasPrefix(s.text[keyStart:], "PASS:") {
		return keyEnd
	}
	a, found := assignmentAt(s.text, keyStart, keyEnd)
	if !found || a.end-a.start < shortestPassword {
		return keyEnd
	}
	if !a.isCode(s.text) && looksSecret(kindOf(a.key), s.text[a.start:a.end]) {
		s.add(a.start, a.end, labelWord(strings.TrimLeft(a.key, "-")), false)
	}
	return keyEnd
}

// checkCookies finds the random values in a Cookie or Set-Cookie header. Any of them may be a session's.
func (s *search) checkCookies(at int) (next int) {
	const longestHeader = 8 << 10
	header := s.text[at:min(at+longestHeader, len(s.text))]
	if end := strings.IndexAny(header, "\r\n\"'\\"); end >= 0 {
		header = header[:end]
	}
	for cookie := range strings.SplitAfterSeq(header, ";") {
		name, value, _ := strings.Cut(cookie, "=")
		start := at + len(name) + len("=")
		value, _, _ = strings.Cut(strings.TrimSuffix(value, ";"), " ")
		if isRandom(value) {
			s.add(start, start+len(value), "cookie", false)
		}
		at += len(cookie)
	}
	return at
}

// A login is the place of the password in a URL, and the URL's host.
type login struct {
	start, end int
	host       string
	// isUser is set if the URL has no password, and its user is random. That may be a token, or as public as Sentry's key.
	isUser bool
}

// loginAt reads the URL whose "://" is at a place.
func loginAt(text string, at int) (_ login, found bool) {
	const maxAuthority = 512
	start := at + len("://")
	authority := text[start:min(start+maxAuthority, len(text))]
	if end := strings.IndexAny(authority, "/ \t\r\n\"'`<>\\"); end >= 0 {
		authority = authority[:end]
	}
	end := strings.LastIndexByte(authority, '@')
	if end < 0 {
		return login{}, false
	}
	host := authority[end+1 : span(authority, end+1, keyChar)]
	user, password, _ := strings.Cut(authority[:end], ":")
	if password == "" || password == "x-oauth-basic" {
		return login{start: start, end: start + len(user), host: host, isUser: true}, isRandom(user)
	}
	return login{start: start + len(user) + 1, end: start + end, host: host}, true
}

// isRemote is false for a host that only an example or a developer's own machine has.
func (l login) isRemote() bool {
	labels := strings.Split(strings.ToLower(l.host), ".")
	isMadeUp := func(label string) bool {
		return slices.Contains([]string{"example", "test", "invalid", "local", "localhost", "host", "domain"}, label)
	}
	return len(labels) > 1 && labels[0] != "127" && !slices.ContainsFunc(labels, isMadeUp)
}

func (s *search) checkURL(at int) (next int) {
	l, found := loginAt(s.text, at)
	if !found {
		return at
	}
	password := s.text[l.start:l.end]
	if couldBeSecret(password) && !isPlaceholder(password) {
		isInUse := l.isRemote() && !aboutPasswords().MatchString(password)
		isStrong := !l.isUser && looksSecret(secretKey, password)
		s.add(l.start, l.end, "password of a URL", isStrong && (isRandom(password) || isInUse))
	}
	return l.end
}
