package egress

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/paddock/paddock/internal/wire"
)

const tunnelOpened = "HTTP/1.1 200 Connection established\r\n\r\n"

func (p *Proxy) tunnel(ctx context.Context, w http.ResponseWriter, r route, address string) (err error) {
	var outer net.Conn
	var fromOuter io.Reader
	if r.upstream != nil {
		outer, fromOuter, err = p.connectThrough(ctx, r.upstream, address)
	} else {
		outer, err = p.dialChecked(ctx, r)
		fromOuter = outer
	}
	if err != nil {
		return err
	}
	defer outer.Close()
	inner, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return err
	}
	defer inner.Close()
	stop := context.AfterFunc(ctx, func() { _ = outer.Close() })
	defer stop()
	if _, err := io.WriteString(inner, tunnelOpened); err == nil {
		// Past what is buffered, the reader is the server's, which would cancel ctx at a half-close.
		early := io.LimitReader(buffered, int64(buffered.Reader.Buffered()))
		wire.Splice(inner, io.MultiReader(early, inner), outer, fromOuter)
	}
	return nil
}

// connectThrough opens a tunnel through the user's own proxy.
func (p *Proxy) connectThrough(ctx context.Context, upstream *url.URL, address string) (net.Conn, io.Reader, error) {
	port := defaultPort(upstream.Scheme)
	if port == "" {
		return nil, nil, fmt.Errorf("the user's proxy speaks %s, and only http and https proxies are supported",
			upstream.Scheme)
	}
	conn, err := p.Dial(ctx, "tcp", net.JoinHostPort(upstream.Hostname(), cmp.Or(upstream.Port(), port)))
	if err != nil {
		return nil, nil, err
	}
	if upstream.Scheme == "https" {
		conn = tls.Client(conn, &tls.Config{ServerName: upstream.Hostname()})
	}
	reader, err := askForTunnel(conn, upstream.User, address)
	if err != nil {
		_ = conn.Close()
		return nil, nil, err
	}
	return conn, reader, nil
}

// askForTunnel sends CONNECT, and returns a reader of what follows the answer.
func askForTunnel(conn net.Conn, user *url.Userinfo, address string) (io.Reader, error) {
	request := &http.Request{
		Method: http.MethodConnect,
		URL:    &url.URL{Opaque: address},
		Host:   address,
		Header: http.Header{},
	}
	if user != nil {
		password, _ := user.Password()
		credentials := base64.StdEncoding.EncodeToString([]byte(user.Username() + ":" + password))
		request.Header.Set("Proxy-Authorization", "Basic "+credentials)
	}
	if err := errors.Join(conn.SetDeadline(time.Now().Add(dialTimeout)), request.Write(conn)); err != nil {
		return nil, err
	}
	reader := bufio.NewReader(conn)
	response, err := http.ReadResponse(reader, request) //nolint:bodyclose // Its body is the tunnel.
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the user's proxy answered %s", response.Status)
	}
	return reader, conn.SetDeadline(time.Time{})
}
