package box

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/docker/go-units"

	"github.com/paddock/paddock/internal/box/link"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/wire"
	"github.com/paddock/paddock/policy"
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
	// User replaces Scratch.User.
	User string
	// Service names one in whose container to run it instead.
	Service string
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
func (s *Sandbox) Exec(ctx context.Context, command Command) (Exit, error) {
	if len(command.Args) == 0 {
		return Exit{}, errors.New("the command is empty")
	}
	stderr := &refusalDetector{to: cmp.Or(command.Stderr, io.Discard)}
	run := &wire.Exec{Args: command.Args, Timeout: command.Timeout, Env: command.Env, User: command.User}
	x := link.Exchange{
		Request: wire.Request{Exec: run},
		Stdin:   cmp.Or[io.Reader](command.Stdin, strings.NewReader("")),
		Stdout:  command.Stdout,
		Stderr:  stderr,
	}
	if command.Service != "" {
		reply, err := s.services.Call(ctx, command.Service, x)
		return Exit(reply.Exit), err
	}
	reply, err := s.call(ctx, command.Timeout, x)
	if stderr.noticed {
		s.explainRefusedWrite()
	}
	return Exit(reply.Exit), err
}

// Shell runs a script with bash, or sh where the image has no bash.
// The policy's command timeout is both the default and the limit.
// The report is for a model: the head and tail of the output, and how the script ended.
func (s *Sandbox) Shell(ctx context.Context, script string, timeout time.Duration) (report string, exitCode int, err error) {
	return s.ShellWithin(ctx, script, timeout, 0)
}

// ShellWithin is Shell with a report of about room bytes at most, unless that is 0. A file in the sandbox has the rest.
func (s *Sandbox) ShellWithin(
	ctx context.Context, script string, timeout time.Duration, room int,
) (report string, exitCode int, err error) {
	limits := s.config.Policy.Limits
	if timeout == 0 || timeout > limits.CommandTimeout {
		timeout = limits.CommandTimeout
	}
	reply, err := s.runScript(ctx, wire.Shell{Script: script, Timeout: timeout, Room: room}, nil, nil)
	advice := ""
	if mentionsReadOnly(reply.Text) && (reply.Exit.Code != 0 || refusedWrite.MatchString(reply.Text)) {
		advice = s.explainRefusedWrite()
	}
	if reply.Exit.Code != 0 && s.Writable() && mentionsRefusedRename(reply.Text) {
		advice = renameAdvice
	}
	report, err = annotate(reply.Text, err, describeExit(reply.Exit, timeout, limits), advice, reply.note)
	return report, reply.Exit.Code, err
}

// runScript gives all of the output to live too, and to events what the guest says of tests. Both may be nil.
func (s *Sandbox) runScript(ctx context.Context, shell wire.Shell, live, events io.Writer) (answer, error) {
	shell.Timeout = cmp.Or(shell.Timeout, s.config.Policy.Limits.CommandTimeout)
	shell.Live = live != nil
	x := link.Exchange{Request: wire.Request{Shell: &shell}, Stderr: events}
	if live != nil {
		masked := s.Masker().Writer(live, placeOf(x.Request))
		defer masked.Flush() //nolint:errcheck // The call has reported a writer that fails.
		x.Stdout = masked
	}
	return s.call(ctx, shell.Timeout, x)
}

// Background starts a script and returns at once, with a report of its handle and its log file.
// With a zero timeout the script can run until the sandbox closes.
func (s *Sandbox) Background(ctx context.Context, script string, timeout time.Duration) (string, error) {
	if s.config.Policy.Mode == policy.ReadWrite {
		return "", errors.New("in mode read-write every process ends with its call; start a server and use it in one command")
	}
	return s.tool(ctx, wire.Request{Shell: &wire.Shell{Script: script, Timeout: timeout, Background: true}})
}

// ReadFile returns numbered lines of a text file, from line offset on, and says how to get more.
// Zeros mean the first line and as many as fit.
func (s *Sandbox) ReadFile(ctx context.Context, path string, offset, limit int) (string, error) {
	return s.tool(ctx, wire.Request{Read: &wire.Read{Path: path, Offset: offset, Limit: max(limit, 0)}})
}

// ReadBytes returns the first 16 MiB of a picture's file, and one byte more if there is one. Nothing in it is masked.
// A file that cannot be read is empty, and ReadFile then says why.
func (s *Sandbox) ReadBytes(ctx context.Context, path string) ([]byte, error) {
	content, err := s.content(ctx, path)
	return []byte(content), err
}

// ListDir returns a directory's entries, one to a line. An empty path is the working directory.
func (s *Sandbox) ListDir(ctx context.Context, path string) (string, error) {
	return s.tool(ctx, wire.Request{List: &wire.List{Path: path}})
}

// FindFiles returns the files under path that match a glob, and that .gitignore does not exclude.
// A glob without a slash matches names at any depth.
func (s *Sandbox) FindFiles(ctx context.Context, pattern, path string) (string, error) {
	return s.tool(ctx, wire.Request{Find: &wire.Find{Pattern: pattern, Path: path}})
}

// Grep returns "file:line:text" for the lines that match an RE2 pattern,
// in the text files that FindFiles would return for glob and path.
func (s *Sandbox) Grep(ctx context.Context, pattern, path, glob string) (string, error) {
	return s.tool(ctx, wire.Request{Grep: &wire.Grep{Pattern: pattern, Path: path, Glob: glob}})
}

// WriteFile replaces a file's content in one step, or creates the file and its directories.
// It keeps an encoding that a byte order mark declares, and refuses to replace other text that is not UTF-8.
// A mark in the content becomes the secret value that the file had.
func (s *Sandbox) WriteFile(ctx context.Context, path, content string) (string, error) {
	if err := s.restoreValues(ctx, path, &content); err != nil {
		return "", err
	}
	return s.tool(ctx, wire.Request{Write: &wire.Write{Path: path, Content: content}})
}

// PutFile is WriteFile for a file of Paddock's own, which may quote a mark or a tool's note.
func (s *Sandbox) PutFile(ctx context.Context, path, content string) (string, error) {
	return s.tool(ctx, wire.Request{Write: &wire.Write{Path: path, Content: content, Verbatim: true}})
}

// EditFile replaces, in one step, text that occurs once in a file, or with all everywhere. The file keeps its
// mode, its line endings and any bytes that are not UTF-8. If the text is not there, the error shows the nearest.
func (s *Sandbox) EditFile(ctx context.Context, path, oldText, newText string, all bool) (string, error) {
	if err := s.restoreValues(ctx, path, &oldText, &newText); err != nil {
		return "", err
	}
	return s.tool(ctx, wire.Request{Edit: &wire.Edit{Path: path, Old: oldText, New: newText, All: all}})
}

// Fetch returns the text at an http or https URL that the policy allows. Of HTML it keeps only the words.
func (s *Sandbox) Fetch(ctx context.Context, url string) (string, error) {
	return s.tool(ctx, wire.Request{Page: &wire.Page{URL: url}})
}

// Strays returns the command lines of the processes that earlier calls left running, and with kill ends them.
func (s *Sandbox) Strays(ctx context.Context, kill bool) ([]string, error) {
	reply, err := s.call(ctx, wire.FileTimeout, link.Exchange{Request: wire.Request{Strays: &wire.Strays{Kill: kill}}})
	return strings.FieldsFunc(reply.Text, func(r rune) bool { return r == '\n' }), err
}

// WatchJobs looks at the processes that earlier calls left running, for a time or until they have all ended.
// It reports whether there were any, and whether they worked or ended meanwhile.
func (s *Sandbox) WatchJobs(ctx context.Context, watch time.Duration) (running, busy bool, _ error) {
	reply, err := s.call(ctx, watch+wire.FileTimeout, link.Exchange{Request: wire.Request{Jobs: &wire.Jobs{Watch: watch}}})
	s.notices.putBack(reply.note)
	return reply.Jobs.Running, reply.Jobs.Busy, err
}

// Become replaces Scratch.User for all later calls.
func (s *Sandbox) Become(ctx context.Context, user string) error {
	_, err := s.tool(ctx, wire.Request{Become: &wire.Become{User: user}})
	return err
}

func (s *Sandbox) tool(ctx context.Context, request wire.Request) (string, error) {
	reply, err := s.call(ctx, wire.FileTimeout, link.Exchange{Request: request})
	return annotate(reply.Text, err, reply.note)
}

// describeExit words an exit for the model. Success needs no words.
func describeExit(exit wire.Exit, timeout time.Duration, limits policy.Limits) string {
	switch {
	case exit.TimedOut && timeout == limits.CommandTimeout:
		return fmt.Sprintf("timed out after %s, the policy's limits.command_timeout; "+
			"the command and all that it started were killed. Run longer work in the background", timeout)
	case exit.TimedOut:
		return fmt.Sprintf("timed out after %s; the command and all that it started were killed", timeout)
	case exit.OutOfMemory:
		return fmt.Sprintf("out of memory: a process was killed at the limit of %s; exit code %d",
			units.BytesSize(float64(limits.Memory)), exit.Code)
	case exit.Signal != "":
		return "killed by signal " + text.Line(exit.Signal, 20)
	case exit.Code != 0:
		return fmt.Sprintf("exit code %d", exit.Code)
	}
	return ""
}

// annotate adds notes, each on a line in brackets, to the output or to the error.
func annotate(output string, err error, notes ...string) (string, error) {
	suffix := ""
	for _, note := range notes {
		if note != "" {
			suffix += "\n[" + note + "]"
		}
	}
	switch {
	case suffix == "":
		return output, err
	case err != nil:
		return output, fmt.Errorf("%w%s", err, suffix)
	}
	return strings.TrimPrefix(strings.TrimSuffix(output, "\n")+suffix, "\n"), nil
}
