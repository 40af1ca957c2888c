package compose

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/paddock/paddock/internal/box/service"
	. "github.com/paddock/paddock/internal/testenv"
)

func TestMain(m *testing.M) { Main(m) }

// sourceOf has a task with that file, and beside the task a file of the user's.
func sourceOf(t *testing.T, content string) Source {
	dir := Dir(t, Files{
		"private.env":                     "KEY=private\n",
		"task/environment/" + FileName:    content,
		"task/environment/own.env":        "OWN=yes\n",
		"task/environment/api/Dockerfile": "",
	})
	Check(t, os.Symlink(dir+"/private.env", dir+"/task/environment/link.env"))
	s := Source{Dir: filepath.Join(dir, "task", "environment"), TaskDir: filepath.Join(dir, "task")}
	s.Main.Image = "agent"
	s.Variables = map[string]string{"GIVEN": "given"}
	return s
}

func TestRefusalsHaveNames(t *testing.T) {
	for keys, want := range map[string]string{
		"privileged: true":                               "privileged" + breaksTheBoundary,
		"network_mode: host":                             "network_mode: host" + breaksTheBoundary,
		"network_mode: 'container:other'":                "network_mode: container:other",
		"pid: host":                                      "pid" + breaksTheBoundary,
		"ipc: host":                                      "ipc" + breaksTheBoundary,
		"devices: [/dev/fuse]":                           "devices" + breaksTheBoundary,
		"cap_add: [SYS_ADMIN]":                           "cap_add: SYS_ADMIN",
		"security_opt: ['seccomp:unconfined']":           "security_opt: seccomp:unconfined",
		"volumes: ['/srv:/srv']":                         "a mount of the host's /srv",
		"volumes: ['./api:/api']":                        "a mount of the host's",
		"volumes: [{type: bind, source: /, target: /h}]": "a mount of the host's /",
		"volumes: ['bound:/data']":                       "a mount of the host's bound",
		"volumes: ['data:/a', 'data:/b']":                "data, which several mounts share",
		"volumes_from: [main]":                           "volumes_from",
		"env_file: ../../private.env":                    "an env_file outside the task",
		"env_file: link.env":                             "an env_file outside the task",
		"build: ../..":                                   "a build.context that is no folder of the task",
		"build: {context: api, ssh: [default]}":          "build.ssh",
		"build: {context: api, dockerfile: ../x}":        "a build.dockerfile outside its context",
		"extends: {file: ../../other.yaml, service: x}":  "extends",
		"extra_hosts: ['a:host-gateway']":                "extra_hosts",
	} {
		volumes := "volumes: {data: {}, bound: {driver_opts: {type: none, o: bind, device: /srv}}}\n"
		_, _, err := sourceOf(t, volumes+"services: {db: {image: x, "+keys+"}}").Read()
		Fails(t, err, "in service db: ", want)
		Equal(t, errors.As(err, new(Refusal)), true)
	}
	_, _, err := sourceOf(t, "include: [../../other.yaml]\nservices: {}").Read()
	Fails(t, err, "refuses include")
}

func TestAFileAsUsersSaveIt(t *testing.T) {
	t.Setenv("OF_THE_HOST", "private")
	main, others, err := sourceOf(t, "\uFEFFversion: '3'\r\nservices:\r\n"+
		"  main: {depends_on: {api: {condition: service_healthy}}}\r\n"+
		"  api:\r\n    build: ./api\r\n    ports: ['80:80']\r\n    container_name: Backend\r\n    env_file: own.env\r\n"+
		"    environment: ['A=${GIVEN}', 'B=${OF_THE_HOST:-default}', OF_THE_HOST]\r\n").Read()
	Check(t, err)
	Equal(t, main.Image, "agent")
	Equal(t, main.After, map[string]service.Stage{"api": service.Healthy})
	Equal(t, main.Hosts, map[string]string{"main": "main", "api": "api", "backend": "api"})
	Equal(t, filepath.Base(others[0].Build.Dir), "api")
	Equal(t, others[0].Env, map[string]string{"A": "given", "B": "default", "OWN": "yes"})
}

func TestFaultsNameTheFile(t *testing.T) {
	for content, want := range map[string]string{
		"services: [": "yaml",
		"services: {a: {image: x, depends_on: [b]}}":                                 "undefined service",
		"services: {a: {image: x, depends_on: [b]}, b: {image: x, depends_on: [a]}}": "cycle",
	} {
		_, _, err := sourceOf(t, content).Read()
		Fails(t, err, FileName, want)
	}
}
