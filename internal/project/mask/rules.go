package mask

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/text"
)

var (
	dependencyDirs = []string{"node_modules", "vendor", "site-packages", "dist-packages", ".venv", "venv"}
	credentialDirs = []string{".aws", ".ssh", ".gnupg"}
	// toolFiles names, for the directory of a tool, the file in which it keeps its login.
	toolFiles = map[string]string{
		".kube": "config", ".docker": "config.json", ".codex": "auth.json", ".gemini": "oauth_creds.json",
		".cargo": "credentials", "gh": "hosts.yml", ".gem": "credentials",
	}
	// loginFiles hold credentials wherever they are, also with a further part in their name, as in .dev.vars.staging.
	loginFiles = []string{
		".env", ".envrc", ".dev.vars", ".netrc", "_netrc", ".npmrc", ".pypirc", ".git-credentials", ".pgpass", ".my.cnf",
		".htpasswd", ".vault-token", ".s3cfg", ".boto", ".dockercfg", ".terraformrc", ".credentials", ".secrets",
	}
	// settingsFiles hold credentials if they are settings, and not code: secrets.yml, but not secrets.py.
	settingsFiles = []string{
		"credentials", "secrets", "secret", "kubeconfig", "client_secret", "service-account", "service_account",
		"serviceaccountkey", "application_default_credentials",
	}
	settingsExtensions = []string{".json", ".yml", ".yaml", ".toml", ".ini", ".cfg", ".conf", ".properties"}
	sshKeys            = []string{"id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"}
	keyExtensions      = []string{".pem", ".key", ".p12", ".pfx", ".p8", ".ppk", ".jks", ".kubeconfig"}
	sampleWords        = []string{"example", "sample", "template"}

	// A value that names a variable is no secret.
	npmCredential = regexp.MustCompile(`(?im)(_auth(token)?|_password|\bkey)[ \t]*=[ \t]*"?[^\s"$]|://[^/\s]+@`)
)

// place is what a directory's ancestors mean for the files in it.
type place struct {
	dependency, credentials, git bool
	// toolFile is the name that holds a login in this very directory, if it is a tool's.
	toolFile string
	// worktree is the path of a linked worktree of the tree's own repository that the directory is or lies in, or "".
	worktree string
}

func (p place) enter(name string) place {
	name = strings.ToLower(name)
	p.dependency = p.dependency || slices.Contains(dependencyDirs, name)
	p.credentials = p.credentials || anyOriginal(name, func(name string) bool { return slices.Contains(credentialDirs, name) })
	p.git = p.git || strings.HasSuffix(name, ".git")
	p.toolFile = toolFiles[name]
	return p
}

func placeOf(dir string) (p place) {
	for name := range strings.SplitSeq(dir, "/") {
		p = p.enter(name)
	}
	return p
}

// secretName reports whether a file's name is on the built-in list, or is a backup of one that is.
func (p place) secretName(name string) bool {
	if p.credentials {
		return !strings.HasSuffix(name, ".pub")
	}
	name = strings.ToLower(name)
	return anyOriginal(name, p.listed) && !anyOriginal(name, harmless)
}

// listed reports whether a name, in lower case, is on the built-in list itself.
func (p place) listed(name string) bool {
	extension := path.Ext(name)
	switch {
	case p.toolFile != "" && variantOf(name, p.toolFile):
		return true
	case extension == ".tfstate", strings.Contains(name, ".tfstate."), strings.HasPrefix(name, ".env."):
		return true
	case text.IsSource(name):
		return false
	case variantOf(name, loginFiles...):
		return true
	case p.dependency, p.git:
		// Packages ship keys for their tests, and a branch may have any name.
		return false
	case extension == ".env", strings.Contains(name, ".env."), extension == ".tfvars", strings.HasSuffix(name, ".tfvars.json"):
		return true
	case slices.Contains(keyExtensions, extension), variantOf(name, sshKeys...):
		return true
	case slices.Contains(settingsExtensions, extension):
		return variantOf(name, settingsFiles...)
	}
	return extension == "" && variantOf(name, "kubeconfig")
}

// variantOf reports whether a name is one of bases, or starts with one as a word of its own.
func variantOf(name string, bases ...string) bool {
	for _, base := range bases {
		if rest, found := strings.CutPrefix(name, base); found && (rest == "" || strings.ContainsAny(rest[:1], ".-_ ")) {
			return true
		}
	}
	return false
}

// harmless reports whether a name, in lower case, is that of a public key, an example or a description of types.
func harmless(name string) bool {
	extension := path.Ext(name)
	if extension == ".pub" || strings.HasSuffix(name, ".d.ts") || strings.HasSuffix(name, ".schema.json") {
		return true
	}
	if extension == ".env" || extension == ".tfvars" || slices.Contains(settingsExtensions, extension) {
		name = strings.TrimSuffix(name, extension)
	}
	return slices.Contains(sampleWords, name[strings.LastIndexAny(name, ".-_ ")+1:])
}

// SecretName reports whether a slash-separated path is on the built-in list, by its name alone.
func SecretName(file string) bool { return placeOf(path.Dir(file)).secretName(path.Base(file)) }
