package textcall

import (
	"encoding/json"
	"strings"

	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/text/jsonx"
)

const maxDepth = 32

// A reader turns values in JSON or in Python's spelling into JSON. It never completes one that was cut off.
type reader struct {
	rest   string
	failed bool
}

var (
	bareValue = text.Pattern(`^(?:-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?|[Tt]rue|[Ff]alse|null|None)\b`)
	toJSON    = strings.NewReplacer("True", "true", "False", "false", "None", "null")
)

// take passes over a token if that comes next.
func (r *reader) take(token string) (found bool) {
	r.rest, found = strings.CutPrefix(strings.TrimLeft(r.rest, " \t\r\n"), token)
	return found
}

func (r *reader) expect(token string) { r.failed = !r.take(token) || r.failed }

func (r *reader) value(depth int) string {
	switch {
	case depth > maxDepth:
	case r.take("{"):
		return "{" + r.list("}", func() string { return r.member(depth) }) + "}"
	case r.take("["):
		return "[" + r.list("]", func() string { return r.value(depth + 1) }) + "]"
	case strings.HasPrefix(r.rest, `"`), strings.HasPrefix(r.rest, "'"):
		return r.quoted()
	case bareValue().MatchString(r.rest):
		bare := bareValue().FindString(r.rest)
		r.take(bare)
		return toJSON.Replace(bare)
	}
	r.failed = true
	return ""
}

// list reads items with commas between them, up to a closing token.
func (r *reader) list(closing string, item func() string) string {
	var items []string
	for !r.failed && !r.take(closing) {
		items = append(items, item())
		if !r.take(",") {
			r.expect(closing)
			break
		}
	}
	return strings.Join(items, ",")
}

func (r *reader) member(depth int) string {
	key := r.value(depth + 1)
	r.expect(":")
	return key + ":" + r.value(depth+1)
}

func (r *reader) keywordArgument() string {
	key := keyword().FindStringSubmatch(r.rest)
	if key == nil {
		r.failed = true
		return ""
	}
	r.take(key[0])
	return string(jsonx.Raw(key[1])) + ":" + r.value(1)
}

// quoted reads a string. It keeps a backslash that starts no escape, as Python does.
func (r *reader) quoted() string {
	quote := r.rest[:1]
	if triple := strings.Repeat(quote, 3); strings.HasPrefix(r.rest, triple) {
		quote = triple
	}
	r.rest = r.rest[len(quote):]
	out := []byte{'"'}
	for r.rest != "" && !strings.HasPrefix(r.rest, quote) {
		piece := r.rest[:1]
		switch {
		case strings.HasPrefix(r.rest, `\'`):
			piece = `\'`
			out = append(out, '\'')
		case piece == `\` && len(r.rest) > 1 && strings.ContainsAny(r.rest[1:2], `"\/bfnrtu`):
			piece = r.rest[:2]
			out = append(out, piece...)
		case piece == `\`, piece == `"`, piece < " ":
			escaped := jsonx.Raw(piece)
			out = append(out, escaped[1:len(escaped)-1]...)
		default:
			out = append(out, piece...)
		}
		r.rest = r.rest[len(piece):]
	}
	r.expect(quote)
	out = append(out, '"')
	r.failed = r.failed || !json.Valid(out)
	return string(out)
}
