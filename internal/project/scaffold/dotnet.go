package scaffold

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/paddock/paddock/internal/text"
)

// dotnetRecipe is for a .NET solution, or a project without one.
type dotnetRecipe struct{}

// usualDotnet is the release with long-term support for a project that names none.
const usualDotnet = 10

func (dotnetRecipe) plan(f folder) (part, bool) {
	tops := slices.Concat(f.glob("*.{sln,slnx}"), f.glob("*.{cs,fs,vb}proj"))
	if len(tops) == 0 {
		return part{}, false
	}
	projects := f.readAll(f.glob("**/{*.{cs,fs,vb}proj,Directory.*.props}")...)
	frameworks := unique(every(`\bnet(\d+)\.0\b`, projects))
	release := cmp.Or(highest([]string{f.find("global.json", `"version"\s*:\s*"(\d+)`)}), highest(frameworks), usualDotnet)
	top := text.ShellWord(relative(tops[0]))
	restore := "dotnet restore " + top
	image := fmt.Sprintf("mcr.microsoft.com/dotnet/sdk:%d.0", release)
	p := part{
		name:      "a .NET solution",
		images:    []toolchain{{language: "dotnet", image: image, need: wholeImage}},
		install:   []string{restore},
		reinstall: restore + " --locked-mode",
		sources:   true,
		inputs: f.inputs("*.sln", "*.slnx", "**/*.csproj", "**/*.fsproj", "**/*.vbproj", "**/Directory.*.props",
			"**/packages.lock.json", "nuget.config", "NuGet.config", "NuGet.Config"),
		caches: []string{"/cache"},
		env: map[string]string{
			"NUGET_PACKAGES": "/cache/nuget", "NuGetAudit": "false", "DOTNET_NOLOGO": "1", "DOTNET_CLI_TELEMETRY_OPTOUT": "1",
			// The image has only its own runtime.
			"DOTNET_ROLL_FORWARD": "Major",
		},
		// The packages that setup fetched are the only source, so this needs no network.
		before:   []string{restore + " --source /cache/nuget"},
		test:     "dotnet test --no-restore " + top,
		hasTests: first(`(?i)(Microsoft\.NET\.Test\.Sdk|xunit|nunit|MSTest|TUnit)`, projects) != "",
	}
	// The newer platform for tests takes a solution only by a flag.
	if first(`(Microsoft\.Testing\.Platform)`, f.read("global.json")) != "" {
		p.test = "dotnet test --no-restore"
	}
	return p, true
}
