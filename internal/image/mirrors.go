package image

import (
	"cmp"
	"fmt"
	"html"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/config"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/text/jsonx"
	"github.com/paddock/paddock/internal/wire"
)

// aptRoots also has the roots joined again after each installation, which may have brought the image's own.
const aptRoots = `Acquire::https::CAInfo "` + wire.BuildRoots + `";
DPkg::Post-Invoke { "` + wire.BuildGuest + ` roots"; };
`

// addAuthorities has every tool trust the user's certificate authorities beside the image's.
func addAuthorities(setup *wire.Setup, authorities string) {
	if authorities == "" {
		return
	}
	setup.Authorities = authorities
	for _, name := range wire.RootsVariables {
		setup.Env[name] = wire.BuildRoots
	}
	setup.Java = "-Djavax.net.ssl.trustStore=" + wire.BuildJavaRoots
	addFile(setup, "/etc/apt/apt.conf.d/99paddock", aptRoots)
}

// addMirrors tells each tool of its mirror. It does so in a file where it can, so that a project's own settings still win.
func addMirrors(setup *wire.Setup, m config.Mirrors) {
	maps.Copy(setup.Env, m.Variables)
	if len(m.NPM) > 0 {
		addNPM(setup, m.NPM)
	}
	if len(m.Python) > 0 {
		addUV(setup, m.Python)
	}
	if m.Cargo != "" {
		addCargo(setup, m.Cargo)
	}
	if len(m.Maven) > 0 {
		addFile(setup, ".m2/settings.xml", mavenSettings(m.Maven))
	}
}

// sandboxPaths moves each file that setup has outside the home directory to where a sandbox can write it.
var sandboxPaths = map[string]string{
	"/.yarnrc.yml":        ".yarnrc.yml",
	"/etc/uv/uv.toml":     ".config/uv/uv.toml",
	"/.cargo/config.toml": "$CARGO_HOME/config.toml",
}

// MirrorSettings returns the variables and the files that tell a sandbox's tools of the user's mirrors.
func MirrorSettings(m config.Mirrors) (map[string]string, []wire.TemporaryFile) {
	settings := &wire.Setup{Env: map[string]string{}}
	addMirrors(settings, m)
	for i, file := range settings.Files {
		settings.Files[i].Path = cmp.Or(sandboxPaths[file.Path], file.Path)
	}
	return settings.Env, settings.Files
}

func addFile(setup *wire.Setup, path, content string) {
	setup.Files = append(setup.Files, wire.TemporaryFile{Path: path, Content: content})
}

// addNPM serves npm, pnpm, Bun and Yarn 1 with an .npmrc, and later Yarns with a file above every project.
func addNPM(setup *wire.Setup, registries map[string]string) {
	var npmrc, yarnrc, scopes string
	plain := []string{}
	for _, scope := range slices.Sorted(maps.Keys(registries)) {
		address := registries[scope]
		// Yarn refuses to start if a variable in its settings is not set.
		server := jsonx.Raw(strings.ReplaceAll(strings.TrimSuffix(address, "/"), "}", ":-}"))
		if scope == "" {
			npmrc += "registry=" + address + "\n"
			yarnrc += fmt.Sprintf("npmRegistryServer: %s\n", server)
			setup.Env["COREPACK_NPM_REGISTRY"] = strings.TrimSuffix(address, "/")
		} else {
			npmrc += scope + ":registry=" + address + "\n"
			scopes += fmt.Sprintf("  %s: {npmRegistryServer: %s}\n", jsonx.Raw(scope[1:]), server)
		}
		if parsed, err := url.Parse(address); err == nil && parsed.Scheme == "http" {
			plain = append(plain, parsed.Hostname())
		}
	}
	if scopes != "" {
		yarnrc += "npmScopes:\n" + scopes
	}
	setup.Files = append(setup.Files, wire.TemporaryFile{Path: ".npmrc", Content: npmrc, Merge: true})
	addFile(setup, "/.yarnrc.yml", yarnrc+fmt.Sprintf("unsafeHttpWhitelist: %s\n", jsonx.Raw(plain)))
}

func addUV(setup *wire.Setup, indexes []config.PythonIndex) {
	var settings string
	for _, index := range indexes {
		settings += fmt.Sprintf("[[index]]\nurl = %s\ndefault = %t\n", jsonx.Raw(index.URL), index.Default)
	}
	addFile(setup, "/etc/uv/uv.toml", settings)
}

// cargoFinish gives what came from the mirror's host, which is in $host, the directory name that Cargo has for its own registry.
// That name depends on Cargo's version, and shows in its log when it misses a crate.
// The first name stays too, for a project that names that host itself.
const cargoFinish = `registry=${CARGO_HOME:-$HOME/.cargo}/registry
set -- "$registry/index/$host"-????????????????
[ -d "$1" ] || exit 0
probe=$(mktemp -d)
printf '[package]\nname="a"\nversion="0.0.0"\n[lib]\npath="Cargo.toml"\n[dependencies]\nb="1"\n' >"$probe/Cargo.toml"
own=$(CARGO_HOME=$probe CARGO_LOG=debug cargo fetch --offline --manifest-path "$probe/Cargo.toml" 2>&1 |
  sed -n 's|.*/registry/index/\([^/]*\)/\.cache/.*|\1|p' | head -n 1)
rm -r "$probe"
if [ -z "$own" ]; then
  echo "This Cargo does not say where it keeps its crates; use a newer one, or name the mirror in .cargo/config.toml"
  exit 1
fi
for kind in index cache src; do
  cd "$registry/$kind" 2>/dev/null || continue
  for fetched in "$host"-????????????????; do
    if [ ! -d "$fetched" ] || [ "$fetched" = "$own" ]; then continue; fi
    mkdir -p "$own"
    cp -alf "$fetched/." "$own"
    rm -rf "$own/config.json" "$own/.git"
    # Offline, Cargo only needs this file to exist. With a network, it fetches the real one.
    [ $kind != index ] || echo '{"dl": "https://offline.invalid"}' >"$own/config.json"
  done
done
`

func addCargo(setup *wire.Setup, registry string) {
	const settings = "[source.crates-io]\nreplace-with = \"paddock-mirror\"\n[source.paddock-mirror]\nregistry = %s\n"
	addFile(setup, "/.cargo/config.toml", fmt.Sprintf(settings, jsonx.Raw(registry)))
	if parsed, err := url.Parse(strings.TrimPrefix(registry, "sparse+")); err == nil {
		setup.Finish = "host='" + strings.ReplaceAll(parsed.Hostname(), "'", "") + "'\n" + cargoFinish
	}
}

// mavenSettings gives each mirror the id of a repository that it stands for.
// Maven notes that id beside each file, and offline it uses only the files of repositories that it knows.
func mavenSettings(mirrors []config.MavenMirror) string {
	var entries string
	add := func(id, of, address string) {
		entries += fmt.Sprintf("<mirror><id>%s</id><mirrorOf>%s</mirrorOf><url>%s</url></mirror>\n",
			html.EscapeString(id), html.EscapeString(of), html.EscapeString(address))
	}
	for _, mirror := range mirrors {
		if strings.ContainsAny(mirror.MirrorOf, "*!") {
			add("central", mirror.MirrorOf, mirror.URL)
			continue
		}
		for id := range strings.SplitSeq(mirror.MirrorOf, ",") {
			add(strings.TrimSpace(id), strings.TrimSpace(id), mirror.URL)
		}
	}
	return "<settings><mirrors>\n" + entries + "</mirrors></settings>\n"
}

var loopbackAddress = text.Pattern(`(?i)[/@](localhost|127\.[0-9.]+|\[::1\])([:/,|\s]|$)`)

// mirrorHints says what of the user's own settings may be why a command has failed.
func mirrorHints(build config.Build, network string) (hints []string) {
	hints = slices.Clone(build.Notes)
	if len(build.Sources) == 0 {
		return hints
	}
	hint := "It used the mirrors in " + strings.Join(build.Sources, ", ") +
		"; mirrors = false under [build] in config.toml turns that off"
	if network != "host" && loopbackAddress().MatchString(fmt.Sprint(build.Mirrors)+" ") {
		hint += ". One is on localhost, which a build reaches only with PADDOCK_BUILD_NETWORK=host"
	}
	return append(hints, hint)
}
