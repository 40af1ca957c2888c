package e2e

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	. "github.com/paddock/paddock/internal/testenv"
)

// The TestReleased tests hold Paddock to what its releases offered. Each release has a baseline, in a directory
// of its name under testdata/released. A baseline is no snapshot: it is recorded once, from the release itself,
// and neither -update nor a second recording changes it. To add one, extract the release to a directory of its name:
//
//	go test ./internal/e2e -run=TestReleased -record-release=/path/to/NAME
var releaseToRecord = flag.String("record-release", "", "record a new baseline from the release in this directory")

const baselines = "testdata/released"

// releases returns the directory of each baseline.
func releases(t *testing.T) []string {
	dirs := Must(filepath.Glob(baselines + "/*"))(t)
	if len(dirs) == 0 {
		t.Fatal("there is no baseline in " + baselines)
	}
	return dirs
}

// recordBaseline adds a file to the baseline of the release that is being recorded.
func recordBaseline(t *testing.T, name, content string) {
	if t.Failed() {
		t.Fatal("nothing is recorded after a failure")
	}
	Check(t, writeOnce(filepath.Join(baselines, filepath.Base(*releaseToRecord), name), content))
}

// writeOnce fails if the file exists.
func writeOnce(path, content string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := file.WriteString(content); err != nil {
		return err
	}
	return file.Close()
}

// A surface is what a program was seen to offer, as a set of one-line statements. A later program may add to it.
type surface map[string]bool

// requires joins an object and a key that its user must give. That is the one statement which may go, and not come.
const requires = " requires "

func (s surface) add(format string, values ...any) { s[fmt.Sprintf(format, values...)] = true }

func (s surface) String() string { return strings.Join(slices.Sorted(maps.Keys(s)), "\n") + "\n" }

func parseSurface(text string) surface {
	s := surface{}
	for line := range strings.Lines(text) {
		s[strings.TrimSpace(line)] = true
	}
	return s
}

// corrected has what is said today, for each statement that was a wrong result.
var corrected = map[string]string{
	// An agent can keep a verifier from writing its reward, so that is a failed trial, and no error.
	"eval, no reward: exit code 3": "eval, no reward: exit code 0",
}

// breaks lists what a user of the released surface would miss in today's.
func breaks(released, today surface) []string {
	var found []string
	for statement := range released {
		if !today[statement] && !today[corrected[statement]] && !strings.Contains(statement, requires) {
			found = append(found, "lost: "+statement)
		}
	}
	for statement := range today {
		object, _, isRequirement := strings.Cut(statement, requires)
		if isRequirement && !released[statement] && released[object] {
			found = append(found, "new: "+statement)
		}
	}
	slices.Sort(found)
	return found
}

// holdToReleases compares a surface with the named file of every baseline, or records it.
func holdToReleases(t *testing.T, name string, today surface) {
	t.Helper()
	if *releaseToRecord != "" {
		recordBaseline(t, name, today.String())
		return
	}
	for _, release := range releases(t) {
		released := parseSurface(string(Must(os.ReadFile(filepath.Join(release, name)))(t)))
		for _, broken := range breaks(released, today) {
			t.Errorf("since %s, %s", filepath.Base(release), broken)
		}
	}
}

// A jsonSchema is the part of a JSON Schema that says which values are accepted.
type jsonSchema struct {
	Type       string
	Enum       []string
	Required   []string
	Properties map[string]jsonSchema
	Items      *jsonSchema
}

func (s surface) addSchema(path string, schema jsonSchema) {
	s.add("%s", path)
	s.add("%s takes type %s", path, schema.Type)
	for _, value := range schema.Enum {
		s.add("%s takes %q", path, value)
	}
	for _, key := range schema.Required {
		s.add("%s", path+requires+key)
	}
	for key, property := range schema.Properties {
		s.addSchema(path+"."+key, property)
	}
	if schema.Items != nil {
		s.addSchema(path+"[]", *schema.Items)
	}
}

// addValue adds the path and the type of every field of a decoded JSON value.
// An object with a type, such as an event, has paths of its own for each type.
func (s surface) addValue(path string, value any) {
	switch value := value.(type) {
	case nil:
		s.add("%s: null", path)
	case bool:
		s.add("%s: boolean", path)
	case float64:
		s.add("%s: number", path)
	case string:
		s.add("%s: string", path)
	case []any:
		s.add("%s: array", path)
		for _, item := range value {
			s.addValue(path+"[]", item)
		}
	case map[string]any:
		if kind, ok := value["type"].(string); ok {
			path += "(" + kind + ")"
		}
		s.add("%s: object", path)
		for key, field := range value {
			s.addValue(path+"."+key, field)
		}
	}
}

func TestReleasedBaselineIsNeverRewritten(t *testing.T) {
	path := filepath.Join(t.TempDir(), "v1", "results.txt")
	Check(t, writeOnce(path, "first"))
	Fails(t, writeOnce(path, "second"), "exists")
	Equal(t, string(Must(os.ReadFile(path))(t)), "first")
}

// A surfaceChange replaces old by new in a text. The check must then report want, or nothing if that is empty.
type surfaceChange struct{ name, old, new, want string }

func checkChanges(t *testing.T, original string, read func(text string) surface, changes []surfaceChange) {
	released := parseSurface(read(original).String())
	for _, change := range changes {
		t.Run(change.name, func(t *testing.T) {
			Equal(t, strings.Count(original, change.old), 1)
			found := breaks(released, read(strings.Replace(original, change.old, change.new, 1)))
			if change.want == "" {
				Equal(t, found, nil)
			} else if !slices.Contains(found, change.want) {
				t.Errorf("want %q in %q", change.want, found)
			}
		})
	}
}

func TestReleasedCheckOfArguments(t *testing.T) {
	const original = `{"type": "object", "required": ["id"], "properties": {
		"all": {"type": "boolean"},
		"mode": {"type": "string", "enum": ["a", "b"]},
		"id": {"type": "array", "items": {"type": "integer"}}}}`
	read := func(text string) surface {
		s := surface{}
		s.addSchema("wait", decode[jsonSchema](t, text))
		return s
	}
	checkChanges(t, original, read, []surfaceChange{
		{"dropped", `"all": {"type": "boolean"},`, "", "lost: wait.all"},
		{"other type", "boolean", "string", "lost: wait.all takes type boolean"},
		{"other type of item", "integer", "string", "lost: wait.id[] takes type integer"},
		{"value dropped", `, "b"`, "", `lost: wait.mode takes "b"`},
		{"newly required", `["id"]`, `["id", "all"]`, "new: wait requires all"},
		{"new and required", `["id"], "properties": {`, `["id", "x"], "properties": {"x": {},`, "new: wait requires x"},
		{"made optional", `["id"]`, `[]`, ""},
		{"new and optional", `"all":`, `"x": {"type": "object", "required": ["y"]}, "all":`, ""},
	})
}

func TestReleasedCheckOfResults(t *testing.T) {
	const original = `{"error": null, "count": 2, "events": [{"type": "a", "seq": 1}, {"type": "b", "seq": 2}]}`
	read := func(text string) surface {
		s := surface{}
		s.addValue("poll", decode[any](t, text))
		return s
	}
	checkChanges(t, original, read, []surfaceChange{
		{"dropped", `"count": 2,`, "", "lost: poll.count: number"},
		{"null left out", `"error": null,`, "", "lost: poll.error: null"},
		{"other type", `"count": 2`, `"count": "2"`, "lost: poll.count: number"},
		{"dropped from one type of event", `, "seq": 2`, "", "lost: poll.events[](b).seq: number"},
		{"added", `"count": 2`, `"count": 3, "more": true`, ""},
	})
}

func TestReleasedCheckOfCommands(t *testing.T) {
	const original = `Usage:
  paddock [command]

Available Commands:
  ls          List
  rm          Forget

Flags:
      --cd string   the directory, as for --other
  -f, --follow      follow
`
	read := func(text string) surface {
		s := surface{}
		s.addHelp("paddock", text)
		return s
	}
	checkChanges(t, original, read, []surfaceChange{
		{"command dropped", "  rm          Forget\n", "", "lost: paddock rm"},
		{"flag renamed", "--cd", "--dir", "lost: paddock --cd VALUE"},
		{"shorthand dropped", "-f,", "   ", "lost: paddock -f is --follow"},
		{"value needed", "--follow ", "--follow int ", "lost: paddock --follow"},
		{"reworded", "string   the directory, as for --other", "dir   where to work", ""},
	})
}
