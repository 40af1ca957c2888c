package secrets

// A charClass is a set of kinds of ASCII character. A table of them is many times faster than a regular expression.
type charClass uint16

const (
	lower charClass = 1 << iota
	upper
	digit
	blank
	quote
	// joiner is what stands between the words of a name, and dot what stands between those of a dotted one.
	joiner
	dot
	// base64Sign is what base64 has besides letters and digits.
	base64Sign
	// tokenSign is what else a provider's token can have.
	tokenSign
	// symbol is what people put into a password, and not into a name.
	symbol
	// colourSign is what a terminal's colour code has besides digits, before its last letter.
	colourSign

	letter       = lower | upper
	alphanumeric = letter | digit
	keyChar      = alphanumeric | joiner | dot
	base64Char   = alphanumeric | base64Sign
	tokenChar    = keyChar | base64Sign | tokenSign
)

var classes = func() (table [256]charClass) {
	for class, members := range map[charClass]string{
		lower:      "abcdefghijklmnopqrstuvwxyz",
		upper:      "ABCDEFGHIJKLMNOPQRSTUVWXYZ",
		digit:      "0123456789",
		blank:      " \t",
		quote:      "\"'`",
		joiner:     "_-",
		dot:        ".",
		base64Sign: "+/=",
		tokenSign:  "~",
		symbol:     "!@#$%^&*+?",
		colourSign: ";?",
	} {
		for i := range len(members) {
			table[members[i]] |= class
		}
	}
	return table
}()

func is(b byte, class charClass) bool { return classes[b]&class != 0 }

// isAt is false past either end of the text.
func isAt(text string, at int, class charClass) bool {
	return at >= 0 && at < len(text) && is(text[at], class)
}

// span returns where the characters of a class end that start at a place.
func span(text string, at int, class charClass) int {
	for at < len(text) && is(text[at], class) {
		at++
	}
	return at
}

// spanBack returns where those start that end at a place. The letter of an escape such as \n is not among them.
func spanBack(text string, at int, class charClass) int {
	end := at
	for at > 0 && is(text[at-1], class) {
		at--
	}
	if at > 0 && at < end && text[at-1] == '\\' && (text[at] == 'n' || text[at] == 'r' || text[at] == 't') {
		at++
	}
	return at
}

// classesIn returns the classes of all of a text's characters together.
func classesIn(text string) (all charClass) {
	for i := range len(text) {
		all |= classes[text[i]]
	}
	return all
}
