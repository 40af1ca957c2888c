package delegate

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/paddock/paddock/policy"
)

// Job is a request that has been checked, as a delegate gets it. Each delegate gets a Clone of its own.
type Job struct {
	// Agent is the name under which the kind was chosen.
	Agent                string
	Prompt, Instructions string
	// Parts is the prompt in its parts, if it came so. A delegate that takes only text can ignore it.
	Parts []Part
	// OutputSchema, if set, is a valid JSON Schema for the final answer.
	OutputSchema json.RawMessage
	// OneShot asks for one completion, with no tools.
	OneShot bool
	// Extensions adds the tools of the user's MCP servers.
	Extensions bool
	// Servers adds those of MCP servers that are reached from inside the sandbox.
	Servers []Server
	// CanAnswer is set if the caller is free to answer a question.
	CanAnswer bool

	// These choose the model. Zero values leave it to the settings.
	Backend, Model, Effort string
	ContextTokens          int
	Address                Address

	// Dir and Policy are the sandbox's.
	Dir    string
	Policy policy.Policy
	// MaxIterations and MaxCostUSD are the limits in force. Zero is no bound.
	MaxIterations int
	MaxCostUSD    float64

	Asked   Asked
	Session SessionState
}

// Server is an MCP server, as a program in the sandbox would reach it.
type Server struct {
	Name string
	// Command starts one that speaks on its standard streams. Any other has a URL.
	Command []string
	URL     string
	Headers map[string]string
	// SSE is set if it has the older of the two transports over HTTP.
	SSE bool
}

// Asked is what the caller itself chose. A kind that cannot honour it must refuse it, while it can ignore a default.
type Asked struct {
	Mode, Verify  string
	Tools         []string
	MaxIterations int
}

// SessionState is what is known of a job's session. It is the zero value if the job has none.
type SessionState struct {
	ID string
	// Resumed is set for a follow-up.
	Resumed bool
	// Tools names the delegate's tools. In a job, it is those that the policy and the caller allow.
	Tools []string
	// State names what the kind keeps outside the log, if anything.
	State string
	// URL is that of a delegate on another machine.
	URL string
}

// Clone returns a job that shares no slice or map with this one.
func (j Job) Clone() Job {
	j.Parts = slices.Clone(j.Parts)
	for i, part := range j.Parts {
		j.Parts[i].Data = slices.Clone(part.Data)
		j.Parts[i].Bytes = slices.Clone(part.Bytes)
	}
	j.Servers = slices.Clone(j.Servers)
	for i, server := range j.Servers {
		j.Servers[i].Command = slices.Clone(server.Command)
		j.Servers[i].Headers = maps.Clone(server.Headers)
	}
	j.OutputSchema = slices.Clone(j.OutputSchema)
	j.Address.Headers = maps.Clone(j.Address.Headers)
	j.Policy = clonePolicy(j.Policy)
	j.Asked.Tools = slices.Clone(j.Asked.Tools)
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
	p.Allow = slices.Clone(p.Allow)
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
