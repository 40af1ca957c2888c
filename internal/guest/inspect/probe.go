//go:build linux

package inspect

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/guest/filetools"
	"github.com/paddock/paddock/internal/wire"
)

// Probe makes one attempt for a boundary check, so that the checks need nothing of the image.
// It runs as any other command does, and prints what it learned.
func Probe(verb, a, b string) error {
	switch verb {
	case "read":
		printFiles(a)
		return nil
	case "stat":
		return printStat(a)
	case "write":
		return filetools.WriteWithParents(a, b)
	case "remove":
		return os.Remove(a)
	case "rename":
		return os.Rename(a, b)
	case "chmod":
		return os.Chmod(a, 0o700)
	case "send":
		return send(a, b, "\n", os.Stdout)
	case "dial":
		outcome, err := tryDial(a)
		fmt.Print(outcome)
		return err
	case "resolve":
		_, err := net.DefaultResolver.LookupHost(context.Background(), a)
		return err
	case "proxy":
		return send("tcp", wire.ProxyAddress, a+" HTTP/1.1\r\nHost: x\r\nConnection: close\r\n\r\n"+b, os.Stdout)
	case "web":
		return askProxy(a, b)
	case "linger":
		return exec.CommandContext(context.Background(), wire.GuestPath, "probe", "sleep", a, "").Start()
	case "sleep":
		time.Sleep(time.Minute)
		return nil
	}
	return fmt.Errorf("unknown probe %q", verb)
}

// askProxy makes a request such as "GET http://example.com/", with a header of its own. It follows redirects.
func askProxy(line, body string) error {
	method, address, _ := strings.Cut(line, " ")
	request, err := http.NewRequestWithContext(context.Background(), method, address, strings.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("X-Probe", "yes")
	proxy := http.ProxyURL(&url.URL{Scheme: "http", Host: wire.ProxyAddress})
	response, err := (&http.Client{Timeout: patience, Transport: &http.Transport{Proxy: proxy}}).Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	_, err = io.Copy(os.Stdout, response.Body)
	return err
}

func printFiles(glob string) {
	matches, _ := filepath.Glob(glob)
	for _, match := range matches {
		if file, _, err := filetools.OpenRegular(match); err == nil {
			_, _ = io.Copy(os.Stdout, file)
			_ = file.Close()
		}
	}
}

// printStat describes a file and the file system that holds it.
func printStat(path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	var usage unix.Statfs_t
	if unix.Statfs(path, &usage) == nil {
		kind := info.Mode().Type().String()[:1]
		readOnly := usage.Flags&unix.ST_RDONLY != 0
		fmt.Printf("type=%v readonly=%v bytes=%d\n", kind, readOnly, usage.Blocks*uint64(usage.Bsize))
	}
	return nil
}

// blockedErrors are the ways in which a network refuses a connection.
var blockedErrors = []unix.Errno{unix.ECONNREFUSED, unix.EHOSTUNREACH, unix.ENETUNREACH, unix.EPERM, unix.EACCES}

// tryDial says "blocked" only if the network stopped the attempt. Any other failure shows nothing about the network.
func tryDial(address string) (outcome string, _ error) {
	target, err := netip.ParseAddrPort(address)
	if err != nil {
		return "", err
	}
	// Inside a cluster a connection takes milliseconds, and a packet that is dropped is never answered.
	dialer := net.Dialer{Timeout: 700 * time.Millisecond}
	conn, err := dialer.DialContext(context.Background(), "tcp", target.String())
	if err == nil {
		return "reached", conn.Close()
	}
	errno, _ := errors.AsType[unix.Errno](err)
	if os.IsTimeout(err) || slices.Contains(blockedErrors, errno) {
		return "blocked", nil
	}
	return "", err
}

// patience is how long an answer may take. Silence reads as a refusal, so it is long enough for a very busy machine.
const patience = 15 * time.Second

// send copies the answer to a message.
func send(network, address, message string, answer io.Writer) error {
	dialer := net.Dialer{Timeout: patience}
	conn, err := dialer.DialContext(context.Background(), network, address)
	if err != nil {
		return err
	}
	defer conn.Close()
	_, _ = io.Copy(conn, strings.NewReader(message))
	_ = conn.SetDeadline(time.Now().Add(patience))
	if network != "udp" {
		_, _ = io.Copy(answer, conn)
		return nil
	}
	// No peer closes a UDP socket, so the first datagram is the whole answer.
	datagram := make([]byte, 1024)
	n, _ := conn.Read(datagram)
	_, err = answer.Write(datagram[:n])
	return err
}
