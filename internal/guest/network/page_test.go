//go:build linux

package network

import (
	"strings"
	"testing"

	. "github.com/paddock/paddock/internal/testenv"
)

func TestMain(m *testing.M) { Main(m) }

func TestPagesAreReadInTheirCharset(t *testing.T) {
	for _, c := range []struct{ body, contentType, want string }{
		{"caf\xe9", "text/plain; charset=ISO-8859-1", "café"},
		{"\x93\xfa\x96\x7b", "text/html; charset=Shift_JIS", "日本"},
		{"<meta charset=windows-1251>\xe4\xe0", "text/html", "да"},
		{"\xff\xfeh\x00i\x00", "text/plain", "hi"},
		{strings.Repeat(" ", 2000) + "café", "application/json", "café"},
	} {
		Contains(t, decodePage([]byte(c.body), c.contentType), c.want)
	}
}
