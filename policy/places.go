package policy

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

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
	if !path.IsAbs(target) || strings.ContainsAny(target, "\x00\n") || reservedTarget.MatchString(path.Clean(target)) {
		return fmt.Errorf("has %q; give an absolute path in the sandbox that is no system directory", target)
	}
	return nil
}

func checkMounts(p *Policy) error {
	for _, m := range p.Mounts {
		if err := checkTarget(m.Target); err != nil {
			return err
		}
	}
	return nil
}

var variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

func checkVariables(env map[string]string) error {
	for _, name := range slices.Sorted(maps.Keys(env)) {
		if !variableName.MatchString(name) || strings.Contains(env[name], "\x00") {
			return fmt.Errorf("has %q, which cannot be a variable; use letters, digits and underscores", name)
		}
	}
	return nil
}

// setEnv makes a new map, since the earlier one may be the caller's.
func setEnv(p *Policy, f *file) (bool, error) {
	merged := map[string]string{}
	maps.Copy(merged, p.Env)
	maps.Copy(merged, f.Env)
	p.Env = merged
	return len(f.Env) > 0, nil
}

func showVariables(env map[string]string) string {
	var shown []string
	for _, name := range slices.Sorted(maps.Keys(env)) {
		shown = append(shown, fmt.Sprintf("%s = %q", name, env[name]))
	}
	return "{" + strings.Join(shown, ", ") + "}"
}
