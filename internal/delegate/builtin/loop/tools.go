package loop

import (
	"context"
	"slices"

	"github.com/paddock/paddock/internal/model"
)

const bashTool = "run_bash"

// What other harnesses call a file and a directory.
const (
	fileAliases = "file_path file filename target_file absolute_path relative_path"
	dirAliases  = "dir directory dir_path folder target_directory relative_path"
)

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
		offset, limit, err := a.lines()
		if err != nil {
			return output{}, mistake{err}
		}
		return textOutput(box.ReadFile(ctx, a.Path, offset, limit))
	}
	return reading(newTool("read_file", "Get the contents of a file, with line numbers.", run,
		required("path", "Such as src/app.js").or(fileAliases),
		optional("offset", "integer", "Only for long files: first line").or("start_line line_start from_line start"),
		optional("limit", "integer", "Only for long files: most lines").or("max_lines num_lines n_lines line_count"),
		unlisted("end_line", "integer").or("line_end to_line end"),
		unlisted("view_range", "array").or("line_range"),
	)).alsoCalled("read cat view view_file open_file read_text_file")
}

func listTool(box Sandbox) tool {
	run := func(ctx context.Context, a readArgs) (output, error) {
		return textOutput(box.ListDir(ctx, a.Path))
	}
	return reading(newTool("list_dir", "List a directory.", run,
		optional("path", "string", "Default: the working directory").or(dirAliases),
	)).alsoCalled("ls list list_directory list_files")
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
	)).alsoCalled("glob find file_search glob_file_search")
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
	)).alsoCalled("rg ripgrep search grep_search grep_files search_file_content")
}

func shellTool(box Sandbox) tool {
	run := func(ctx context.Context, a bashArgs) (output, error) {
		script, err := a.script()
		if err != nil {
			return output{}, mistake{err}
		}
		if a.Background {
			return textOutput(box.Background(ctx, script, a.timeout()))
		}
		printed, code, err := box.Shell(ctx, script, a.timeout())
		if err != nil {
			return output{}, err
		}
		return output{text: printed, exitCode: &code}, nil
	}
	const description = "Run a bash command. Each call starts afresh in the working directory."
	return newTool(bashTool, description, run, bashParameters()...).alsoCalled(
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
	return newTool("write_file", "Create a file, or replace all of it.", run,
		required("path", "").or(fileAliases),
		required("content", "").or("contents text file_text file_content"),
		unlisted("append", "boolean"),
		unlisted("dry_run", "boolean"),
		unlisted("line", "integer").or("start_line insert_line line_number offset"),
		unlisted("mode", "string"),
		unlisted("encoding", "string"),
	).alsoCalled("write create_file write_to_file save_file")
}

func editTool(files editor) tool {
	run := func(ctx context.Context, a writeArgs) (output, error) {
		if err := a.check(); err != nil {
			return output{}, mistake{err}
		}
		return textOutput(files.EditFile(ctx, a.Path, a.Old, a.New, a.All))
	}
	return newTool("edit_file", "Replace exact text in a file.", run,
		required("path", "").or(fileAliases),
		required("old_text", "Must occur once; without line numbers").or("old_string old_str old search find"),
		required("new_text", "").or("new_string new_str new replace replacement"),
		optional("replace_all", "boolean", "").or("all allow_multiple"),
		unlisted("dry_run", "boolean"),
	).alsoCalled("edit replace str_replace search_replace")
}

func fetchTool(web browser) tool {
	run := func(ctx context.Context, a fetchArgs) (output, error) {
		return textOutput(web.Fetch(ctx, a.URL))
	}
	fetch := newTool("fetch_content", "Get the text of a web page.", run, required("url", "").or("uri"))
	return reading(fetch).alsoCalled("fetch web_fetch fetch_url")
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
