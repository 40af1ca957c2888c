package agent

import (
	"context"
	"slices"
	"time"

	"github.com/paddock/paddock/internal/model"
	"github.com/paddock/paddock/internal/text/jsonx"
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
	writeArgs struct {
		Path    string `json:"path"`
		Content string `json:"content"`
		Old     string `json:"old_text"`
		New     string `json:"new_text"`
		All     bool   `json:"replace_all"`
	}
	fetchArgs struct {
		URL string `json:"url"`
	}
	bashArgs struct {
		Command    string    `json:"command"`
		Timeout    jsonx.Int `json:"timeout_seconds"`
		Background bool      `json:"background"`
	}
)

const bashTool = "run_bash"

func toolsFor(task Task) (tools []tool) {
	if task.Sandbox != nil {
		tools = sandboxTools(task.Sandbox)
	}
	if task.Ask != nil {
		tools = append(tools, askTool(task.Ask))
	}
	for _, extra := range task.Extra {
		tools = append(tools, tool{Tool: model.Tool{Name: extra.Name, Description: extra.Description, Parameters: extra.Parameters},
			run: func(ctx context.Context, arguments []byte) (output, error) { return plain(extra.Run(ctx, arguments)) }})
	}
	return slices.DeleteFunc(tools, func(t tool) bool { return task.Tools != nil && !slices.Contains(task.Tools, t.Name) })
}

func sandboxTools(box Sandbox) []tool {
	tools := exploringTools(box)
	if editor, ok := box.(Editor); ok && editor.Writable() {
		tools = append(tools, editingTools(editor)...)
	}
	if browser, ok := box.(Browser); ok && browser.Online() {
		tools = append(tools, reading(newTool("fetch_content", "Get the text of a web page.",
			func(ctx context.Context, a fetchArgs) (output, error) { return plain(browser.Fetch(ctx, a.URL)) }, required("url", ""))))
	}
	return tools
}

func editingTools(box Editor) []tool {
	return []tool{
		newTool("write_file", "Create a file, or replace all of it.",
			func(ctx context.Context, a writeArgs) (output, error) {
				return plain(box.WriteFile(ctx, a.Path, a.Content))
			},
			required("path", ""), required("content", "")),
		newTool("edit_file", "Replace exact text in a file.",
			func(ctx context.Context, a writeArgs) (output, error) {
				return plain(box.EditFile(ctx, a.Path, a.Old, a.New, a.All))
			},
			required("path", ""), required("old_text", "Must occur once; without line numbers"), required("new_text", ""),
			optional("replace_all", "boolean", "")),
	}
}

func exploringTools(box Sandbox) []tool {
	where := optional("path", "string", "Directory to search; default: the working directory")
	return []tool{
		reading(newTool("read_file", "Get the contents of a file, with line numbers.",
			func(ctx context.Context, a readArgs) (output, error) {
				return plain(box.ReadFile(ctx, a.Path, int(a.Offset), int(a.Limit)))
			},
			required("path", "Such as src/app.js"), optional("offset", "integer", "Only for long files: first line"), optional("limit", "integer", "Only for long files: most lines"))),
		reading(newTool("list_dir", "List a directory.",
			func(ctx context.Context, a readArgs) (output, error) { return plain(box.ListDir(ctx, a.Path)) },
			optional("path", "string", "Default: the working directory"))),
		reading(newTool("find_files", "Find files by name. Honours .gitignore.",
			func(ctx context.Context, a searchArgs) (output, error) {
				return plain(box.FindFiles(ctx, a.Pattern, a.Path))
			},
			required("pattern", "Glob, such as *.go or src/**/*.ts"), where)),
		reading(newTool("grep", "Find which files contain a text, such as where a function is defined. Returns file:line:text. Honours .gitignore.",
			func(ctx context.Context, a searchArgs) (output, error) {
				return plain(box.Grep(ctx, a.Pattern, a.Path, a.Glob))
			},
			required("pattern", "Regular expression (RE2)"), where, optional("glob", "string", "Only files that match, such as *.go"))),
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
			required("command", ""), optional("timeout_seconds", "integer", ""), optional("background", "boolean", "Return at once, with a log file")),
	}
}
