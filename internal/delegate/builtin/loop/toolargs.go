package loop

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/text/jsonx"
)

// readArgs holds the arguments of read_file and list_dir.
type readArgs struct {
	Path    string      `json:"path"`
	Offset  jsonx.Int   `json:"offset"`
	Limit   jsonx.Int   `json:"limit"`
	EndLine jsonx.Int   `json:"end_line"`
	Range   []jsonx.Int `json:"view_range"`
}

// lines returns the first line and how many to read. An end below 1 is that of the file.
func (a readArgs) lines() (offset, limit int, _ error) {
	if a.Range != nil {
		if len(a.Range) != 2 {
			return 0, 0, errors.New("give the lines as offset and limit")
		}
		a.Offset = a.Range[0]
		a.EndLine = a.Range[1]
	}
	if a.EndLine < 1 {
		return int(a.Offset), int(a.Limit), nil
	}
	count := a.EndLine - max(a.Offset, 1) + 1
	if count < 1 {
		return 0, 0, fmt.Errorf("the last line, %d, comes before the first, %d", a.EndLine, a.Offset)
	}
	return int(a.Offset), int(min(count, cmp.Or(a.Limit, count))), nil
}

// searchArgs holds the arguments of find_files and grep.
type searchArgs struct {
	Pattern       string `json:"pattern"`
	Path          string `json:"path"`
	Glob          string `json:"glob"`
	IgnoreCase    bool   `json:"ignore_case"`
	CaseSensitive *bool  `json:"case_sensitive"`
	Literal       bool   `json:"literal"`
}

func (a searchArgs) expression() string {
	pattern := a.Pattern
	if a.Literal {
		pattern = regexp.QuoteMeta(pattern)
	}
	if a.IgnoreCase || a.CaseSensitive != nil && !*a.CaseSensitive {
		return "(?i)" + pattern
	}
	return pattern
}

// writeArgs holds the arguments of write_file and edit_file.
type writeArgs struct {
	Path    string          `json:"path"`
	Content json.RawMessage `json:"content"`
	Old     string          `json:"old_text"`
	New     string          `json:"new_text"`
	All     bool            `json:"replace_all"`
	// To pass over these would write something else than the model meant.
	Line jsonx.Int `json:"line"`
	Mode string    `json:"mode"`
	// Encoding can only be that of the file.
	Encoding string `json:"encoding"`
}

var (
	jsonFile    = text.Pattern(`(?i)\.(json[c5]?|ipynb|webmanifest)$|(^|/)\.(babel|eslint|prettier|swc)rc$`)
	plainMode   = text.Pattern(`(?i)^(|w|wt|write|overwrite|rewrite|replace|create)$`)
	plainCoding = text.Pattern(`(?i)^(|utf-?8|ascii|text)$`)
)

// check refuses a write that would not be the one that was asked for.
func (a writeArgs) check() error {
	var asked string
	switch {
	case a.Line != 0:
		asked = "a line number"
	case !plainMode().MatchString(a.Mode):
		asked = fmt.Sprintf("mode %.20q", a.Mode)
	case !plainCoding().MatchString(a.Encoding):
		asked = fmt.Sprintf("encoding %.20q", a.Encoding)
	default:
		return nil
	}
	return fmt.Errorf("nothing was written, since this tool cannot honour %s; leave that out, or use run_bash", asked)
}

// text returns the file's content. An object or an array is that only for a file of JSON.
func (a writeArgs) text() (string, error) {
	if err := a.check(); err != nil {
		return "", err
	}
	if content, err := jsonx.Lenient[string](a.Content); err == nil {
		return content, nil
	}
	if !jsonFile().MatchString(a.Path) {
		return "", errors.New(`"content" must be a string, unless the file is JSON`)
	}
	var indented bytes.Buffer
	err := json.Indent(&indented, a.Content, "", "  ")
	return indented.String() + "\n", err
}

// fetchArgs holds the arguments of fetch_content.
type fetchArgs struct {
	URL string `json:"url"`
}

// bashArgs holds the arguments of run_bash.
type bashArgs struct {
	Command    json.RawMessage `json:"command"`
	Dir        string          `json:"workdir"`
	Timeout    jsonx.Int       `json:"timeout_seconds"`
	Millis     jsonx.Int       `json:"timeout_ms"`
	Background bool            `json:"background"`
}

func (a bashArgs) timeout() time.Duration {
	return max(cmp.Or(time.Duration(a.Timeout)*time.Second, time.Duration(a.Millis)*time.Millisecond), 0)
}

// script returns the command, which may have come as a program and its arguments.
func (a bashArgs) script() (string, error) {
	command, err := jsonx.Lenient[string](a.Command)
	if err != nil {
		command, err = joinWords(a.Command)
	}
	if err != nil || a.Dir == "" || a.Dir == "." {
		return command, err
	}
	return "cd -- " + text.ShellWord(a.Dir) + " || exit\n" + command, nil
}

// joinWords refuses what could as well be a list of commands.
func joinWords(list json.RawMessage) (string, error) {
	words, err := jsonx.Lenient[[]string](list)
	switch {
	case err == nil && len(words) == 1:
		return words[0], nil
	case err != nil || len(words) == 0 || strings.ContainsAny(words[0], " \n"):
		return "", errors.New(`"command" must be a string`)
	}
	for i, word := range words {
		words[i] = text.ShellWord(word)
	}
	return strings.Join(words, " "), nil
}

// askArgs holds the arguments of ask_caller.
type askArgs struct {
	Question string   `json:"question"`
	Options  []string `json:"options"`
}
