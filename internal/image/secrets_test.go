package image

import (
	"encoding/base64"
	"net/url"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/wire"

	. "github.com/paddock/paddock/internal/testenv"
)

func TestEachSpellingOfASecretIsHidden(t *testing.T) {
	const token = `in/vented+ "token"=?>~`
	const key = "-----BEGIN KEY-----\nfirst-invented-line\nsecond-invented-line\n-----END KEY-----"
	values := map[string]string{"TOKEN": token, "KEY": key, "URL": "https://alice:pass%2Fword-1@example.com/simple"}
	hider := newHider(spellSecrets(values), nil)
	for _, printed := range []string{
		token, url.QueryEscape(token), strings.ToLower(url.QueryEscape(token)), url.PathEscape(token), `in/vented+ \"token\"=?>~`,
		"second-invented-line", "pass/word-1", "pass%2Fword-1", "alice:pass/word-1",
	} {
		Equal(t, hider.Replace("<"+printed+">"), "<[secret]>")
	}
	for _, user := range []string{"", "a:", "ab:", "abc:"} {
		for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.RawURLEncoding} {
			before, after, isHidden := strings.Cut(hider.Replace(encoding.EncodeToString([]byte(user+token+"\n"))), "[secret]")
			Equal(t, isHidden && len(before) <= 6 && len(after) <= 5, true)
		}
	}
	Equal(t, hider.Replace("alice asked example.com"), "alice asked example.com")
}

func TestALongLineShowsNoPieceOfASecret(t *testing.T) {
	const token = "invented-token"
	out := setupOutput{
		request:  wire.Setup{Marker: "marker"},
		hider:    newHider(spellSecrets(map[string]string{"TOKEN": token}), nil),
		progress: func(string) {},
	}
	printed := strings.Repeat(token, 200_000) + "\r" + strings.Repeat(".", shownLine-10) + token + "\nmarker{\"Ended\":true}\n"
	Equal(t, Must(out.follow(strings.NewReader(printed)))(t).Ended, true)
	Contains(t, out.end(), "a line of over 1 MiB", ".[secret]")
	Lacks(t, out.end(), "invent", "token")
}
