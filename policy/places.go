package policy

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tailscale/hujson"
)

// replaceSource starts the image's source afresh, and keeps what is built on top of it.
func replaceSource(p *Policy, f *file, value string) error {
	if len(slices.DeleteFunc([]string{"image.name", "image.dockerfile", "image.devcontainer"}, func(key string) bool { return f.lines[key] == 0 })) > 1 {
		return errors.New("excludes the other two of name, dockerfile and devcontainer; keep one")
	}
	p.Image = Image{Setup: p.Image.Setup, Inputs: p.Image.Inputs, Caches: p.Image.Caches, Dir: cmp.Or(p.Image.Dir, f.dir)}
	for _, key := range []string{"image.name", "image.dockerfile", "image.devcontainer"} {
		delete(p.origins, key)
	}
	return require(strings.TrimSpace(value) != "", "is empty%s; give a value, or remove the line", "")
}

func setImageName(p *Policy, f *file) (bool, error) {
	err := replaceSource(p, f, f.Image.Name)
	p.Image.Name = strings.TrimSpace(f.Image.Name)
	return true, err
}

// pinned reads a file that a key names, and binds trust to its content.
func pinned(image *Image, name string) (string, error) {
	content, err := readText(name)
	if err != nil {
		return "", fmt.Errorf("cannot be read: %w", err)
	}
	image.file += fmt.Sprintf("%s (sha256 %x) ", name, sha256.Sum256([]byte(content)))
	return content, nil
}

func setDockerfile(p *Policy, f *file) (_ bool, err error) {
	if err := replaceSource(p, f, f.Image.Dockerfile); err != nil {
		return true, err
	}
	p.Image.Context = f.dir
	p.Image.Dockerfile, err = pinned(&p.Image, f.resolve(f.Image.Dockerfile))
	return true, cmp.Or(err, require(strings.TrimSpace(p.Image.Dockerfile) != "", "names %s, which is empty", f.Image.Dockerfile))
}

func setDevcontainer(p *Policy, f *file) (bool, error) {
	if err := replaceSource(p, f, f.Image.Devcontainer); err != nil {
		return true, err
	}
	name := f.resolve(f.Image.Devcontainer)
	content, err := pinned(&p.Image, name)
	if err != nil {
		return true, err
	}
	var spec struct {
		Image, DockerFile, Context string
		Build                      struct {
			Dockerfile, Context, Target string
			Args                        map[string]string
		}
	}
	standard, err := hujson.Standardize([]byte(content))
	if err = cmp.Or(err, json.Unmarshal(standard, &spec)); err != nil {
		return true, fmt.Errorf("names %s: %w", name, err)
	}
	p.Image.devcontainer = true
	dockerfile := cmp.Or(spec.Build.Dockerfile, spec.DockerFile)
	switch variables := fmt.Sprint(spec); {
	case strings.Contains(variables, "${"):
		return true, fmt.Errorf("names %s, whose image or build uses a ${variable}, which Paddock does not expand; use image.name or image.dockerfile", name)
	case dockerfile != "":
		p.Image.Context = filepath.Join(filepath.Dir(name), cmp.Or(spec.Build.Context, spec.Context))
		p.Image.Target, p.Image.Args = spec.Build.Target, spec.Build.Args
		p.Image.Dockerfile, err = pinned(&p.Image, filepath.Join(filepath.Dir(name), dockerfile))
		return true, cmp.Or(err, require(strings.TrimSpace(p.Image.Dockerfile) != "", "leads to %s, which is empty", dockerfile))
	case spec.Image == "":
		return true, fmt.Errorf(`names %s, which has neither "image" nor "build"; Compose is not supported, so use image.name or image.dockerfile`, name)
	}
	p.Image.Name = spec.Image
	return true, nil
}

func showImageFile(devcontainer bool) func(*Policy) string {
	return func(p *Policy) string {
		if p.Image.devcontainer != devcontainer {
			return `""`
		}
		return strconv.Quote(strings.TrimSpace(p.Image.file))
	}
}

// resolve makes a path absolute: from the home directory after "~/", else from the file's directory.
func (f *file) resolve(name string) string {
	name = strings.TrimSpace(name)
	if home, err := os.UserHomeDir(); err == nil && (name == "~" || strings.HasPrefix(name, "~/")) {
		return filepath.Join(home, name[1:])
	}
	if filepath.IsAbs(name) {
		return filepath.Clean(name)
	}
	return filepath.Join(filepath.Dir(f.path), name)
}

// setMounts follows symlinks at once, so that trust is given to where a source really is.
func setMounts(p *Policy, f *file) (bool, error) {
	p.Mounts = slices.Clip(p.Mounts)
	for _, m := range f.Mounts {
		if strings.TrimSpace(m.Source) == "" || m.Target == "" {
			return true, errors.New("needs both source and target")
		}
		source := f.resolve(m.Source)
		if actual, err := filepath.EvalSymlinks(source); err == nil {
			source = actual
		}
		p.Mounts = append(p.Mounts, Mount{source, strings.TrimSpace(m.Target)})
	}
	return len(f.Mounts) > 0, nil
}

func showMounts(p *Policy) string {
	var shown []string
	for _, m := range p.Mounts {
		shown = append(shown, fmt.Sprintf("{source = %q, target = %q}", m.Source, m.Target))
	}
	return "[" + strings.Join(shown, ", ") + "]"
}

var reservedTarget = regexp.MustCompile(`^/(\.paddock|proc|sys|dev)(/|$)|^/(|tmp|etc|usr|bin|lib|var)$`)

func checkTarget(target string) error {
	return require(path.IsAbs(target) && !strings.ContainsAny(target, "\x00\n") && !reservedTarget.MatchString(path.Clean(target)),
		"has %q; give an absolute path in the sandbox that is no system directory", target)
}

var variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

func checkEnv(p *Policy) (err error) {
	for _, name := range slices.Sorted(maps.Keys(p.Env)) {
		err = cmp.Or(err, require(variableName.MatchString(name) && !strings.Contains(p.Env[name], "\x00"), "has %q, which cannot be a variable; use letters, digits and underscores", name))
	}
	return err
}

func showEnv(p *Policy) string {
	var shown []string
	for _, name := range slices.Sorted(maps.Keys(p.Env)) {
		shown = append(shown, fmt.Sprintf("%s = %q", name, p.Env[name]))
	}
	return "{" + strings.Join(shown, ", ") + "}"
}
