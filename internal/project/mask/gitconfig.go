package mask

import "regexp"

var (
	urlCredential = regexp.MustCompile(`(?i)\b((?:https?|ftps?)://)[^/\s"]*@|(://)[^/\s":]*:[^/\s"]*@`)
	gitCredential = regexp.MustCompile(`(?im)^[ \t]*(\[[^\]\n]*\][ \t]*)?` +
		`(?:extraheader|helper|[a-z-]*(?:pass|password|token|secret))[ \t]*=(?:.*\\\r?\n)*.*$`)
)

// gitConfig reports whether a file is a git configuration, which can hold credentials.
func (p place) gitConfig(name string) bool {
	return p.git && (name == "config" || name == "config.worktree")
}

// scrub returns a git configuration without its credentials.
func scrub(config string) string {
	config = urlCredential.ReplaceAllString(config, "$1$2")
	return gitCredential.ReplaceAllString(config, "$1")
}
