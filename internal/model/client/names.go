package client

import (
	"cmp"
	"slices"

	"github.com/paddock/paddock/internal/model"
	"github.com/paddock/paddock/internal/text"
)

var (
	// nameAtStart takes a name out of its quotes, its namespace and its number.
	nameAtStart = text.Pattern(`^[\s"'` + "`" + `]*(?:[\w-]+[.:/])?([A-Za-z][\w-]*)(?::\d+)?(?s:(.*))`)
	// meaninglessRest matches what may follow a name and mean nothing: markup, or only punctuation.
	meaninglessRest = text.Pattern(`^(\(\))?[\s"'` + "`" + `.,:>]*(<[^{=]*)?$`)
	// channel is left of gpt-oss's markup where a server drops its special tokens.
	channel   = text.Pattern(`(commentary|analysis|json)+$`)
	oddInName = text.Pattern(`[^\w-]+`)
)

// toolName returns the name of the tool that a model means. If that is not clear, it returns one that endpoints take back.
func toolName(written string, tools []model.Tool) string {
	if slices.ContainsFunc(tools, func(tool model.Tool) bool { return tool.Name == written }) {
		return written
	}
	if parts := nameAtStart().FindStringSubmatch(written); parts != nil && meaninglessRest().MatchString(parts[2]) {
		bare := text.Folded(parts[1])
		for _, name := range []string{bare, channel().ReplaceAllString(bare, "")} {
			if meant := onlyToolCalled(name, tools); meant != "" {
				return meant
			}
		}
	}
	const longest = 64
	return cmp.Or(text.Head(oddInName().ReplaceAllString(written, "_"), longest), "unnamed")
}

// onlyToolCalled returns the tool that a folded name stands for, also if it came twice, or "" unless there is just one.
func onlyToolCalled(name string, tools []model.Tool) string {
	var owners, aliased []string
	for _, tool := range tools {
		own := text.Folded(tool.Name)
		if name == own || name == own+own {
			owners = append(owners, tool.Name)
		}
		if slices.ContainsFunc(tool.Aliases, func(alias string) bool { return text.Folded(alias) == name }) {
			aliased = append(aliased, tool.Name)
		}
	}
	if owners == nil {
		owners = aliased
	}
	if len(owners) != 1 {
		return ""
	}
	return owners[0]
}
