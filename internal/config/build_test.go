package config

import (
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/host/env"

	. "github.com/paddock/paddock/internal/testenv"
)

// buildOf reads the settings of a user with those files and variables. In a value, HOME stands for the home directory.
func buildOf(t *testing.T, home Files, given map[string]string, variables ...string) (Build, error) {
	dir := Dir(t, home)
	e := env.Process().With("HOME", dir).With("PADDOCK_CONFIG_DIR", dir).With("GOPROXY", "")
	for _, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		e = e.With(name, strings.ReplaceAll(value, "HOME", dir))
	}
	c, err := Load(e)
	if err != nil {
		return Build{}, err
	}
	return c.Build(given)
}

var toolFiles = Files{
	".npmrc": "; registry=https://old.example.com\nregistry = \"https://${NPM_HOST}/npm/\" # ours\n" +
		"@acme:registry=https://acme.example.com/${NPM_TOKEN}/\n//npm.example.com/:_authToken=hidden-token\n",
	".config/pip/pip.conf": "[global]\nindex_url = https://me:hidden-login@pip.example.com/simple\nextra-index-url =\n" +
		"  https://a.example.com?token=hidden-query\n  https://b.example.com\n[download]\nindex-url = https://other.example.com\n",
	".config/uv/uv.toml": "[[index]]\nurl = 'https://uv.example.com'\n[[index]]\nurl = 'https://named.example.com'\nexplicit = true\n",
	".config/go/env":     "GOPROXY=file:///modules,go.example.com,direct\nGOPRIVATE=*.example.com\nGOFLAGS=-mod=mod\n",
	".cargo/config.toml": "[source.crates-io]\nreplace-with = 'ours'\n" +
		"[registries.ours]\nindex = 'sparse+https://cargo.example.com/'\ntoken = 'hidden-token'\n",
	".m2/settings.xml": "<?xml version='1.0' encoding='ISO-8859-1'?><!-- caf\xe9 -->\n<settings xmlns='urn:maven'>" +
		"<servers><server><password>hidden-token</password></server></servers>\n" +
		"<mirrors><mirror><id>ours</id><mirrorOf>*</mirrorOf><url>\n https://maven.example.com\n</url></mirror></mirrors></settings>",
}

func TestMirrorsAreReadHoweverTheyWereSaved(t *testing.T) {
	for _, save := range []func(string) string{
		func(s string) string { return s },
		func(s string) string { return "\uFEFF" + strings.ReplaceAll(s, "\n", "\r\n") },
	} {
		home := Files{}
		for name, content := range toolFiles {
			home[name] = save(content)
		}
		build := Must(buildOf(t, home, nil, "NPM_HOST=npm.example.com", "NPM_TOKEN=hidden-variable"))(t)
		Equal(t, build.Mirrors, Mirrors{
			Variables: map[string]string{
				"PIP_INDEX_URL": "https://pip.example.com/simple", "PDM_PYPI_URL": "https://pip.example.com/simple",
				"PIP_EXTRA_INDEX_URL": "https://a.example.com https://b.example.com",
				"GOPROXY":             "https://go.example.com,direct", "GOPRIVATE": "*.example.com",
			},
			NPM:    map[string]string{"": "https://npm.example.com/npm/", "@acme": "https://acme.example.com/${NPM_TOKEN}/"},
			Python: []PythonIndex{{URL: "https://uv.example.com"}, {URL: "https://pip.example.com/simple", Default: true}},
			Cargo:  "sparse+https://cargo.example.com/",
			Maven:  []MavenMirror{{ID: "ours", MirrorOf: "*", URL: "https://maven.example.com"}},
		})
		Lacks(t, fmt.Sprint(build), "hidden-")
	}
}

func TestWhichMirrorWins(t *testing.T) {
	home := Files{".pip/pip.conf": "[global]\nindex-url: https://file.example.com"}
	index := func(given map[string]string, variables ...string) string {
		return Must(buildOf(t, home, given, variables...))(t).Mirrors.Variables["PIP_INDEX_URL"]
	}
	const variable = "PIP_INDEX_URL=https://variable.example.com"
	Equal(t, index(nil), "https://file.example.com")
	Equal(t, index(nil, variable), "https://variable.example.com")
	home["config.toml"] = "build.env.PIP_INDEX_URL = 'https://me:login@table.example.com'"
	Equal(t, index(nil, variable), "https://me:login@table.example.com")
	Equal(t, Must(buildOf(t, home, nil))(t).Secrets, map[string]string{"the login in build.env's PIP_INDEX_URL": "me:login"})
	Equal(t, index(map[string]string{"PIP_INDEX_URL": "https://policy.example.com"}, variable), "https://policy.example.com")
	home["config.toml"] = "build.mirrors = false"
	Equal(t, index(nil, variable), "")
}

func TestNoMirrorComesFromTheWorkingDirectory(t *testing.T) {
	t.Chdir(Dir(t, toolFiles))
	relative := []string{
		"npm_config_userconfig=.npmrc", "XDG_CONFIG_HOME=.config", "CARGO_HOME=.cargo", "GOENV=.config/go/env", "HOME=.",
		"PIP_CONFIG_FILE=.config/pip/pip.conf", "UV_CONFIG_FILE=.config/uv/uv.toml",
	}
	Equal(t, Must(buildOf(t, nil, nil, relative...))(t).Sources, nil)
}

func TestAuthoritiesAreOnlyCertificates(t *testing.T) {
	server := httptest.NewTLSServer(nil)
	server.Close()
	certificate := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	key := string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: []byte("invented")}))
	home := Files{"ca.pem": key + certificate + certificate, "ca.cer": string(server.Certificate().Raw)}
	Equal(t, Must(buildOf(t, home, nil, "NODE_EXTRA_CA_CERTS=HOME/ca.pem", "PIP_CERT=HOME/ca.cer"))(t).Authorities, certificate)
	// A project cannot have a file of the host read.
	Equal(t, Must(buildOf(t, nil, map[string]string{"SSL_CERT_FILE": Dir(t, home) + "/ca.pem"}))(t).Authorities, "")
	Contains(t, fmt.Sprint(Must(buildOf(t, nil, nil, "SSL_CERT_FILE=HOME/gone"))(t).Notes), "SSL_CERT_FILE were left out")
	for name, content := range (Files{".npmrc": "cafile=~/ca.pem", "config.toml": "build.certificates = ['~/ca.cer']"}) {
		files := Files{name: content, "ca.pem": home["ca.pem"], "ca.cer": home["ca.cer"]}
		Equal(t, Must(buildOf(t, files, nil))(t).Authorities, certificate)
	}
}

func TestBadBuildSettingsNameTheCause(t *testing.T) {
	for want, home := range map[string]Files{
		"give an absolute path":             {"config.toml": "build.certificates = ['ca.pem']"},
		"ca.pem has no certificate":         {"config.toml": "build.certificates = ['~/ca.pem']", "ca.pem": "text"},
		`build.env cannot set "A B"`:        {"config.toml": "build.env.'A B' = ''"},
		`the nearest is "build.logins"`:     {"config.toml": "build.login = true"},
		"settings.xml: XML syntax error":    {".m2/settings.xml": "<settings><mirrors"},
		"set mirrors = false under [build]": {".cargo/config.toml": "[source"},
	} {
		_, err := buildOf(t, home, nil)
		Fails(t, err, want)
	}
}
