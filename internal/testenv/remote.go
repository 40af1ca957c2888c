package testenv

import (
	"context"
	"io"
	"net"
	"os"
	"strings"
	"testing"
)

// RemoteEngine serves the engine on loopback until the test ends, and returns that address as a DOCKER_HOST.
func RemoteEngine(t testing.TB) string {
	socket := strings.TrimPrefix(os.Getenv("DOCKER_HOST"), "unix://")
	listener := Must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))(t)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer client.Close()
				if engine, err := new(net.Dialer).DialContext(context.Background(), "unix", socket); err == nil {
					defer engine.Close()
					go func() {
						_, _ = io.Copy(engine, client)
						_ = engine.(*net.UnixConn).CloseWrite()
					}()
					_, _ = io.Copy(client, engine)
				}
			}()
		}
	}()
	return "tcp://" + listener.Addr().String()
}
