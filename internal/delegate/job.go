package delegate

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/paddock/paddock/internal/spec"
	"github.com/paddock/paddock/policy"
)

// Job is a call as one delegate gets it. Each delegate gets a Clone of its own.
type Job struct {
	// Spec has what the caller itself chose. A kind that cannot honour that must refuse it, while it can ignore a default.
	spec.Spec
	// Policy is the sandbox's.
	Policy policy.Policy
	// MaxIterations and MaxCostUSD are the limits in force. Zero is no bound.
	MaxIterations int
	MaxCostUSD    float64
	Session       SessionState
	// Attached has the files that go with the prompt, which names them already.
	Attached []spec.Attachment
}

// SessionState is what is known of a job's session. It is the zero value if the job has none.
type SessionState struct {
	ID string
	// Tools names the delegate's tools. In a job, it is those that the policy and the caller allow.
	Tools []string
	// State names what the kind keeps outside the log, if anything.
	State string
	// URL is that of a delegate on another machine.
	URL string
}

// Clone returns a job that shares no slice or map with this one.
func (j Job) Clone() Job {
	j.Spec = j.Spec.Clone()
	j.Policy = clonePolicy(j.Policy)
	j.Attached = slices.Clone(j.Attached)
	j.Session.Tools = slices.Clone(j.Session.Tools)
	return j
}

func clonePolicy(p policy.Policy) policy.Policy {
	p.Tools = slices.Clone(p.Tools)
	p.Hide = slices.Clone(p.Hide)
	p.Protect = slices.Clone(p.Protect)
	p.Unhide = slices.Clone(p.Unhide)
	p.Unprotect = slices.Clone(p.Unprotect)
	p.Unmask = slices.Clone(p.Unmask)
	p.VerifyReports = slices.Clone(p.VerifyReports)
	p.KnownFailures = slices.Clone(p.KnownFailures)
	p.Allow = slices.Clone(p.Allow)
	p.Registries = slices.Clone(p.Registries)
	p.Env = maps.Clone(p.Env)
	p.Mounts = slices.Clone(p.Mounts)
	p.Services = maps.Clone(p.Services)
	for name, service := range p.Services {
		service.Env = maps.Clone(service.Env)
		service.Command = slices.Clone(service.Command)
		p.Services[name] = service
	}
	p.Image.Args = maps.Clone(p.Image.Args)
	p.Image.Toolchains = slices.Clone(p.Image.Toolchains)
	p.Image.Secrets = slices.Clone(p.Image.Secrets)
	p.Image.Setup = slices.Clone(p.Image.Setup)
	p.Image.Inputs = slices.Clone(p.Image.Inputs)
	p.Image.Caches = slices.Clone(p.Image.Caches)
	return p
}

// Refuse returns an error that names each setting that was given, or nil if none was.
func (j Job) Refuse(given map[string]bool) (err error) {
	for _, setting := range slices.Sorted(maps.Keys(given)) {
		if given[setting] {
			err = errors.Join(err, fmt.Errorf("agent %s cannot honour %s; leave it out", j.Agent, setting))
		}
	}
	return err
}
