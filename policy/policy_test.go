package policy

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pelletier/go-toml/v2"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"pgregory.net/rapid"

	. "github.com/paddock/paddock/internal/testenv"
)

func TestMain(m *testing.M) { Main(m) }

const everyKey = `mode = "staged"
max_mode = "read-write"
tools = ["read", "grep"]
hide = ["secrets/"]
protect = ["./migrations/"]
unhide = [".env.test"]
unprotect = [".vscode"]
mount_repository = true
verify = "go test ./..."
verify_reports = ["out/*.xml"]
known_failures = [" TestMail "]
[image]
name = "golang:1.26"
setup = ["go mod download"]
inputs = ["go.mod"]
caches = ["/go/pkg/mod"]
[network]
allow = ["docs.example.com", "*.example.org:8443"]
[limits]
memory = "1GiB"
cpus = 2
pids = 256
disk = "512MiB"
command_timeout = "90s"
timeout = "1h"
max_iterations = 200
max_cost_usd = 5.0
verify_timeout = "5m"
[env]
Go_Flags = "-mod=mod"
[[mounts]]
source = "data"
target = "/fixtures"
[services.DB]
image = "postgres:17"
env = { Pass = "a", PASS = "b" }
port = 5432
ready = "pg_isready"
command = ["-c", "fsync=off"]
`

func trusted([]Widening) bool { return true }

func TestEveryKey(t *testing.T) {
	for _, content := range []string{everyKey, "\uFEFF" + strings.NewReplacer("\n", " \r\n", "[limits]", "[Limits]", "verify", "VERIFY", `"staged"`, `"Staged "`).Replace(everyKey)} {
		dir := Dir(t, Files{FileName: content})
		p := Must(Load(dir, Options{Trusted: trusted}))(t)
		Contains(t, p.String(), `limits.memory = "1GiB"`, FileName+":20\n", `image.dockerfile = ""                        # default`)
		p.origins = nil
		Equal(t, p, Policy{
			Mode: Staged, MaxMode: ReadWrite, Tools: []string{"read_file", "grep"}, MountRepository: true, Verify: "go test ./...",
			VerifyDir: dir, VerifyReports: []string{"out/*.xml"}, KnownFailures: []string{"TestMail"},
			Hide: []Pattern{{dir, "secrets/"}}, Protect: []Pattern{{dir, "/migrations/"}}, Unhide: []Pattern{{dir, ".env.test"}}, Unprotect: []Pattern{{dir, ".vscode"}},
			Image:  Image{Name: "golang:1.26", Setup: []string{"go mod download"}, Inputs: []string{"go.mod"}, Caches: []string{"/go/pkg/mod"}, Dir: dir},
			Allow:  []string{"docs.example.com", "*.example.org:8443"},
			Limits: Limits{1 << 30, 2, 256, 512 << 20, 90 * time.Second, 5 * time.Minute, time.Hour, 200, 5},
			Env:    map[string]string{"Go_Flags": "-mod=mod"}, Mounts: []Mount{{dir + "/data", "/fixtures"}},
			Services: map[string]Service{"db": {"postgres:17", map[string]string{"Pass": "a", "PASS": "b"}, 5432, "pg_isready", []string{"-c", "fsync=off"}}},
		})
	}
}

func TestMistakesNameTheLineAndTheRemedy(t *testing.T) {
	for content, want := range map[string]string{
		"\n[netwrok]\nallow = []":               `line 2: unknown key "netwrok"; the nearest is "network"`,
		"[limits]\nhide = ['x']":                `line 2: unknown key "limits.hide"; the nearest is "hide"`,
		"limits = {memroy = '1g'}":              `the nearest is "limits.memory"`,
		"mounts = [{source = 'a', ro = false}]": `unknown key "mounts.ro"`,
		`"limits.pids" = 100`:                   "unknown key",
		"hide = ['a']\nHide = []":               `line 2: "Hide" is also written "hide", on line 1`,
		"hide = ['a']\nhide = []":               "line 2: ",
		"\nhide = 'secrets/'":                   "line 2: hide must be a list of strings",
		"hide = [\n'a',\n1]":                    "line 3: hide must be a list of strings",
		"hide = ['secrets\\prod']":              "forward slashes",
		"hide = ['*.{pem,crt}']":                "no braces",
		"mode = “staged”":                       "straight quotes",
		"mode = 'readonly'":                     `line 1: mode is an unknown mode "readonly"`,
		"mode = 'read-write'":                   "set max_mode too",
		"tools = ['run_bsh']":                   `the nearest is "run_bash"`,
		"[limits]\nmemory = 512":                "line 2: limits.memory must be a size in quotes",
		"[limits]\nmemory = '512'":              `must be at least "64MiB"`,
		"[limits]\ntimeout = '0'":               "must be at least",
		"[limits]\nmax_cost_usd = nan":          "must be at least",
		"[limits]\ncpus = inf":                  "must be at least",
		"[network]\nallow = ['https://a.com']":  "no scheme or path",
		"[network]\nallow = ['*']":              "not a host",
		"[image]\nname = 'a'\ndockerfile = 'b'": "keep one",
		"[image]\ndockerfile = 'absent'":        "cannot be read",
		"[image]\ninputs = ['../x']":            "below the policy's directory",
		"[[mounts]]\nsource = 'a'":              "both source and target",
		"image.caches = ['/proc/x']":            "no system directory",
		"[env]\n'A B' = 'x'":                    "cannot be a variable",
		"[env]\nCI = true":                      "line 2: env must be a table of strings",
		"[services.db]\nimage = 'a'":            `"db", which needs the port`,
		"[services.db]\nport = 1":               `"db", which has no image`,
		"[services.db]\nports = [1]":            `line 2: unknown key "services.db.ports"; the nearest is "services.db.port"`,
		"[services.db]\nport = '1'":             "line 2: services.db.port must be a whole number",
		"[services.db]\ncommand = 'a b'":        "line 2: services.db.command must be a list",
		"[services.db.env]\nA = 1":              "must be",
		"[services.db]\nenv = {A = 1}":          "line 2: services.db.env must be a table of strings",
		"[services]\nimage = 'a'":               "line 2: services must be [services.NAME] tables",
		"[services.db]\n[services.DB]":          "use one spelling",
		"[services.'a b']":                      "cannot be its host name",
		"[services.localhost]":                  "cannot be its host name",
		strings.Repeat("#", maxFile+1):          "256 KiB",
	} {
		p, err := Load(Dir(t, Files{FileName: content}), Options{Trusted: trusted})
		Fails(t, err, FileName, want)
		Fails(t, p.Validate())
	}
	_, err := Load(Dir(t, Files{".Paddock.toml": ""}), Options{})
	Fails(t, err, "rename it")
}

func TestOrderAndTrust(t *testing.T) {
	top := Dir(t, Files{
		"config.toml": "roots = []\n[policy]\nmode = 'staged'\nhide = ['user']\nnetwork.allow = ['example.com']\n", FileName: "above the repository",
		"repo/.git/HEAD": "", "repo/" + FileName: "max_mode = 'read-only'\nhide = ['root']\nlimits.pids = 100", "repo/a/" + FileName: "hide = ['a']\nnetwork.allow = []",
		"repo/b/" + FileName: "limits.pids = 101\nlimits.memory = '1g'\nhide = ['!root']",
	})
	options := Options{UserFile: top + "/config.toml"}
	p := Must(Load(top+"/repo/a", options))(t)
	Equal(t, fmt.Sprint(p.Mode, p.Limits.Pids, p.Allow), "read-only100 []")
	Equal(t, p.Hide, []Pattern{{top + "/repo", "user"}, {top + "/repo", "root"}, {top + "/repo/a", "a"}})
	_, err := p.Choose(Staged, nil)
	Fails(t, err, "wider than the policy's max_mode", "repo/"+FileName+":1")
	_, err = Load(top+"/repo/b", options)
	Fails(t, err, "(hide, limits.pids)", "paddock policy trust --cd '"+top+"/repo/b'")
}

func TestDevcontainer(t *testing.T) {
	dir := Dir(t, Files{FileName: "image.devcontainer = '.devcontainer/devcontainer.json'", ".devcontainer/Dockerfile": "FROM one",
		".devcontainer/devcontainer.json": `{ // comment
		"build": {"dockerfile": "Dockerfile", "context": "..", "args": {"V": "1"}}, "mounts": ["${localEnv:HOME}"], }`})
	image := Must(Load(dir, Options{Trusted: trusted}))(t).Image
	Equal(t, fmt.Sprint(image.Dockerfile, image.Context, image.Args), "FROM one"+dir+"map[V:1]")
	widening := func() string {
		_, err := Load(dir, Options{})
		untrusted, _ := errors.AsType[*UntrustedError](err)
		return untrusted.Widenings[0].Value
	}
	before := widening()
	Put(t, dir, Files{".devcontainer/Dockerfile": "FROM two"})
	Equal(t, widening() == before, false)
	t.Setenv("ZONE", "the user's own")
	Put(t, dir, Files{".devcontainer/devcontainer.json": `{"features": {"example.com/node:1": {}}, "build": {"dockerfile": "Dockerfile",
		"context": "${localWorkspaceFolder}", "args": {"TZ": "${localEnv:ZONE:UTC}", "NONE": "${localEnv:ZONE}"}}}`})
	expanded := Must(Load(dir, Options{Trusted: trusted}))(t)
	Equal(t, fmt.Sprint(expanded.Image.Context, expanded.Image.Args), dir+"map[NONE: TZ:UTC]")
	Contains(t, expanded.String(), `does not get the devcontainer's features, "example.com/node:1"`)
	Put(t, dir, Files{".devcontainer/devcontainer.json": `{"dockerComposeFile": "c.yml"}`})
	_, err := Load(dir, Options{})
	Fails(t, err, "Compose is not supported")
}

func TestSchemaAgrees(t *testing.T) {
	compiler := jsonschema.NewCompiler()
	Check(t, compiler.AddResource("schema.json", Must(jsonschema.UnmarshalJSON(bytes.NewReader(Schema())))(t)))
	validate := func(content string) error {
		var document map[string]any
		Check(t, toml.Unmarshal([]byte(content), &document))
		return Must(compiler.Compile("schema.json"))(t).Validate(Must(jsonschema.UnmarshalJSON(bytes.NewReader(Must(json.Marshal(document))(t))))(t))
	}
	Check(t, validate(everyKey))
	for _, bad := range []string{"netwrok = 1", "mode = 'rw'", "limits.pids = 'x'", "services.db.image = 'a'"} {
		Fails(t, validate(bad))
	}
}

// noWider says, apart from the merge, what an untrusted file may do.
func noWider(t T, before, after Policy) {
	subset := func(part, whole []string) bool {
		return !slices.ContainsFunc(part, func(s string) bool { return !slices.Contains(whole, s) })
	}
	grew := func(before, after []Pattern) bool {
		return slices.Equal(after[:len(before)], before) && !slices.ContainsFunc(after[len(before):], func(p Pattern) bool { return strings.HasPrefix(p.Glob, "!") })
	}
	ok := !after.Mode.wider(before.Mode) && !after.MaxMode.wider(before.MaxMode) && (before.MountRepository || !after.MountRepository) &&
		(before.Tools == nil || after.Tools != nil && subset(after.Tools, before.Tools)) && subset(after.Allow, before.Allow) &&
		(before.Packages || !after.Packages) && subset(after.Registries, before.Registries) &&
		grew(before.Hide, after.Hide) && grew(before.Protect, after.Protect)
	for field, value := range reflect.ValueOf(before.Limits).Fields() {
		was := value.Convert(reflect.TypeFor[float64]()).Float()
		now := reflect.ValueOf(after.Limits).FieldByIndex(field.Index).Convert(reflect.TypeFor[float64]()).Float()
		ok = ok && (was == 0 || now > 0 && now <= was)
	}
	rest := func(p Policy) string {
		return fmt.Sprint(p.Unhide, p.Unprotect, p.Unmask, p.Verify, p.Install, p.Image, p.Env, p.Mounts, p.Services)
	}
	if !ok || rest(before) != rest(after) {
		t.Errorf("widened from\n%v\nto\n%v", before, after)
	}
}

func mergeText(p Policy, content string) (Policy, []Widening, error) {
	p.origins = map[string][]string{}
	f, err := parse("/nonexistent/"+FileName, content, false)
	if err != nil {
		return p, nil, err
	}
	widenings, err := p.merge(f)
	return p, widenings, err
}

func TestUntrustedPolicyNeverWidens(t *testing.T) {
	modes, globs, times := []string{"'read-only'", "'staged'", "'read-write'"}, []string{"[]", "['a']", "['!a']", "[' !b', 'c']"}, []string{"'1s'", "'2m'", "'9h'"}
	sizes, counts := []string{"'64m'", "'2g'", "'9g'"}, []string{"64", "512", "9999"}
	choices := map[string][]string{
		"mode": modes, "max_mode": modes, "tools": {"[]", "['grep']", "['bash', 'grep']"}, "hide": globs, "protect": globs, "unhide": globs, "unprotect": globs, "unmask": globs,
		"mount_repository": {"true", "false"}, "verify": {"''", "'x'"}, "image.name": {"'a'"}, "image.dockerfile": {"'x'"}, "image.devcontainer": {"'x'"},
		"image.platform": {"''", "'linux/amd64'"}, "image.toolchains": {"[]", "['a']"}, "image.secrets": {"[]", "['A']"}, "image.sources": {"true", "false"},
		"image.setup": {"[]", "['x']"}, "image.inputs": {"[]", "['x']"}, "image.caches": {"[]", "['/c']"}, "network.allow": {"[]", "['example.com']"},
		"limits.memory": sizes, "limits.disk": sizes, "limits.cpus": {"0.5", "64"}, "limits.pids": counts, "limits.max_iterations": counts, "limits.max_cost_usd": counts,
		"verify_reports": {"[]", "['a']"}, "known_failures": {"[]", "['a']"}, "limits.verify_timeout": times,
		"limits.timeout": times, "limits.command_timeout": times, "env": {"{}", "{A = 'b'}"}, "mounts": {"[]", "[{source = '/a', target = '/a'}]"},
		"install": {"''", "'x'"}, "network.packages": {"true", "false"}, "network.registries": {"[]", "['https://example.com/']"},
		"services": {"{}", "{db = {image = 'a', port = 1}}"},
	}
	Equal(t, len(choices), len(keys))
	some := func(t *rapid.T, most int) (content string) {
		for _, i := range rapid.SliceOfNDistinct(rapid.IntRange(0, len(keys)-1), 0, most, rapid.ID).Draw(t, "keys") {
			content += keys[i].name + " = " + rapid.SampledFrom(choices[keys[i].name]).Draw(t, "value") + "\n"
		}
		return content
	}
	accepted, runs := 0, 0
	rapid.Check(t, func(t *rapid.T) {
		runs++
		before, _, err := mergeText(Default(), some(t, 12))
		if err != nil {
			before = Default()
		}
		for range 30 {
			if after, widenings, err := mergeText(before, some(t, 3)); err == nil && len(widenings) == 0 {
				accepted++
				noWider(t, before, after)
			}
		}
	})
	Equal(t, accepted > 5*runs, true)
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{everyKey, "hide = ['a']\n[limits]\npids = 64", "limits = {cpus = 1.5}\ntools = []"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, content string) {
		if after, widenings, err := mergeText(Default(), content); err == nil && len(widenings) == 0 {
			Check(t, after.Validate())
			noWider(t, Default(), after)
		}
	})
}

func TestHostMatchingAdmitsOnlyWhatIsListed(t *testing.T) {
	p := Policy{Allow: []string{"Docs.Example.com.", "*.example.org:8443", "192.0.2.1", "[2001:db8::1]:81"}}
	listed := map[string]bool{"docs.example.com:80": true, "docs.example.com:443": true, "192.0.2.1:80": true, "192.0.2.1:443": true,
		"::ffff:192.0.2.1:80": true, "::ffff:192.0.2.1:443": true, "2001:db8::1:81": true}
	pieces := []string{"docs.example.com", "DOCS.example.com", "example.org", ".example.org", "192.0.2.1", "2001:db8::1", "::ffff:", "a", ".", "-", "*", "@", "/", "%", "\x00", " ", "\u212a", "0"}
	admitted := 0
	rapid.Check(t, func(t *rapid.T) {
		for range 50 {
			host := strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 1, 3).Draw(t, "host"), "")
			port := rapid.SampledFrom([]int{0, 80, 81, 443, 8443, 65536 + 80}).Draw(t, "port")
			name := strings.ToLower(strings.TrimSuffix(host, "."))
			below, isBelow := strings.CutSuffix(name, ".example.org")
			if p.Allows(host, port) {
				admitted++
				Equal(t, listed[fmt.Sprint(name, ":", port)] || port == 8443 && isBelow && below != "" && !strings.ContainsAny(host, "*@/%\x00 :\u212a"), true)
			}
		}
	})
	Equal(t, admitted > 50 && p.Allows("a.b.example.org", 8443) && !p.Allows("example.org", 8443) && !p.Allows("aexample.org", 8443), true)
}
