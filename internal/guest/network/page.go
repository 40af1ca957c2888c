//go:build linux

package network

import (
	"context"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/html"
	"golang.org/x/net/html/charset"

	"github.com/paddock/paddock/internal/guest/filetools"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/wire"
)

const maxPage = 4 << 20

// viaProxy sends even loopback addresses to the host: fetch_content never means the sandbox itself.
var viaProxy = &http.Client{
	Transport: &http.Transport{
		Proxy:             http.ProxyURL(&url.URL{Scheme: "http", Host: wire.ProxyAddress}),
		DisableKeepAlives: true,
	},
}

// FetchPage returns the text at a URL, through the host's proxy.
func FetchPage(ctx context.Context, address string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil || request.URL.Scheme != "http" && request.URL.Scheme != "https" {
		return "", errors.New("give an http:// or https:// URL")
	}
	response, err := viaProxy.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxPage))
	if err != nil {
		return "", err
	}
	contentType := response.Header.Get("Content-Type")
	content := decodePage(body, contentType)
	kind, _, _ := mime.ParseMediaType(contentType)
	if kind == "text/html" {
		content = pageText(content)
	}
	switch {
	case response.StatusCode >= 400:
		return "", fmt.Errorf("%s: %s", response.Status, text.Line(content, 500))
	case strings.Contains(content, "\x00"):
		return "", fmt.Errorf("that is binary (%s); download it with run_bash", kind)
	}
	return text.Clip(text.Clean(content), filetools.PageBytes), nil
}

// decodePage goes by the charset that the page declares. The library would take a page that declares none,
// and starts with ASCII, for Windows-1252.
func decodePage(body []byte, contentType string) string {
	declared, _, certain := charset.DetermineEncoding(body, contentType)
	if !certain && utf8.ValidString(text.Head(string(body), maxPage-utf8.UTFMax)) {
		return string(body)
	}
	decoded, _ := declared.NewDecoder().String(string(body)) // a byte that it does not know is replaced
	return strings.TrimPrefix(decoded, "\uFEFF")
}

var (
	blockTag   = regexp.MustCompile(`^(p|div|br|li|tr|h\d|pre|section|article|dt|dd|title)$`)
	blankLines = regexp.MustCompile(`\n(\s*\n)+`)
)

// pageText returns the text of an HTML page, with each block on a line of its own.
func pageText(page string) string {
	var out strings.Builder
	tokens := html.NewTokenizer(strings.NewReader(page))
	invisible := false
	for tokens.Next() != html.ErrorToken {
		token := tokens.Token()
		isText := token.Type == html.TextToken
		switch {
		case isText && !invisible:
			out.WriteString(token.Data)
		case !isText && blockTag.MatchString(token.Data):
			out.WriteByte('\n')
		}
		invisible = token.Type == html.StartTagToken &&
			(token.Data == "script" || token.Data == "style" || token.Data == "noscript")
	}
	return strings.TrimSpace(blankLines.ReplaceAllString(out.String(), "\n"))
}
