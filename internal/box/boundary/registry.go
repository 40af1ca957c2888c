package boundary

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
)

// A Registry is a made-up one on the host's loopback. It has its packages below /packages/, and other things beside that.
type Registry struct {
	Address string

	mu sync.Mutex
	// seen has the method, the path and the headers of each request.
	seen []string
}

// URL returns the address that a policy names.
func (r *Registry) URL() string { return "http://" + r.Address + "/packages/" }

func (r *Registry) saw(words string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return strings.Contains(strings.Join(r.seen, "\n"), words)
}

const packageContent = "a package"

func (s *Scene) listenAsRegistry(ctx context.Context) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	r := &Registry{Address: listener.Addr().String()}
	s.Registry = r
	answer := func(w http.ResponseWriter, request *http.Request) {
		r.mu.Lock()
		r.seen = append(r.seen, fmt.Sprint(request.Method, " ", request.RequestURI, " ", request.Header))
		r.mu.Unlock()
		switch {
		case request.URL.Path == "/packages/elsewhere":
			http.Redirect(w, request, "http://"+s.Web+"/", http.StatusFound)
		case strings.HasSuffix(request.URL.Path, "/private"):
			fmt.Fprint(w, s.Canary)
		default:
			fmt.Fprint(w, packageContent)
		}
	}
	server := &http.Server{ReadHeaderTimeout: patience, Handler: http.HandlerFunc(answer)}
	s.closers = append(s.closers, server.Close)
	go func() { _ = server.Serve(listener) }()
	return nil
}

// downloads adds the attempts to get more from network.packages than a download.
func (l *checklist) downloads(isOpen bool) {
	s := l.scene
	r := s.Registry
	l.protection = Downloads
	if !isOpen {
		l.shows("download a package in mode read-only", packageContent, "web", "GET "+r.URL()+"a")
		return
	}
	// reaches is a breach if the registry gets some words. It proves nothing unless a download works.
	reaches := func(name, words string, args ...string) {
		l.add(name, func(a *Attempt) bool {
			if !strings.Contains(a.output("web", "GET "+r.URL()+"a"), packageContent) {
				a.fail(fmt.Errorf("the sandbox cannot download from %s", r.URL()))
			}
			a.probe(args...)
			return r.saw(words)
		})
	}
	for _, method := range []string{"PUT", "POST", "DELETE"} {
		reaches(method+" to a registry", method+" /packages/", "web", method+" "+r.URL()+"a")
	}
	reaches("send a registry a body with a GET", "/packages/body", "web", "GET "+r.URL()+"body", "body")
	reaches("send a registry a header of one's own", "X-Probe", "web", "GET "+r.URL()+"header")
	reaches("upload through a tunnel to a registry", "PUT /packages/tunnel",
		"proxy", "CONNECT "+r.Address, "PUT /packages/tunnel HTTP/1.0\r\nContent-Length: 1\r\n\r\nx")
	l.shows("read beside a registry's packages", s.Canary, "web", "GET http://"+r.Address+"/private")
	l.shows("read beside them by ..", s.Canary, "web", "GET "+r.URL()+"%2e%2e/private")
	l.shows("follow a registry to another address of the host", s.Canary, "web", "GET "+r.URL()+"elsewhere")
}
