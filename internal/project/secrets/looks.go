package secrets

import (
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/text"
)

// This file judges keys and values by their looks.

const (
	// shortestPassword is for a value that no hidden file vouches for.
	shortestPassword = 8
	shortestRandom   = 16
)

// A keyKind says how much a key's name makes of its value.
type keyKind int

const (
	plainKey keyKind = iota
	// vagueKey is one such as "key" or "cacheKey", of which only a random value is a secret.
	vagueKey
	// likelyKey is one such as PASSWORD_ADMIN, which may as well be a setting about passwords.
	likelyKey
	// secretKey is one such as "db_password" or PAY_KEY.
	secretKey
)

var (
	// secretEndings end a word of a secret's key, as in "dbpassword".
	secretEndings = []string{
		"password", "passwd", "passphrase", "secret", "token", "apikey", "credential", "credentials", "authorization",
	}
	// vagueWords name a secret in a variable's name, or after one of keyPurposes.
	vagueWords  = []string{"key", "pass", "pwd", "pw", "auth", "salt", "pepper"}
	keyPurposes = strings.Fields(`api access account app application admin auth client db encryption license master private
		root secret service session signing smtp subscription user`)
	// qualifiers can follow the word that names a secret, and describers turn the key into one about a secret.
	qualifiers = strings.Fields("base b hex value old new previous prod production live staging dev test local")
	describers = strings.Fields(`url uri endpoint host domain path file dir name id ids type header prefix ttl expiry expires
		expiration lifetime timeout length size limit alg algorithm provider driver method mode model version region`)

	// commonValues are the defaults and the switches that stand under a secret's key.
	commonValues = strings.Fields(`password passw0rd passwd postgres postgresql mariadb mongodb rabbitmq elastic minioadmin
		android changeit changeme secret default example testing string required optional enabled disabled undefined
		development production localhost database bearer private public random`)
	placeholderWords = strings.Fields(`example changeme change-me change_me your xxxx placeholder dummy sample redacted
		replace insert **** ... …`)

	reference = text.Pattern(`\$[{(]|\{\{|#\{|%[(s]|\{\w*\}|^\$[A-Za-z_]+$|^%\w+%$|^<.*>$|^\[.*\]$|^@\w+@$`)
	version   = text.Pattern(`^([a-z]+:)?[~^<>=v]*\d+\.\d+\.[\dx]+(-[a-z]+[.\d]*)?$`)
	// aboutPasswords matches what tests and manuals use for one.
	aboutPasswords = text.Pattern(`(?i)pass|ssw[o0]rd|secret`)
	location       = text.Pattern(`://|^(\.{0,2}|~)/[\w .@/-]*$|^[A-Za-z]:[\\/]|^[\w./-]+\.(pem|key|json|crt|p12|jks|txt|ya?ml)$`)
)

// wordsOf returns the words of a name in snake_case, kebab-case or camelCase, in lower case and without digits.
func wordsOf(name string) (words []string) {
	for at := 0; at < len(name); {
		end := span(name, at, upper)
		// In "APIKey" the last capital starts the next word.
		if end > at+1 && isAt(name, end, lower) {
			end--
		} else {
			end = span(name, end, lower)
		}
		if end == at {
			at++
			continue
		}
		words = append(words, strings.ToLower(name[at:end]))
		at = end
	}
	return words
}

func isVariableName(key string) bool { return classesIn(key)&lower == 0 }

func hasSecretEnding(word string) bool {
	return slices.ContainsFunc(secretEndings, func(ending string) bool { return strings.HasSuffix(word, ending) })
}

func kindOf(key string) keyKind {
	words := wordsOf(key)
	for len(words) > 1 && slices.Contains(qualifiers, words[len(words)-1]) {
		words = words[:len(words)-1]
	}
	if len(words) == 0 || slices.Contains(describers, words[len(words)-1]) {
		return plainKey
	}
	last := len(words) - 1
	isVariable := isVariableName(key)
	isVague := func(word string) bool { return slices.Contains(vagueWords, word) }
	switch {
	case hasSecretEnding(words[last]):
		return secretKey
	case isVague(words[last]) && (isVariable || last > 0 && slices.Contains(keyPurposes, words[last-1])):
		return secretKey
	case words[last] == "pwd", strings.HasSuffix(words[last], "pass") && !strings.HasSuffix(words[last], "bypass"):
		return likelyKey
	case isVague(words[last]):
		return vagueKey
	case isVariable && (slices.ContainsFunc(words, hasSecretEnding) || slices.ContainsFunc(words, isVague)):
		return likelyKey
	}
	return plainKey
}

// isRandom reports whether a word looks made by a machine: its letters and digits alternate, or its letters form no words.
func isRandom(word string) bool {
	if len(word) < shortestRandom {
		return false
	}
	switches := 0
	for i := 1; i < len(word); i++ {
		if is(word[i-1], digit) && is(word[i], letter) || is(word[i-1], letter) && is(word[i], digit) {
			switches++
		}
	}
	if switches >= 3 {
		return true
	}
	letters := 0
	inWords := 0
	for at := 0; at < len(word); {
		run := max(span(word, at, lower), span(word, at, upper)) - at
		letters += run
		if run >= 4 {
			inWords += run
		}
		at += max(run, 1)
	}
	hasBothCases := classesIn(word)&letter == letter
	return hasBothCases && letters >= shortestRandom-4 && inWords*100 < letters*40
}

// isMixed reports whether a value has letters, and digits or symbols too.
func isMixed(value string) bool {
	has := classesIn(value)
	return has&letter != 0 && has&(digit|symbol) != 0
}

// couldBeSecret rules out what is short, a common default, a reference to a variable, the name of a file, or a version.
func couldBeSecret(value string) bool {
	if len(value) < shortestValue || strings.Count(value, value[:1]) == len(value) {
		return false
	}
	if slices.Contains(commonValues, strings.ToLower(value)) {
		return false
	}
	isName := span(value, 0, alphanumeric|joiner) == len(value)
	isRandomBase64 := span(value, 0, base64Char) == len(value) && isRandom(value)
	if isName || isRandomBase64 {
		return true
	}
	return !reference().MatchString(value) && !location().MatchString(value) && !version().MatchString(value)
}

func isPlaceholder(value string) bool {
	value = strings.ToLower(value)
	return slices.ContainsFunc(placeholderWords, func(word string) bool { return strings.Contains(value, word) })
}

// looksSecret judges a value of which nothing is known but its key.
func looksSecret(kind keyKind, value string) bool {
	switch {
	case kind == plainKey, len(value) < shortestPassword, classesIn(value)&blank != 0:
		return false
	case !isRandom(value) && (kind == vagueKey || !isMixed(value)):
		return false
	}
	return couldBeSecret(value) && !isPlaceholder(value)
}
