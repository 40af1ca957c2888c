package secrets

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html"
	"net/url"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/paddock/paddock/internal/text"
)

var (
	percentEscape = text.Pattern(`%[0-9A-F]{2}`)
	// Go and .NET escape these in JSON, and most other languages do not.
	htmlEscapesUndone = strings.NewReplacer(`\u003c`, "<", `\u003e`, ">", `\u0026`, "&")
	// JavaScript's encodeURIComponent leaves these as they are.
	marksUnescaped = strings.NewReplacer("%21", "!", "%27", "'", "%28", "(", "%29", ")", "%2A", "*")
)

// quotings are the other ways in which HTML, SQL, shells and Python write a string.
var quotings = []*strings.Replacer{
	strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;"),
	strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", `"`, "&quot;", "'", "&#x27;"),
	strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", `"`, "&quot;", "'", "&#39;"),
	strings.NewReplacer("'", "''"),
	strings.NewReplacer("'", `'"'"'`),
	strings.NewReplacer("'", `'\''`),
	strings.NewReplacer(`\`, `\\`),
	strings.NewReplacer(`\`, `\\`, "'", `\'`),
}

// Spellings returns a value, and the forms in which programs print and store it: escaped for JSON, a URL or HTML, quoted,
// and in base64. The value comes first.
func Spellings(value string) []string {
	forms := base64Spellings(value)
	needsEscape := func(r rune) bool { return r > 0x7f || !is(byte(r), alphanumeric) && !strings.ContainsRune("-_.", r) }
	if strings.ContainsFunc(value, needsEscape) {
		forms = slices.Concat(forms, jsonSpellings(value), urlSpellings(value))
		forms = append(forms, html.EscapeString(value), text.Clean(value))
		for _, quoting := range quotings {
			forms = append(forms, quoting.Replace(value))
		}
	}
	slices.Sort(forms)
	others := slices.DeleteFunc(slices.Compact(forms), func(form string) bool { return form == value })
	return append([]string{value}, others...)
}

func jsonEscaped(value string) string {
	quoted, _ := json.Marshal(value) // any string has a form
	return string(quoted[1 : len(quoted)-1])
}

func jsonSpellings(value string) []string {
	strict := jsonEscaped(value)
	usual := htmlEscapesUndone.Replace(strict)
	// A source map is JSON that holds code with strings in it.
	twice := htmlEscapesUndone.Replace(jsonEscaped(usual))
	asPHP := strings.ReplaceAll(usual, "/", `\/`)
	return []string{strict, usual, twice, asPHP, onlyASCII(usual), onlyASCII(asPHP)}
}

// onlyASCII escapes the other characters, as Python and PHP do in JSON.
func onlyASCII(escaped string) string {
	var ascii strings.Builder
	for _, unit := range utf16.Encode([]rune(escaped)) {
		if unit < utf8.RuneSelf {
			ascii.WriteByte(byte(unit))
		} else {
			fmt.Fprintf(&ascii, `\u%04x`, unit)
		}
	}
	return ascii.String()
}

func urlSpellings(value string) (forms []string) {
	query := url.QueryEscape(value)
	strict := strings.ReplaceAll(query, "+", "%20")
	for _, escaped := range []string{
		query, strict, strings.ReplaceAll(strict, "%2F", "/"), marksUnescaped.Replace(strict),
		url.PathEscape(value), url.User(value).String(),
	} {
		forms = append(forms, escaped, percentEscape().ReplaceAllStringFunc(escaped, strings.ToLower))
	}
	return forms
}

// base64Spellings returns the three spellings that a value can have inside a longer text, such as user:password.
// They lack the characters at either end, which depend on the rest of that text.
func base64Spellings(value string) (forms []string) {
	if len(value) < shortestValue {
		return nil
	}
	for shift := range 3 {
		shifted := append(make([]byte, shift), value...)
		first := (shift*8 + 5) / 6
		end := len(shifted) * 8 / 6
		for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.URLEncoding} {
			forms = append(forms, encoding.EncodeToString(shifted)[first:end])
		}
	}
	return forms
}
