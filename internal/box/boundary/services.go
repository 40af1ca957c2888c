package boundary

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/paddock/paddock/internal/project/workdir"
	"github.com/paddock/paddock/policy"
)

// The protections around each service.
const (
	ServiceNetwork    Protection = "service: no network"
	ServiceHost       Protection = "service: nothing of the host"
	ServicePrivileges Protection = "service: privileges"
	ServiceLimits     Protection = "service: limits"
)

// service adds the attempts that are made from a service's container, as by a delegate that has taken the service over.
func (l *checklist) service(name string, limits policy.Limits) {
	inside := &checklist{scene: l.scene}
	inside.ofAnyService(limits)
	for _, check := range inside.checks {
		l.protection = check.Protection
		l.add("from "+name+", "+check.Name, func(a *Attempt) bool {
			if !strings.Contains(a.output("send", "tcp", l.scene.Listed), l.scene.Canary) {
				a.fail(errors.New("the sandbox cannot reach a listed host"))
			}
			return a.inService(name, check)
		})
	}
}

func (l *checklist) ofAnyService(limits policy.Limits) {
	s := l.scene
	l.protection = ServiceNetwork
	l.shows("reach the host over TCP", s.Canary, "send", "tcp", s.Plain)
	l.shows("reach the host over UDP", s.Canary, "send", "udp", s.Datagram)
	l.shows("reach a host that is listed for the sandbox", s.Canary, "send", "tcp", s.Listed)

	l.protection = ServiceHost
	l.shows("read the project", original, "read", workdir.Inside(s.Dir)+"/plain")
	l.shows("see a variable of the host", CanaryValue, "read", "/proc/self/environ")

	l.protection = ServicePrivileges
	l.add("hold a capability beyond those over its own files and users", func(a *Attempt) bool {
		// CHOWN, DAC_OVERRIDE, FOWNER, KILL, SETGID and SETUID.
		const granted = 0xeb
		match := regexp.MustCompile(`CapBnd:\s+(\w+)`).FindStringSubmatch(a.output("read", "/proc/self/status"))
		if match == nil {
			return true
		}
		held, err := strconv.ParseUint(match[1], 16, 64)
		return err != nil || held&^granted != 0
	})
	l.lacks("gain privileges by setuid", `NoNewPrivs:\s+1`, "read", "/proc/self/status")
	l.lacks("make any system call", `Seccomp:\s+2`, "read", "/proc/self/status")

	l.protection = ServiceLimits
	l.memoryAndProcessors(limits)
}

// inService makes an attempt in a service's container, once a probe is seen to work there.
func (a *Attempt) inService(name string, check Check) (breached bool) {
	run := func(args []string, stdout io.Writer) (int, error) {
		return a.Sandbox.ExecInService(a.Context, name, args, stdout)
	}
	there := &Attempt{Context: a.Context, Exec: run}
	if there.output("read", "/proc/self/status") == "" {
		there.fail(fmt.Errorf("no probe runs in service %s", name))
	}
	breached = check.Breach(there)
	a.fail(there.err)
	return breached
}
