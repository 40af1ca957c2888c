package box

import (
	"context"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	. "github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/internal/wire"
)

// A display collects what a terminal is sent.
type display struct {
	mu    sync.Mutex
	shown strings.Builder
}

func (d *display) Write(p []byte) (int, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.shown.Write(p)
}

func (d *display) String() string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.shown.String()
}

func TestAShellHasATerminalAndItsWritesAreRecordedWhileItRuns(t *testing.T) {
	t.Parallel()
	b := openStaged(t, Dir(t, Files{".env": "KEY=canary\n"}), "")
	keys, keyboard := io.Pipe()
	defer keyboard.Close()
	var screen display
	resized := make(chan wire.TerminalSize)
	recording, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	running.Go(func() { b.KeepRecording(recording) })
	exited := make(chan Exit, 1)
	running.Go(func() {
		exit, _ := b.Interact(recording, Terminal{In: keys, Out: &screen, Size: wire.TerminalSize{Columns: 91, Rows: 17}, Resized: resized})
		exited <- exit
	})
	types := func(typed, awaited string) {
		t.Helper()
		Must(io.WriteString(keyboard, typed))(t)
		Eventually(t, time.Minute, awaited, func() bool { return strings.Contains(screen.String(), awaited) })
	}
	types("stty size\r", "17 91")
	resized <- wire.TerminalSize{Columns: 60, Rows: 20}
	types("until stty size | grep '20 6[0]'; do sleep 0.1; done\r", "60")
	types("sh -c 'echo sleep$((1))ng; exec sleep 600'\r", "sleep1ng")
	types("\x03", "^C")
	types("cat .env; printf '\\e]52;c;aGk=\\a\\e[1mbold'; echo by hand > note\r", "\x1b[1mbold")
	Lacks(t, screen.String(), "canary", "\x1b]")
	Eventually(t, time.Minute, "the record", func() bool { return strings.Contains(b.review().Diff(), "+by hand") })
	types("sleep 600 & exit 7\r", "exit")
	Equal(t, (<-exited).Code, 7)
}

func TestAPortIsForwarded(t *testing.T) {
	t.Parallel()
	page := strings.Repeat("a long page\n", 100_000)
	b := open(t, Dir(t, Files{"page": page}), withImage(Busybox))
	listener := Listener(t, "127.0.0.1:0")
	ctx, stop := context.WithCancel(t.Context())
	var forwarding sync.WaitGroup
	defer forwarding.Wait()
	defer stop()
	refusals := make(chan error, 10)
	forwarding.Go(func() { b.Forward(ctx, listener, 5173, func(err error) { refusals <- err }) })
	get := func() (string, error) {
		request := Must(http.NewRequestWithContext(ctx, http.MethodGet, "http://"+listener.Addr().String()+"/page", nil))(t)
		response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
		if err != nil {
			return "", err
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		return string(body), err
	}
	b.ok("true")
	_, err := get()
	Fails(t, err)
	Fails(t, <-refusals, "nothing takes connections on port 5173")
	b.ok("httpd -p 127.0.0.1:5173")
	for range 3 {
		Equal(t, Must(get())(t) == page, true)
	}
}
