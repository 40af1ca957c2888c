package config

import (
	"fmt"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/host/env"
	. "github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/internal/wire"
	"github.com/paddock/paddock/policy"
)

func TestLoginsOfRegistriesStayOnTheHost(t *testing.T) {
	files := Files{
		".npmrc": "@acme:registry=https://example.com/npm/\n//example.com/npm/:_authToken=${NPM_TOKEN}\n" +
			"//example.org/:_auth=b3duOmxvZ2lu\n",
		".config/pip/pip.conf":    "[global]\nindex-url = https://me:made-up-pip@example.com/simple\n",
		".cargo/config.toml":      "[registries.my-own]\nindex = 'sparse+https://example.com/cargo/'\n",
		".cargo/credentials.toml": "[registries.my-own]\ntoken = 'made-up-cargo'\n",
		".netrc":                  "machine go.example.com\n  login me\n  password made-up-netrc\nmachine example.net login me password made-up-site\n",
		".m2/settings.xml": "<settings><servers><server><id>m</id><username>me</username><password>${env.MAVEN_PASSWORD}</password></server></servers>" +
			"<mirrors><mirror><id>m</id><mirrorOf>*</mirrorOf><url>https://example.com/maven</url></mirror></mirrors></settings>",
	}
	for _, ending := range []string{"\n", "\r\n"} {
		saved := Files{}
		for name, content := range files {
			saved[name] = strings.ReplaceAll(content, "\n", ending)
		}
		home := Dir(t, saved)
		e := env.Process().With("HOME", home).With("XDG_CONFIG_HOME", home+"/.config").With("GOPROXY", "https://go.example.com,direct").
			With("NPM_TOKEN", "made-up-npm").With("MAVEN_PASSWORD", "made-up-maven").With("UV_INDEX", "").
			With("PIP_EXTRA_INDEX_URL", "https://me:made-up-extra@example.com/extra")
		rules := policy.Default()
		rules.Image.Secrets = []string{"PIP_EXTRA_INDEX_URL"}
		d := Must(Must(Load(e))(t).Downloads(rules))(t)
		Lacks(t, fmt.Sprint(d.Mirrors, d.Registries), "made-up")
		Contains(t, fmt.Sprint(d.Mirrors), "CARGO_REGISTRIES_MY_OWN_INDEX:sparse+https://example.com/cargo/", "https://example.com/extra")

		for registry, want := range map[wire.Registry]string{
			{Kind: wire.NPMRegistry, URL: "https://example.com/npm/"}:        "Bearer made-up-npm",
			{Kind: wire.NPMRegistry, URL: "https://example.org/of/project/"}: "Basic b3duOmxvZ2lu",
			{Kind: wire.PythonRegistry, URL: "https://example.com/simple"}:   basicLogin("me", "made-up-pip"),
			{Kind: wire.PythonRegistry, URL: "https://example.com/extra"}:    basicLogin("me", "made-up-extra"),
			{Kind: wire.CargoRegistry, URL: "https://example.com/cargo/"}:    "made-up-cargo",
			{Kind: wire.GoRegistry, URL: "https://go.example.com"}:           basicLogin("me", "made-up-netrc"),
			{Kind: wire.MavenRegistry, URL: "https://example.com/maven"}:     basicLogin("me", "made-up-maven"),
			// A project can name any address.
			{Kind: wire.NPMRegistry, URL: "https://example.com/npm-other/"}: "",
			{Kind: wire.NPMRegistry, URL: "http://example.com/npm/"}:        "",
			{Kind: wire.PythonRegistry, URL: "https://example.net/simple"}:  "",
		} {
			Equal(t, registry.URL+" "+d.Login(registry), registry.URL+" "+want)
		}
	}
}
