package policy

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// imageSources are the keys that say where an image comes from.
var imageSources = []string{"image.name", "image.dockerfile", "image.devcontainer"}

// replaceSource starts the image's source afresh, and keeps what is built on top of it.
func replaceSource(p *Policy, f *file, value string) error {
	given := 0
	for _, key := range imageSources {
		if f.lines[key] != 0 {
			given++
		}
		delete(p.origins, key)
	}
	if given > 1 {
		return errors.New("excludes the other two of name, dockerfile and devcontainer; keep one")
	}
	if strings.TrimSpace(value) == "" {
		return errors.New("is empty; give a value, or remove the line")
	}
	p.Image = Image{
		Platform:   p.Image.Platform,
		Toolchains: p.Image.Toolchains,
		Secrets:    p.Image.Secrets,
		Sources:    p.Image.Sources,
		Setup:      p.Image.Setup,
		Inputs:     p.Image.Inputs,
		Caches:     p.Image.Caches,
		Dir:        cmp.Or(p.Image.Dir, f.dir),
	}
	return nil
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

func setDockerfile(p *Policy, f *file) (bool, error) {
	if err := replaceSource(p, f, f.Image.Dockerfile); err != nil {
		return true, err
	}
	content, err := pinned(&p.Image, f.resolve(f.Image.Dockerfile))
	if err != nil {
		return true, err
	}
	if strings.TrimSpace(content) == "" {
		return true, fmt.Errorf("names %s, which is empty", f.Image.Dockerfile)
	}
	p.Image.Dockerfile = content
	p.Image.Context = f.dir
	return true, nil
}

// architectures are those for which the guest can be compiled.
var architectures = []string{"amd64", "arm64", "386", "arm", "ppc64le", "riscv64", "s390x"}

func checkPlatform(p *Policy) error {
	if p.Image.Platform == "" {
		return nil
	}
	rest, isLinux := strings.CutPrefix(p.Image.Platform, "linux/")
	arch, variant, hasVariant := strings.Cut(rest, "/")
	isVariant, _ := path.Match("v[1-9]", variant)
	if !isLinux || !slices.Contains(architectures, arch) || hasVariant && !isVariant {
		return fmt.Errorf(`is %q; give one such as "linux/amd64" or "linux/arm64/v8", with one of the architectures %s`,
			p.Image.Platform, strings.Join(architectures, ", "))
	}
	return nil
}

func checkInput(glob string) error {
	leadsOut := path.IsAbs(glob) || slices.Contains(strings.Split(glob, "/"), "..")
	if leadsOut || !doublestar.ValidatePattern(glob) {
		return fmt.Errorf("has %q; give a glob below the policy's directory", glob)
	}
	return nil
}

// checkCache takes a path in the image, or one in the project whose last part is no glob.
func checkCache(cache string) error {
	if path.IsAbs(cache) {
		return checkTarget(cache)
	}
	_, errGlob := path.Match(cache, "")
	parts := strings.Split(path.Clean(cache), "/")
	isPlace := !slices.Contains(parts, "..") && parts[0] != "." && !strings.HasPrefix(cache, "~")
	if errGlob != nil || !isPlace || strings.Contains(cache, "**") ||
		strings.ContainsAny(path.Base(cache), "*?[") || strings.ContainsAny(cache, "\\\x00\n") {
		return fmt.Errorf(`has %q; give an absolute path in the sandbox, `+
			`or one below the policy's directory such as "node_modules" or "packages/*/node_modules"`, cache)
	}
	return nil
}

// checkSecretName does not repeat a wrong entry, which may be the secret itself.
func checkSecretName(name string) error {
	if !variableName.MatchString(name) {
		return errors.New(`has an entry that is not the name of a variable; give only the name, such as "PKG_TOKEN"`)
	}
	return nil
}

func showImageFile(devcontainer bool) func(*Policy) string {
	return func(p *Policy) string {
		if p.Image.devcontainer != devcontainer {
			return `""`
		}
		return strconv.Quote(strings.TrimSpace(p.Image.file))
	}
}
