package loop

import (
	"context"
	"slices"
	"time"

	"github.com/paddock/paddock/internal/model"
	"github.com/paddock/paddock/internal/text"
)

const (
	bashTool      = "run_bash"
	writeFileTool = "write_file"
	editFileTool  = "edit_file"
)

func writesAFile(tool string) bool { return tool == writeFileTool || tool == editFileTool }

// What other harnesses call a file and a directory.
const (
	fileAliases = "file_path file filename target_file absolute_path relative_path"
	dirAliases  = "dir directory dir_path folder target_directory relative_path"
)

// toolsFor returns a task's tools. Room says how many bytes a result may have in the current turn.
func toolsFor(task Task, room func() int) (tools []tool) {
	if task.Sandbox != nil {
		tools = sandboxTools(task.Sandbox, room)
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

func sandboxTools(box Sandbox, room func() int) []tool {
	tools := []tool{readTool(box), listTool(box), findTool(box), grepTool(box), shellTool(box, room)}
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
		offset, limit, err := a.lines()
		if err != nil {
			return output{}, mistake{err}
		}
		return readFile(ctx, box, a.Path, offset, limit)
	}
	return reading(newTool("read_file", "Get the contents of a file, with line numbers, or see a picture.", run,
		required("path", "Such as src/app.js").or(fileAliases),
		optional("offset", "integer", "Only for long files: first line").or("start_line line_start from_line start"),
		optional("limit", "integer", "Only for long files: most lines").or("max_lines num_lines n_lines line_count"),
		unlisted("end_line", "integer").or("line_end to_line end"),
		unlisted("view_range", "array").or("line_range"),
	), cutPage).alsoCalled("read cat view view_file open_file read_text_file")
}

func listTool(box Sandbox) tool {
	run := func(ctx context.Context, a readArgs) (output, error) {
		return textOutput(box.ListDir(ctx, a.Path))
	}
	return reading(newTool("list_dir", "List a directory.", run,
		optional("path", "string", "Default: the working directory").or(dirAliases),
	), cutList).alsoCalled("ls list list_directory list_files")
}

func searchPath() parameter {
	return optional("path", "string", "Directory to search; default: the working directory").or(dirAliases + " " + fileAliases)
}

func findTool(box Sandbox) tool {
	run := func(ctx context.Context, a searchArgs) (output, error) {
		return textOutput(box.FindFiles(ctx, a.Pattern, a.Path))
	}
	return reading(newTool("find_files", "Find files by name. Honours .gitignore.", run,
		required("pattern", "Glob, such as *.go or src/**/*.ts").or("glob glob_pattern name query"),
		searchPath(),
	), cutList).alsoCalled("glob find file_search glob_file_search")
}

func grepTool(box Sandbox) tool {
	const description = "Find which files contain a text, such as where a function is defined. " +
		"Returns file:line:text. Honours .gitignore."
	run := func(ctx context.Context, a searchArgs) (output, error) {
		return textOutput(box.Grep(ctx, a.expression(), a.Path, a.Glob))
	}
	return reading(newTool("grep", description, run,
		required("pattern", "Regular expression (RE2)").or("query regex search_term"),
		searchPath(),
		optional("glob", "string", "Only files that match, such as *.go").or("include include_pattern file_pattern"),
		unlisted("ignore_case", "boolean").or("-i case_insensitive"),
		unlisted("case_sensitive", "boolean"),
		unlisted("literal", "boolean").or("fixed_strings"),
	), cutList).alsoCalled("rg ripgrep search grep_search grep_files search_file_content")
}

func shellTool(box Sandbox, room func() int) tool {
	shell := box.Shell
	cut := text.Ends
	if sized, canCut := box.(sizedShell); canCut {
		shell = func(ctx context.Context, script string, timeout time.Duration) (string, int, error) {
			return sized.ShellWithin(ctx, script, timeout, room())
		}
		cut = whole
	}
	run := func(ctx context.Context, a bashArgs) (output, error) {
		script, err := a.script()
		if err != nil {
			return output{}, mistake{err}
		}
		if a.Background {
			return textOutput(box.Background(ctx, script, a.timeout()))
		}
		printed, code, err := shell(ctx, script, a.timeout())
		if err != nil {
			return output{}, err
		}
		return output{text: printed, exitCode: &code}, nil
	}
	const description = "Run a bash command. Each call starts afresh in the working directory."
	bash := newTool(bashTool, description, run, bashParameters()...)
	bash.cut = cut
	return bash.alsoCalled(
		"bash shell sh exec terminal exec_command execute_command execute_bash " +
			"run_command run_shell_command run_terminal_cmd shell_command")
}

func bashParameters() []parameter {
	return []parameter{
		required("command", "").or("cmd script"),
		// Some harnesses count "timeout" in milliseconds. Taken for seconds, that only waits as long as the policy allows.
		optional("timeout_seconds", "integer", "").or("timeout timeout_sec"),
		optional("background", "boolean", "Return at once, with a log file").or("run_in_background is_background"),
		unlisted("timeout_ms", "integer"),
		unlisted("workdir", "string").or("cwd working_dir working_directory " + dirAliases),
	}
}

func writeTool(files editor) tool {
	run := func(ctx context.Context, a writeArgs) (output, error) {
		content, err := a.text()
		if err != nil {
			return output{}, mistake{err}
		}
		return textOutput(files.WriteFile(ctx, a.Path, content))
	}
	return newTool(writeFileTool, "Create a file, or replace all of it.", run,
		required("path", "").or(fileAliases),
		required("content", "").or("contents text file_text file_content"),
		unlisted("line", "integer").or("start_line insert_line line_number offset"),
		unlisted("mode", "string"),
		unlisted("encoding", "string"),
	).alsoCalled("write create_file write_to_file save_file")
}

func editTool(files editor) tool {
	run := func(ctx context.Context, a writeArgs) (output, error) {
		return textOutput(files.EditFile(ctx, a.Path, a.Old, a.New, a.All))
	}
	return newTool(editFileTool, "Replace exact text in a file.", run,
		required("path", "").or(fileAliases),
		required("old_text", "Must occur once; without line numbers").or("old_string old_str old search find"),
		required("new_text", "").or("new_string new_str new replace replacement"),
		optional("replace_all", "boolean", "").or("all allow_multiple"),
	).alsoCalled("edit replace str_replace search_replace")
}

func fetchTool(web browser) tool {
	run := func(ctx context.Context, a fetchArgs) (output, error) {
		return textOutput(web.Fetch(ctx, a.URL))
	}
	fetch := newTool("fetch_content", "Get the text of a web page.", run, required("url", "").or("uri"))
	return reading(fetch, text.Ends).alsoCalled("fetch web_fetch fetch_url")
}

func askTool(ask func(context.Context, string, []string) (string, error)) tool {
	const description = "Ask the agent that gave you the task, and wait. " +
		"Only for what you cannot find out or decide yourself."
	run := func(ctx context.Context, a askArgs) (output, error) {
		return textOutput(ask(ctx, a.Question, a.Options))
	}
	options := optional("options", "array", "Possible answers")
	options.Items = &parameter{Type: "string"}
	return newTool("ask_caller", description, run, required("question", ""), options.or("choices")).alsoCalled("ask ask_user")
}

func extraTool(extra Tool) tool {
	return tool{
		Tool: model.Tool{Name: extra.Name, Description: extra.Description, Parameters: extra.Parameters},
		run: func(ctx context.Context, arguments []byte) (output, error) {
			return textOutput(extra.Run(ctx, arguments))
		},
	}
}
