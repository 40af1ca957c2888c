package sandbox

import (
	"context"
	"io"
	"time"

	"github.com/paddock/paddock/internal/box"
)

// Command is a program to run in the sandbox. Nil streams are empty, or discard.
type Command struct {
	Args           []string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Timeout ends the program and all that it started. Zero is none.
	Timeout time.Duration
	// Env holds further variables, as NAME=value.
	Env []string
}

// Exit says how a command ended.
type Exit struct {
	// Code is 128+n after signal n.
	Code int
	// Signal is the name, such as SIGSEGV, of the signal that ended the command, if one did.
	Signal   string
	TimedOut bool
	// OutOfMemory is set if the kernel killed a process at the memory limit meanwhile.
	OutOfMemory bool
}

// Exec runs a program, with no shell, and streams its input and output. An exit code is no error.
// Unlike the results of the other tools, which are for a model, the streams have secret values as they are.
func (s *Sandbox) Exec(ctx context.Context, command Command) (Exit, error) {
	exit, err := s.inner.Exec(ctx, box.Command{
		Args:    command.Args,
		Stdin:   command.Stdin,
		Stdout:  command.Stdout,
		Stderr:  command.Stderr,
		Timeout: command.Timeout,
		Env:     command.Env,
	})
	return Exit(exit), err
}

// Shell runs a script with bash, or sh where the image has no bash.
// The policy's command timeout is both the default and the limit.
// The report is for a model: the head and tail of the output, and how the script ended.
func (s *Sandbox) Shell(ctx context.Context, script string, timeout time.Duration) (report string, exitCode int, err error) {
	return s.inner.Shell(ctx, script, timeout)
}

// ShellWithin is Shell with a report of about room bytes at most, unless that is 0. A file in the sandbox has the rest.
func (s *Sandbox) ShellWithin(
	ctx context.Context, script string, timeout time.Duration, room int,
) (report string, exitCode int, err error) {
	return s.inner.ShellWithin(ctx, script, timeout, room)
}

// WatchJobs looks at the processes that earlier calls left running, for a time or until they have all ended.
// It reports whether there were any, and whether they worked or ended meanwhile.
func (s *Sandbox) WatchJobs(ctx context.Context, watch time.Duration) (running, busy bool, err error) {
	return s.inner.WatchJobs(ctx, watch)
}

// Background starts a script and returns at once, with a report of its handle and its log file.
// With a zero timeout the script can run until the sandbox closes.
func (s *Sandbox) Background(ctx context.Context, script string, timeout time.Duration) (string, error) {
	return s.inner.Background(ctx, script, timeout)
}

// ReadFile returns numbered lines of a text file, from line offset on, and says how to get more.
// Zeros mean the first line and as many as fit.
func (s *Sandbox) ReadFile(ctx context.Context, path string, offset, limit int) (string, error) {
	return s.inner.ReadFile(ctx, path, offset, limit)
}

// ReadBytes returns the first 16 MiB of a picture's file, and one byte more if there is one. Nothing in it is masked.
// A file that cannot be read is empty, and ReadFile then says why.
func (s *Sandbox) ReadBytes(ctx context.Context, path string) ([]byte, error) {
	return s.inner.ReadBytes(ctx, path)
}

// ListDir returns a directory's entries, one to a line. An empty path is the working directory.
func (s *Sandbox) ListDir(ctx context.Context, path string) (string, error) {
	return s.inner.ListDir(ctx, path)
}

// FindFiles returns the files under path that match a glob, and that .gitignore does not exclude.
// A glob without a slash matches names at any depth.
func (s *Sandbox) FindFiles(ctx context.Context, pattern, path string) (string, error) {
	return s.inner.FindFiles(ctx, pattern, path)
}

// Grep returns "file:line:text" for the lines that match an RE2 pattern,
// in the text files that FindFiles would return for glob and path.
func (s *Sandbox) Grep(ctx context.Context, pattern, path, glob string) (string, error) {
	return s.inner.Grep(ctx, pattern, path, glob)
}

// WriteFile replaces a file's content in one step, or creates the file and its directories.
// Here and in EditFile, a mark such as "[hidden: PAY_KEY in .env]" becomes the secret value that the file had.
func (s *Sandbox) WriteFile(ctx context.Context, path, content string) (string, error) {
	return s.inner.WriteFile(ctx, path, content)
}

// EditFile replaces, in one step, text that occurs once in a file, or with all everywhere. The file keeps its
// mode, its line endings and any bytes that are not UTF-8. If the text is not there, the error shows the nearest.
func (s *Sandbox) EditFile(ctx context.Context, path, oldText, newText string, all bool) (string, error) {
	return s.inner.EditFile(ctx, path, oldText, newText, all)
}

// Fetch returns the text at an http or https URL that the policy allows. Of HTML it keeps only the words.
func (s *Sandbox) Fetch(ctx context.Context, url string) (string, error) {
	return s.inner.Fetch(ctx, url)
}
