package download

import (
	"bufio"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/paddock/paddock/internal/text"
)

// An authority signs the certificates with which the host answers in a registry's place.
// Its key is only in this process's memory, and only sandboxes trust it.
type authority struct {
	key, leafKey *ecdsa.PrivateKey
	certificate  *x509.Certificate
}

// These calls fail only for parameters that are not theirs.
var processAuthority = sync.OnceValue(func() *authority {
	a := &authority{}
	a.key, _ = ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	a.leafKey, _ = ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	template := newCertificate("Paddock sandbox")
	template.IsCA = true
	template.KeyUsage = x509.KeyUsageCertSign | x509.KeyUsageCRLSign
	signed, _ := x509.CreateCertificate(rand.Reader, template, template, &a.key.PublicKey, a.key)
	a.certificate, _ = x509.ParseCertificate(signed)
	return a
})

// newCertificate allows for an engine whose clock differs.
func newCertificate(name string) *x509.Certificate {
	return &x509.Certificate{
		Subject:               pkix.Name{CommonName: name},
		NotBefore:             time.Now().AddDate(0, 0, -30),
		NotAfter:              time.Now().AddDate(1, 0, 0),
		BasicConstraintsValid: true,
	}
}

// Authority returns, as PEM, the certificate that a sandbox's tools must trust.
func Authority() string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: processAuthority().certificate.Raw}))
}

func (a *authority) certify(host string) (*tls.Certificate, error) {
	template := newCertificate("A package registry, through Paddock")
	template.KeyUsage = x509.KeyUsageDigitalSignature
	template.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}
	if address := net.ParseIP(host); address != nil {
		template.IPAddresses = []net.IP{address}
	} else {
		template.DNSNames = []string{host}
	}
	signed, err := x509.CreateCertificate(rand.Reader, template, a.certificate, &a.leafKey.PublicKey, a.key)
	return &tls.Certificate{Certificate: [][]byte{signed}, PrivateKey: a.leafKey}, err
}

// MayServe reports whether a connection to a host and port could be for a download.
// Which hosts have a registry's files is learned only from the request.
func (r *Route) MayServe(address string) bool {
	return strings.HasSuffix(address, ":443") || strings.HasSuffix(address, ":80") || r.isRegistry(address) ||
		slices.ContainsFunc(r.snapshot(), func(a area) bool { return hostPort(a.home) == address })
}

func (r *Route) isRegistry(address string) bool {
	return slices.Contains(r.Addresses(), strings.ToLower(address))
}

const (
	greetingTimeout = 30 * time.Second
	// tlsHandshake is the first byte of every TLS connection.
	tlsHandshake = 0x16
)

// Answer serves the requests on a connection that was meant for a host and port, until it or ctx ends.
// Early has what was read from it already. No name is looked up before a request has been admitted.
func (r *Route) Answer(ctx context.Context, conn net.Conn, early io.Reader, address string) {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	reader := bufio.NewReader(io.MultiReader(early, conn))
	conn, scheme, err := r.greet(ctx, readerConn{Conn: conn, reader: reader}, address)
	if err != nil {
		if !r.isRegistry(address) {
			r.tell(text.Line(address, 260), string(NotAllowed(address)))
			r.noteTrouble(string(NotAllowed(address)))
		}
		return
	}
	host := strings.TrimSuffix(address, ":80")
	if scheme == "https" {
		host = strings.TrimSuffix(address, ":443")
	}
	listener := &oneConnection{conn: conn, closed: make(chan struct{})}
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			// The request's own Host header has no say.
			asked := request.URL
			request.URL = &url.URL{Scheme: scheme, Host: host, Path: asked.Path, RawPath: asked.RawPath, RawQuery: asked.RawQuery}
			r.ServeHTTP(w, request)
		}),
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ConnState:         listener.follow,
		ErrorLog:          log.New(io.Discard, "", 0),
		ReadHeaderTimeout: time.Minute,
		IdleTimeout:       greetingTimeout,
		MaxHeaderBytes:    64 << 10,
	}
	_ = server.Serve(listener) // it fails when the connection has ended
}

// greet returns the connection on which the requests come, after TLS if the client starts that.
func (r *Route) greet(ctx context.Context, conn readerConn, address string) (_ net.Conn, scheme string, _ error) {
	_ = conn.SetDeadline(time.Now().Add(greetingTimeout))
	defer conn.SetDeadline(time.Time{}) //nolint:errcheck // The next read fails too.
	first, err := conn.reader.Peek(1)
	if err != nil || first[0] != tlsHandshake {
		return conn, "http", err
	}
	host, _, _ := net.SplitHostPort(address) // the proxy has joined them
	certify := func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return processAuthority().certify(host) }
	secured := tls.Server(conn, &tls.Config{GetCertificate: certify, NextProtos: []string{"http/1.1"}})
	return secured, "https", secured.HandshakeContext(ctx)
}

// A readerConn is a connection whose start has been read ahead.
type readerConn struct {
	net.Conn
	reader *bufio.Reader
}

// Read reports a deadline as a socket would. The HTTP server sets one after each request, and TLS would take
// the error of the sandbox's own stream for the end of the connection.
func (c readerConn) Read(p []byte) (int, error) {
	n, err := c.reader.Read(p)
	if os.IsTimeout(err) {
		err = os.ErrDeadlineExceeded
	}
	return n, err
}

// oneConnection is a listener that has one, and closes with it.
type oneConnection struct {
	conn     net.Conn
	accepted bool
	closed   chan struct{}
}

func (l *oneConnection) Accept() (net.Conn, error) {
	if l.accepted {
		<-l.closed
		return nil, net.ErrClosed
	}
	l.accepted = true
	return l.conn, nil
}

func (l *oneConnection) follow(_ net.Conn, state http.ConnState) {
	if state == http.StateClosed {
		close(l.closed)
	}
}

func (l *oneConnection) Close() error   { return nil }
func (l *oneConnection) Addr() net.Addr { return l.conn.LocalAddr() }
