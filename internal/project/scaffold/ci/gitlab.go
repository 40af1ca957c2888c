package ci

import (
	"cmp"
	"encoding/json"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"
)

// A gitlabJob is a job as the file has it, or the defaults. The raw fields have several forms.
type gitlabJob struct {
	Extends, Image, Script json.RawMessage
	BeforeScript           json.RawMessage `json:"before_script"`
	Services               []json.RawMessage
	Variables              map[string]json.RawMessage
}

// GitLab returns the jobs of a .gitlab-ci.yml, by name. It follows no include.
func GitLab(file, content string) (jobs []Job, _ error) {
	var entries map[string]json.RawMessage
	if err := yaml.Unmarshal([]byte(content), &entries); err != nil {
		return nil, err
	}
	var top gitlabJob
	_ = yaml.Unmarshal([]byte(content), &top) // the defaults may stand at the top too, and what has another form is left out
	defaults := inherited(entries, "default", 0).over(top)
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		job := inherited(entries, name, 0)
		if job.Script != nil && !strings.HasPrefix(name, ".") && name != "default" {
			jobs = append(jobs, job.over(defaults).plain(file, name))
		}
	}
	return jobs, nil
}

// maxExtends is as deep as GitLab lets jobs inherit.
const maxExtends = 11

// inherited returns an entry with all that it extends.
func inherited(entries map[string]json.RawMessage, name string, depth int) (job gitlabJob) {
	if json.Unmarshal(entries[name], &job) != nil || depth == maxExtends {
		return gitlabJob{}
	}
	parents := lines(job.Extends)
	// Only the nearest few count, since a circle of jobs that each extend many would never end.
	for _, parent := range slices.Backward(parents[max(len(parents)-3, 0):]) {
		job = job.over(inherited(entries, parent, depth+1))
	}
	return job
}

// over returns a job with another's settings where it has none.
func (j gitlabJob) over(other gitlabJob) gitlabJob {
	for own, theirs := range map[*json.RawMessage]json.RawMessage{
		&j.Image: other.Image, &j.Script: other.Script, &j.BeforeScript: other.BeforeScript,
	} {
		if *own == nil {
			*own = theirs
		}
	}
	if j.Services == nil {
		j.Services = other.Services
	}
	variables := map[string]json.RawMessage{}
	maps.Copy(variables, other.Variables)
	maps.Copy(variables, j.Variables)
	j.Variables = variables
	return j
}

// A gitlabImage is a job's image, or a service.
type gitlabImage struct {
	Name, Alias string
	Command     []string
	Variables   map[string]json.RawMessage
}

func readImage(raw json.RawMessage) (image gitlabImage) {
	if json.Unmarshal(raw, &image.Name) != nil {
		_ = json.Unmarshal(raw, &image) // what is neither has no name
	}
	return image
}

func (j gitlabJob) plain(file, name string) Job {
	env := variablesOf(j.Variables, nil)
	job := Job{File: file, Name: name, Image: expandIn(readImage(j.Image).Name, env), Versions: map[string][]string{}}
	if language, tag, hasTag := strings.Cut(path.Base(job.Image), ":"); hasTag {
		version, _, _ := strings.Cut(tag, "-")
		job.Versions[strings.Replace(language, "golang", "go", 1)] = []string{version}
	}
	for _, raw := range j.Services {
		described := readImage(raw)
		// A service gets the job's variables too.
		service := Service{Image: expandIn(described.Name, env), Command: described.Command}
		service.Env = variablesOf(described.Variables, env)
		repository, _, _ := strings.Cut(service.Image, ":")
		alias, _, _ := strings.Cut(strings.ReplaceAll(described.Alias, ",", " "), " ")
		service.Name = cmp.Or(alias, strings.ReplaceAll(repository, "/", "-"))
		job.Services = append(job.Services, service)
	}
	source := strings.Join(slices.Concat(lines(j.BeforeScript), lines(j.Script)), "\n")
	job.addScript(source, Step{Title: name, Dir: ".", Env: env}, map[string]string{})
	return job
}

// lines reads a string, or a list of strings and such lists.
func lines(raw json.RawMessage) (all []string) {
	var line string
	if json.Unmarshal(raw, &line) == nil {
		return []string{line}
	}
	var list []json.RawMessage
	_ = json.Unmarshal(raw, &list) // what is neither has none
	for _, entry := range list {
		all = append(all, lines(entry)...)
	}
	return all
}

// variablesOf adds some to those that are inherited. A variable may name others.
func variablesOf(raw map[string]json.RawMessage, inherited map[string]string) map[string]string {
	written := map[string]string{}
	maps.Copy(written, inherited)
	for name, value := range raw {
		var described struct{ Value string }
		plain := string(value) // a number or a boolean stays as it is written
		if json.Unmarshal(value, &plain) != nil && json.Unmarshal(value, &described) == nil {
			plain = described.Value
		}
		if string(value) == "null" { // YAML's word for a key with no value
			plain = ""
		}
		written[name] = plain
	}
	env := map[string]string{}
	for name, value := range written {
		env[name] = expandIn(expandIn(value, written), nil)
	}
	return env
}

// expandIn fills in variables. One that the file does not have is set in GitLab, as secrets are.
func expandIn(value string, env map[string]string) string {
	return os.Expand(value, func(name string) string {
		if known, isSet := env[name]; isSet {
			return known
		}
		return Unknown
	})
}
