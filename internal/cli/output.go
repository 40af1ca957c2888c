package cli

import (
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"

	"golang.org/x/term"

	"github.com/paddock/paddock/internal/text"
)

// printable keeps text from steering a terminal. It needs whole characters in each write, as fmt gives.
type printable struct{ w io.Writer }

func (p printable) Write(data []byte) (int, error) {
	_, err := io.WriteString(p.w, text.Printable(string(data)))
	return len(data), err
}

func (a *app) progress(line string) { fmt.Fprintln(a.log, line) }
func (a *app) notice(line string)   { fmt.Fprintln(a.log, "Notice:", line) }

// warn prints an error, if there is one, that does not make the command fail.
func (a *app) warn(err error) {
	if err != nil {
		fmt.Fprintln(a.log, "Warning:", err)
	}
}

// table prints rows in columns.
func (a *app) table(rows [][]string) {
	var aligned strings.Builder
	w := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		fmt.Fprintln(w, strings.Join(row, "\t"))
	}
	_ = w.Flush() // it writes to memory
	fmt.Fprint(a.out, aligned.String())
}

// indent lines up the later lines of s under its first.
func indent(s string, width int) string {
	return strings.ReplaceAll(strings.TrimRight(s, "\n"), "\n", "\n"+strings.Repeat(" ", width))
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }
