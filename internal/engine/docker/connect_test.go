package docker

import (
	"encoding/base64"
	"fmt"
	"testing"

	"github.com/docker/docker/client"

	"github.com/paddock/paddock/internal/host/env"
	. "github.com/paddock/paddock/internal/testenv"
)

func TestMain(m *testing.M) { Main(m) }

func TestIdentity(t *testing.T) {
	Equal(t, fmt.Sprint(identity(501, 20, false, false)), "501 20 false")
	Equal(t, fmt.Sprint(identity(501, 20, false, true)), "0 0 false")
	Equal(t, fmt.Sprint(identity(501, 20, true, true)), "501 20 true")
	Equal(t, fmt.Sprint(identity(-1, -1, false, false)), "1000 1000 false")
}

func TestCredentialsGoOnlyToTheirRegistry(t *testing.T) {
	auth := base64.StdEncoding.EncodeToString([]byte("me:invented"))
	t.Setenv("DOCKER_CONFIG", Dir(t, Files{"config.json": `{"auths": {"registry.example.com": {"auth": "` + auth + `"}}}`}))
	sent := func(image string) string {
		return string(Must(base64.URLEncoding.DecodeString(Must((&Engine{env: env.Process()}).credentialsFor(image))(t)))(t))
	}
	Contains(t, sent("registry.example.com/team/tools:1"), `"password":"invented"`)
	Lacks(t, sent("other.example.com/tools")+sent("debian"), "invented")
}

func TestAddresses(t *testing.T) {
	pipe := Must(client.ParseHostURL(usualSocket(env.Process(), "windows")))(t)
	Equal(t, pipe.Scheme+" "+pipe.Host, "npipe //./pipe/docker_engine")
	for address, want := range map[string]bool{usualSocket(env.Process(), "windows"): true, usualSocket(env.Process(), "darwin"): true, "tcp://localhost:2375": false, "ssh://example.com": false} {
		Equal(t, local(address), want)
	}
}
