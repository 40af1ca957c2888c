package ci

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/mattn/go-shellwords"
	"github.com/rhysd/actionlint"
	"sigs.k8s.io/yaml"

	"github.com/paddock/paddock/internal/text"
)

// GitHub returns the Linux jobs of a workflow, in the order of the file. Read returns a file of the repository, or "".
func GitHub(file string, read func(file string) string) (jobs []Job, _ error) {
	workflow, faults := actionlint.Parse([]byte(read(file)))
	// The library also objects to much that does not matter here, such as a key that is newer than itself.
	if workflow == nil || len(workflow.Jobs) == 0 && len(faults) > 0 {
		return nil, errors.New(faults[0].Message)
	}
	inOrder := func(a, b *actionlint.Job) int { return a.Pos.Line - b.Pos.Line }
	for _, parsed := range slices.SortedFunc(maps.Values(workflow.Jobs), inOrder) {
		r := &githubJob{read: read, env: map[string]string{}, dir: ".", matrix: map[string][]string{}}
		r.Job = Job{File: file, Name: parsed.ID.Value, Versions: map[string][]string{}}
		if r.readJob(workflow, parsed) {
			jobs = append(jobs, r.Job)
		}
	}
	return jobs, nil
}

// A githubJob is a job as it is being read.
type githubJob struct {
	Job
	read func(file string) string
	// env and dir hold for each step that has none of its own.
	env map[string]string
	dir string
	// matrix has each key's values. The first one is in force.
	matrix map[string][]string
}

var otherSystem = text.Pattern(`(?i)windows|macos`)

// readJob returns false for a job that does not run on Linux.
func (j *githubJob) readJob(workflow *actionlint.Workflow, job *actionlint.Job) bool {
	if job.Strategy != nil && job.Strategy.Matrix != nil {
		j.readMatrix(job.Strategy.Matrix)
	}
	for _, values := range j.matrix {
		j.Chosen = append(j.Chosen, values[0])
		j.Matrix = append(j.Matrix, values...)
	}
	if job.RunsOn == nil {
		return false
	}
	for _, label := range append(job.RunsOn.Labels, job.RunsOn.LabelsExpr) {
		if otherSystem().MatchString(j.value(label)) {
			return false
		}
	}
	j.addEnv(j.env, workflow.Env)
	j.addEnv(j.env, job.Env)
	for _, defaults := range []*actionlint.Defaults{workflow.Defaults, job.Defaults} {
		if defaults != nil && defaults.Run != nil {
			j.dir = cmp.Or(j.value(defaults.Run.WorkingDirectory), j.dir)
		}
	}
	if job.Container != nil {
		j.Image = strings.TrimPrefix(j.value(job.Container.Image), "docker://")
		j.addEnv(j.env, job.Container.Env)
	}
	if job.Services != nil {
		for _, name := range slices.Sorted(maps.Keys(job.Services.Value)) {
			j.addService(name, job.Services.Value[name].Container)
		}
	}
	j.addSteps(job.Steps, 0)
	return true
}

func (j *githubJob) readMatrix(matrix *actionlint.Matrix) {
	for key, row := range matrix.Rows {
		for _, value := range row.Values {
			addMatrixValue(j.matrix, key, value)
		}
	}
	// Where the systems differ, the job that counts is the one on Linux.
	for key, values := range j.matrix {
		if linux := slices.DeleteFunc(slices.Clone(values), otherSystem().MatchString); len(linux) > 0 {
			j.matrix[key] = linux
		}
	}
	if matrix.Include == nil {
		return
	}
	for _, combination := range matrix.Include.Combinations {
		included := map[string][]string{}
		for key, assigned := range combination.Assigns {
			addMatrixValue(included, key, assigned.Value)
		}
		fits := !otherSystem().MatchString(fmt.Sprint(included))
		for key := range matrix.Rows {
			fits = fits && (included[key] == nil || j.matrix[key] != nil && included[key][0] == j.matrix[key][0])
		}
		for key, values := range included {
			j.Matrix = append(j.Matrix, values...)
			if fits && matrix.Rows[key] == nil {
				j.matrix[key] = append(j.matrix[key], values...)
			}
		}
	}
}

func addMatrixValue(matrix map[string][]string, key string, value actionlint.RawYAMLValue) {
	switch value := value.(type) {
	case *actionlint.RawYAMLString:
		matrix[key] = append(matrix[key], value.Value)
	case *actionlint.RawYAMLObject:
		for name, inner := range value.Props {
			addMatrixValue(matrix, key+"."+name, inner)
		}
	}
}

func (j *githubJob) addEnv(to map[string]string, env *actionlint.Env) {
	if env == nil {
		return
	}
	for _, variable := range env.Vars {
		to[variable.Name.Value] = j.value(variable.Value)
	}
}

var portPair = text.Pattern(`(?:(\d+):)?(\d+)(?:/tcp)?$`)

func (j *githubJob) addService(name string, container *actionlint.Container) {
	if container == nil {
		return
	}
	service := Service{Name: name, Image: j.value(container.Image), Env: map[string]string{}}
	j.addEnv(service.Env, container.Env)
	if len(container.Ports) > 0 {
		if match := portPair().FindStringSubmatch(j.value(container.Ports[0])); match != nil {
			service.Published, _ = strconv.Atoi(match[1])
			service.Port, _ = strconv.Atoi(match[2])
		}
	}
	options, _ := shellwords.Parse(j.value(container.Options)) // what cannot be split has no health check
	for i, option := range options {
		if command, isJoined := strings.CutPrefix(option, "--health-cmd="); isJoined {
			service.Ready = command
		} else if option == "--health-cmd" && i+1 < len(options) {
			service.Ready = options[i+1]
		}
	}
	j.Services = append(j.Services, service)
}

// maxNesting ends a circle of actions that use each other.
const maxNesting = 3

func (j *githubJob) addSteps(steps []*actionlint.Step, nesting int) {
	for _, parsed := range steps {
		may, surely := j.runs(parsed.If)
		if !may {
			continue
		}
		step := Step{Title: j.value(parsed.Name), Env: maps.Clone(j.env), Conditional: !surely}
		j.addEnv(step.Env, parsed.Env)
		switch exec := parsed.Exec.(type) {
		case *actionlint.ExecRun:
			step.Dir = path.Clean(cmp.Or(j.value(exec.WorkingDirectory), j.dir))
			j.addScript(j.value(exec.Run), step, j.env)
		case *actionlint.ExecAction:
			step.Words = []string{"uses", j.value(exec.Uses)}
			j.Steps = append(j.Steps, step)
			j.noteVersions(exec.Inputs)
			if nesting < maxNesting && strings.HasPrefix(step.Words[1], "./") {
				j.addSteps(j.stepsOfAction(step.Words[1]), nesting+1)
			}
		}
	}
}

// stepsOfAction returns those of a composite action in the repository. They have the same form as a job's.
func (j *githubJob) stepsOfAction(dir string) []*actionlint.Step {
	var action struct {
		Runs struct{ Steps json.RawMessage }
	}
	content := cmp.Or(j.read(path.Join(dir, "action.yml")), j.read(path.Join(dir, "action.yaml")))
	if yaml.Unmarshal([]byte(content), &action) != nil {
		return nil
	}
	workflow, _ := actionlint.Parse(fmt.Appendf(nil, `{"jobs": {"action": {"steps": %s}}}`, action.Runs.Steps))
	if workflow == nil || workflow.Jobs["action"] == nil {
		return nil
	}
	return workflow.Jobs["action"].Steps
}

// noteVersions takes them from an action's inputs, such as "node-version".
func (j *githubJob) noteVersions(inputs map[string]*actionlint.Input) {
	for name, input := range inputs {
		language, isVersion := strings.CutSuffix(name, "-version")
		if !isVersion || input.Value == nil {
			continue
		}
		j.Versions[language] = []string{j.value(input.Value)}
		if match := expression().FindStringSubmatch(input.Value.Value); match != nil {
			if values := j.matrix[strings.TrimPrefix(strings.ToLower(match[1]), "matrix.")]; values != nil {
				j.Versions[language] = values
			}
		}
	}
}
