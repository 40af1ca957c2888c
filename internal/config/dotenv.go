package config

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/joho/godotenv"

	"github.com/paddock/paddock/internal/text"
)

// dotenvSettings are the variables of Paddock's own that .env can set.
var dotenvSettings = []string{
	"DELEGATE_BASE_URL", "DELEGATE_MODEL", "DELEGATE_API_KEY", "DELEGATE_CONTEXT_TOKENS", "DELEGATE_MAX_CONCURRENCY",
	"PADDOCK_IMAGE", "PADDOCK_HTTP_TOKEN",
}

var variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

func parseDotenv(content string) (map[string]string, error) {
	// Line by line first: the library's errors name no line, and quote the rest of the file, keys included.
	setOnLine := map[string]int{}
	for i, line := range strings.Split(content, "\n") {
		parsed, err := godotenv.Unmarshal(line)
		names := slices.Collect(maps.Keys(parsed))
		if err != nil || len(names) > 1 || len(names) == 1 && !variableName.MatchString(names[0]) {
			return nil, fmt.Errorf("line %d: write NAME=value, on one line, with any quote closed", i+1)
		}
		for _, name := range names {
			if setOnLine[name] > 0 {
				return nil, fmt.Errorf("line %d: %s is already set on line %d; keep one", i+1, name, setOnLine[name])
			}
			if err := checkSetting(name); err != nil {
				return nil, fmt.Errorf("line %d: %w", i+1, err)
			}
			setOnLine[name] = i + 1
		}
	}
	return godotenv.Unmarshal(content)
}

// checkSetting refuses a name that looks like a setting but would have no effect.
func checkSetting(name string) error {
	if slices.Contains(dotenvSettings, name) {
		return nil
	}
	upper := strings.ToUpper(name)
	namesKey := strings.HasSuffix(name, "_KEY")
	switch {
	case strings.HasPrefix(upper, "DELEGATE_") && !namesKey, slices.Contains(dotenvSettings, upper):
		return fmt.Errorf("unknown setting %s; the nearest is %s", name, text.Nearest(name, dotenvSettings))
	case strings.HasPrefix(upper, "PADDOCK_"), strings.HasPrefix(upper, "DOCKER_"):
		return fmt.Errorf("%s is read only from the real environment; set it there", name)
	}
	return nil
}
