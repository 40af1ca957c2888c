//go:build linux

package filetools

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/paddock/paddock/internal/text"
)

// Models write paths as they would in a shell, an editor or another system. A path that exists is always taken as it is.

var (
	homePrefix  = text.Pattern(`^(?:~|\$HOME|\$\{HOME\})(?:/|$)`)
	drivePrefix = text.Pattern(`^([A-Za-z]):/`)
	// lineSuffix is how an editor or a compiler points into a file.
	lineSuffix = text.Pattern(`(?::\d+){1,2}(?:-\d+)?$|#L\d+(?:-L?\d+)?$`)
)

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// Meant returns the path that a model means. Root is the working directory.
func Meant(root, written string) string {
	if written == "" || exists(written) {
		return written
	}
	path := respell(root, written)
	guesses := []string{path, strings.TrimPrefix(path, "@"), lineSuffix().ReplaceAllString(path, "")}
	if inProject, found := afterRootName(root, path); found {
		guesses = append(guesses, inProject)
	}
	for _, guess := range guesses {
		if exists(guess) {
			return guess
		}
	}
	return path
}

// MeantToWrite is Meant for a file that need not exist. It refuses a new path that can be read in two ways.
func MeantToWrite(root, written string) (string, error) {
	path := respell(root, written)
	if exists(written) {
		return written, nil
	}
	if exists(path) || strings.HasPrefix(path, "./") {
		return path, nil
	}
	if bare := lineSuffix().ReplaceAllString(strings.TrimPrefix(path, "@"), ""); exists(bare) {
		return "", fmt.Errorf("%s was not written, since it seems to mean %s; give that path, or for a new file, ./%s",
			written, bare, path)
	}
	inProject, found := afterRootName(root, path)
	if !found {
		return path, nil
	}
	hasFolder := strings.Contains(inProject, "/") && exists(filepath.Dir(inProject))
	// A project may have a package of its own name, so that alone is no mistake.
	if hasFolder || exists(inProject) || strings.HasPrefix("/"+path, root+"/") {
		return "", fmt.Errorf("%s was not written, since it seems to mean %s in the working directory; "+
			"give that path, or to make a new folder, ./%s", written, inProject, strings.TrimPrefix(path, "/"))
	}
	return path, nil
}

// respell mends what nobody would mean as a part of a name.
func respell(root, written string) string {
	path := strings.TrimSpace(written)
	if last := len(path) - 1; last > 0 && path[0] == path[last] && strings.ContainsAny(path[:1], "\"'`") {
		path = path[1:last]
	}
	path = strings.NewReplacer(`\ `, " ", `\[`, "[", `\]`, "]", `\(`, "(", `\)`, ")", `\`, "/").Replace(path)
	path = strings.TrimPrefix(path, "file://")
	if drive := drivePrefix().FindStringSubmatch(path); drive != nil {
		return "/" + strings.ToLower(drive[1]) + path[2:]
	}
	if prefix := homePrefix().FindString(path); prefix != "" {
		return fromHome(root, path[len(prefix):])
	}
	// A short root such as /app could as well be a folder's name.
	if strings.Count(root, "/") > 1 && strings.HasPrefix("/"+path+"/", root+"/") {
		return "/" + path
	}
	return path
}

// fromHome takes ~/code/shop/a.py for a file of the project if that is /home/someone/code/shop.
// Any other path is in the sandbox's own home, as it is for a command.
func fromHome(root, below string) string {
	if inProject, found := afterRootName(root, below); found {
		return filepath.Join(root, inProject)
	}
	return filepath.Join(os.Getenv("HOME"), below)
}

// afterRootName returns the rest of a path whose start stands for the working directory: a slash alone,
// or the last names of that directory. It finds nothing if that start is really there.
func afterRootName(root, path string) (rest string, found bool) {
	if rest, isAbsolute := strings.CutPrefix(path, "/"); isAbsolute {
		top, _, _ := strings.Cut(rest, "/")
		return rest, !exists("/" + top)
	}
	for end := root; strings.Contains(end, "/"); {
		_, end, _ = strings.Cut(end, "/")
		if rest, found := strings.CutPrefix(path, end+"/"); found && !exists(end) {
			return rest, true
		}
	}
	return "", false
}
