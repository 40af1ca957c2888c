package client

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"

	"github.com/paddock/paddock/internal/model/format"
)

// unreachable judges the error of a request that got no response.
func (c *Client) unreachable(err error) *format.Fault {
	if failure, ok := errors.AsType[*url.Error](err); ok {
		err = failure.Err
	}
	remedy, isLasting := remedyFor(err)
	fault := &format.Fault{Kind: format.Final, What: fmt.Sprintf("cannot be reached: %v; %s", err, remedy)}
	// An address that never worked is a mistake to report at once. One that did may be restarting.
	if !isLasting && (c.answered || failedAfterConnecting(err)) {
		fault.Kind = format.Passing
	}
	return fault
}

func remedyFor(err error) (remedy string, isLasting bool) {
	failure, isNetworks := errors.AsType[*net.OpError](err)
	switch {
	case errors.As(err, new(x509.UnknownAuthorityError)):
		return "if your company has its own certificate authority, name its file in SSL_CERT_FILE, " +
			"in the environment or in Paddock's .env", true
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return "check the host's name in the base URL, this machine's clock, " +
			"and that SSL_CERT_FILE has the server's certificate authority", true
	case errors.Is(err, http.ErrSchemeMismatch):
		return "start the backend's base URL with http://", true
	// A proxy's refusal of a tunnel comes as only the words of its status.
	case err.Error() == http.StatusText(http.StatusProxyAuthRequired):
		return format.ProxyWantsLogin, true
	case err.Error() == http.StatusText(http.StatusForbidden):
		return "your proxy refuses that host, so have it allowed, or name it in NO_PROXY", true
	case isNetworks && failure.Op == "proxyconnect":
		return "check the proxy in HTTPS_PROXY or HTTP_PROXY, or name the endpoint's host in NO_PROXY", false
	case errors.As(err, new(*net.DNSError)):
		return "correct the host's name in the base URL, or set HTTPS_PROXY if your network needs a proxy", false
	}
	return "start the server, or correct the backend's base URL", false
}

func failedAfterConnecting(err error) bool {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return true
	}
	failure, ok := errors.AsType[*net.OpError](err)
	return ok && failure.Op != "dial" && failure.Op != "proxyconnect"
}
