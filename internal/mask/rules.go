package mask

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

var (
	dependencyDirs = []string{"node_modules", "vendor", "site-packages", "dist-packages", ".venv", "venv"}
	credentialDirs = []string{".aws", ".ssh"}
	sampleSuffixes = []string{".example", ".sample", ".template"}

	// A value that names a variable is no secret.
	npmCredential = regexp.MustCompile(`(?im)(_auth(token)?|_password|\bkey)[ \t]*=[ \t]*"?[^\s"$]|://[^/\s]+@`)
)

// place is what a directory's ancestors mean for the files in it.
type place struct{ dependency, credentials, git bool }

func (p place) enter(name string) place {
	name = strings.ToLower(name)
	return place{p.dependency || slices.Contains(dependencyDirs, name), p.credentials || slices.Contains(credentialDirs, name), p.git || strings.HasSuffix(name, ".git")}
}

func placeOf(dir string) (p place) {
	for name := range strings.SplitSeq(dir, "/") {
		p = p.enter(name)
	}
	return p
}

var (
	urlCredential = regexp.MustCompile(`(?i)\b((?:https?|ftps?)://)[^/\s"]*@|(://)[^/\s":]*:[^/\s"]*@`)
	gitCredential = regexp.MustCompile(`(?im)^[ \t]*(\[[^\]\n]*\][ \t]*)?(?:extraheader|helper|[a-z-]*(?:pass|password|token|secret))[ \t]*=(?:.*\\\r?\n)*.*$`)
)

// gitConfig reports whether a file is a git configuration, which can hold credentials.
func (p place) gitConfig(name string) bool {
	return p.git && (name == "config" || name == "config.worktree")
}

// scrub returns a git configuration without its credentials.
func scrub(config string) string {
	return gitCredential.ReplaceAllString(urlCredential.ReplaceAllString(config, "$1$2"), "$1")
}

// secretName reports whether a file's name is on the built-in list.
func (p place) secretName(name string) bool {
	// An editor's backup is as secret as the file.
	name = strings.TrimSuffix(strings.ToLower(name), "~")
	switch name {
	case ".env", ".netrc", "_netrc", ".npmrc", ".pypirc", ".git-credentials":
		return true
	case "id_rsa", "id_dsa", "id_ecdsa", "id_ed25519":
		return p.credentials || !p.dependency
	}
	switch extension := path.Ext(name); {
	case p.credentials, extension == ".tfstate", strings.Contains(name, ".tfstate."):
		return true
	case strings.HasPrefix(name, ".env."):
		return !slices.Contains(sampleSuffixes, extension)
	default:
		return !p.dependency && (extension == ".pem" || extension == ".key" || extension == ".p12")
	}
}

// SecretName reports whether a slash-separated path is on the built-in list, by its name alone.
func SecretName(file string) bool { return placeOf(path.Dir(file)).secretName(path.Base(file)) }
