package agent

import (
	"context"
	"time"

	"github.com/paddock/paddock/internal/jsonx"
)

type (
	readArgs struct {
		Path   string    `json:"path"`
		Offset jsonx.Int `json:"offset"`
		Limit  jsonx.Int `json:"limit"`
	}
	searchArgs struct {
		Pattern string `json:"pattern"`
		Path    string `json:"path"`
		Glob    string `json:"glob"`
	}
	bashArgs struct {
		Command    string    `json:"command"`
		Timeout    jsonx.Int `json:"timeout_seconds"`
		Background bool      `json:"background"`
	}
)

const bashTool = "run_bash"

func sandboxTools(box Sandbox) []tool {
	where := optional("path", "string", "Directory to search; default: the working directory")
	return []tool{
		newTool("read_file", "Read a text file. Lines are numbered.",
			func(ctx context.Context, a readArgs) (output, error) {
				return plain(box.ReadFile(ctx, a.Path, int(a.Offset), int(a.Limit)))
			},
			required("path", "string", ""), optional("offset", "integer", "First line, from 1"), optional("limit", "integer", "Number of lines")),
		newTool("list_dir", "List a directory.",
			func(ctx context.Context, a readArgs) (output, error) { return plain(box.ListDir(ctx, a.Path)) },
			optional("path", "string", "Default: the working directory")),
		newTool("find_files", "Find files by name. Honours .gitignore.",
			func(ctx context.Context, a searchArgs) (output, error) {
				return plain(box.FindFiles(ctx, a.Pattern, a.Path))
			},
			required("pattern", "string", "Glob, such as *.go or src/**/*.ts"), where),
		newTool("grep", "Search the text of files. Returns file:line:text. Honours .gitignore.",
			func(ctx context.Context, a searchArgs) (output, error) {
				return plain(box.Grep(ctx, a.Pattern, a.Path, a.Glob))
			},
			required("pattern", "string", "Regular expression (RE2)"), where, optional("glob", "string", "Only files that match, such as *.go")),
		newTool(bashTool, "Run a bash command. Each call starts afresh in the working directory.",
			func(ctx context.Context, a bashArgs) (output, error) {
				timeout := time.Duration(max(a.Timeout, 0)) * time.Second
				if a.Background {
					return plain(box.Background(ctx, a.Command, timeout))
				}
				report, code, err := box.Shell(ctx, a.Command, timeout)
				if err != nil {
					return output{}, err
				}
				return output{text: report, exitCode: &code}, nil
			},
			required("command", "string", ""), optional("timeout_seconds", "integer", ""), optional("background", "boolean", "Return at once, with a log file")),
	}
}
