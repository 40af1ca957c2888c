package loop

import (
	"context"
	"slices"
	"time"

	"github.com/paddock/paddock/internal/model"
	"github.com/paddock/paddock/internal/text/jsonx"
)

type (
	// readArgs holds the arguments of read_file and list_dir.
	readArgs struct {
		Path   string    `json:"path"`
		Offset jsonx.Int `json:"offset"`
		Limit  jsonx.Int `json:"limit"`
	}
	// searchArgs holds the arguments of find_files and grep.
	searchArgs struct {
		Pattern string `json:"pattern"`
		Path    string `json:"path"`
		Glob    string `json:"glob"`
	}
	// writeArgs holds the arguments of write_file and edit_file.
	writeArgs struct {
		Path    string `json:"path"`
		Content string `json:"content"`
		Old     string `json:"old_text"`
		New     string `json:"new_text"`
		All     bool   `json:"replace_all"`
	}
	// fetchArgs holds the arguments of fetch_content.
	fetchArgs struct {
		URL string `json:"url"`
	}
	// bashArgs holds the arguments of run_bash.
	bashArgs struct {
		Command    string    `json:"command"`
		Timeout    jsonx.Int `json:"timeout_seconds"`
		Background bool      `json:"background"`
	}
	// askArgs holds the arguments of ask_caller.
	askArgs struct {
		Question string   `json:"question"`
		Options  []string `json:"options"`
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
		tools = append(tools, extraTool(extra))
	}
	if task.Tools == nil {
		return tools
	}
	return slices.DeleteFunc(tools, func(t tool) bool { return !slices.Contains(task.Tools, t.Name) })
}

func sandboxTools(box Sandbox) []tool {
	tools := []tool{readTool(box), listTool(box), findTool(box), grepTool(box), shellTool(box)}
	if files, ok := box.(editor); ok && files.Writable() {
		tools = append(tools, writeTool(files), editTool(files))
	}
	if web, ok := box.(browser); ok && web.Online() {
		tools = append(tools, fetchTool(web))
	}
	return tools
}

func readTool(box Sandbox) tool {
	run := func(ctx context.Context, a readArgs) (output, error) {
		return textOutput(box.ReadFile(ctx, a.Path, int(a.Offset), int(a.Limit)))
	}
	return reading(newTool("read_file", "Get the contents of a file, with line numbers.", run,
		required("path", "Such as src/app.js"),
		optional("offset", "integer", "Only for long files: first line"),
		optional("limit", "integer", "Only for long files: most lines")))
}

func listTool(box Sandbox) tool {
	run := func(ctx context.Context, a readArgs) (output, error) {
		return textOutput(box.ListDir(ctx, a.Path))
	}
	return reading(newTool("list_dir", "List a directory.", run,
		optional("path", "string", "Default: the working directory")))
}

func searchPath() parameter {
	return optional("path", "string", "Directory to search; default: the working directory")
}

func findTool(box Sandbox) tool {
	run := func(ctx context.Context, a searchArgs) (output, error) {
		return textOutput(box.FindFiles(ctx, a.Pattern, a.Path))
	}
	return reading(newTool("find_files", "Find files by name. Honours .gitignore.", run,
		required("pattern", "Glob, such as *.go or src/**/*.ts"),
		searchPath()))
}

func grepTool(box Sandbox) tool {
	const description = "Find which files contain a text, such as where a function is defined. " +
		"Returns file:line:text. Honours .gitignore."
	run := func(ctx context.Context, a searchArgs) (output, error) {
		return textOutput(box.Grep(ctx, a.Pattern, a.Path, a.Glob))
	}
	return reading(newTool("grep", description, run,
		required("pattern", "Regular expression (RE2)"),
		searchPath(),
		optional("glob", "string", "Only files that match, such as *.go")))
}

func shellTool(box Sandbox) tool {
	run := func(ctx context.Context, a bashArgs) (output, error) {
		timeout := time.Duration(max(a.Timeout, 0)) * time.Second
		if a.Background {
			return textOutput(box.Background(ctx, a.Command, timeout))
		}
		printed, code, err := box.Shell(ctx, a.Command, timeout)
		if err != nil {
			return output{}, err
		}
		return output{text: printed, exitCode: &code}, nil
	}
	return newTool(bashTool, "Run a bash command. Each call starts afresh in the working directory.", run,
		required("command", ""),
		optional("timeout_seconds", "integer", ""),
		optional("background", "boolean", "Return at once, with a log file"))
}

func writeTool(files editor) tool {
	run := func(ctx context.Context, a writeArgs) (output, error) {
		return textOutput(files.WriteFile(ctx, a.Path, a.Content))
	}
	return newTool("write_file", "Create a file, or replace all of it.", run,
		required("path", ""),
		required("content", ""))
}

func editTool(files editor) tool {
	run := func(ctx context.Context, a writeArgs) (output, error) {
		return textOutput(files.EditFile(ctx, a.Path, a.Old, a.New, a.All))
	}
	return newTool("edit_file", "Replace exact text in a file.", run,
		required("path", ""),
		required("old_text", "Must occur once; without line numbers"),
		required("new_text", ""),
		optional("replace_all", "boolean", ""))
}

func fetchTool(web browser) tool {
	run := func(ctx context.Context, a fetchArgs) (output, error) {
		return textOutput(web.Fetch(ctx, a.URL))
	}
	return reading(newTool("fetch_content", "Get the text of a web page.", run, required("url", "")))
}

func askTool(ask func(context.Context, string, []string) (string, error)) tool {
	const description = "Ask the agent that gave you the task, and wait. " +
		"Only for what you cannot find out or decide yourself."
	run := func(ctx context.Context, a askArgs) (output, error) {
		return textOutput(ask(ctx, a.Question, a.Options))
	}
	options := optional("options", "array", "Possible answers")
	options.Items = &parameter{Type: "string"}
	return newTool("ask_caller", description, run, required("question", ""), options)
}

func extraTool(extra Tool) tool {
	return tool{
		Tool: model.Tool{Name: extra.Name, Description: extra.Description, Parameters: extra.Parameters},
		run: func(ctx context.Context, arguments []byte) (output, error) {
			return textOutput(extra.Run(ctx, arguments))
		},
	}
}
