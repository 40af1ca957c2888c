package cli

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net/http"
	"os"
)

// joinCompanyNetwork makes the proxy, the certificate authorities and the mirrors in .env hold for this process,
// as if the environment had them. It must come before the first request, since Go reads those variables only once.
func (a *app) joinCompanyNetwork() {
	settings, err := a.host.Config()
	if err != nil {
		return // a command that needs the settings reports it
	}
	for name, value := range settings.NetworkInDotenv() {
		a.warn(os.Setenv(name, value))
	}
	// Go itself reads only SSL_CERT_FILE, and that not on macOS or Windows.
	authorities, notes := settings.Authorities()
	for _, note := range notes {
		a.warn(errors.New(note))
	}
	if authorities == "" {
		return
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	roots.AppendCertsFromPEM([]byte(authorities))
	http.DefaultTransport.(*http.Transport).TLSClientConfig = &tls.Config{RootCAs: roots}
}
