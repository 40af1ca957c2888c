package cli

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/project/mask"
)

// silentInput is how long a pipe may bring nothing before it is asked whether anything writes to it.
const silentInput = time.Second

// pipedInput returns the standard input if something was piped in, and else nil.
// Many programs leave a child's input open and never write to it, so a silent pipe is waited for only if it is in use.
func (a *app) pipedInput(ctx context.Context, asked bool) io.Reader {
	info, err := os.Stdin.Stat()
	if !asked && (err != nil || info.Mode()&fs.ModeCharDevice != 0) {
		return nil
	}
	input, feed := io.Pipe()
	context.AfterFunc(ctx, func() { feed.CloseWithError(context.Cause(ctx)) })
	begun := make(chan struct{})
	go func() {
		source := bufio.NewReader(os.Stdin)
		_, _ = source.Peek(1) // the copy reports an error
		close(begun)
		_, err := io.Copy(feed, source)
		feed.CloseWithError(err)
	}()
	select {
	case <-begun:
		return input
	case <-time.After(silentInput):
	}
	if !asked && !isAnOutput(info) && !isTerminal(os.Stderr) {
		a.notice("Standard input is open, but nothing writes to it, so nothing is attached. --attach - waits for it.")
		return nil
	}
	a.progress("Waiting for the piped input to end")
	return input
}

// checkRedirect refuses a file of secrets that the shell has opened as the standard input. Only Linux tells its name.
func checkRedirect() error {
	file, err := os.Readlink("/proc/self/fd/0")
	if err == nil && mask.SecretName(strings.TrimPrefix(file, "/")) {
		return fmt.Errorf("the standard input is %s, a hidden file; give another", file)
	}
	return nil
}

// isAnOutput reports whether a pipe is the standard output of some process, as in a shell's pipeline. Only Linux tells.
func isAnOutput(pipe fs.FileInfo) bool {
	outputs, _ := filepath.Glob("/proc/[0-9]*/fd/1")
	return slices.ContainsFunc(outputs, func(output string) bool {
		info, err := os.Stat(output)
		return err == nil && os.SameFile(info, pipe)
	})
}
