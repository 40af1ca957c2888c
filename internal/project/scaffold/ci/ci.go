// Package ci reads the workflows of GitHub Actions and GitLab CI as lists of plain commands, each with its directory
// and its variables. It runs nothing, and knows no secret: a value that only the CI system has is Unknown.
package ci

import (
	"maps"
	"path"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// Unknown stands in a value for a secret, or for anything else that is only known while the workflow runs.
const Unknown = "PADDOCK_UNKNOWN"

// IsKnown reports whether a value has no such part.
func IsKnown(value string) bool { return !strings.Contains(value, Unknown) }

// A Job is what one Linux machine does. Of a matrix it has the first combination.
type Job struct {
	File, Name string
	// Image is that of its container, or "".
	Image string
	// Versions has, for each language that it sets up, all the versions that its matrix tries.
	Versions map[string][]string
	// Matrix has the values of all its combinations, and Chosen those that are in force.
	Matrix, Chosen []string
	Services       []Service
	Steps          []Step
}

// A Service is a container that runs beside a job.
type Service struct {
	Name, Image string
	Env         map[string]string
	// Port is its own, or 0 if the workflow does not say. The job reaches it at Published on localhost, unless that is 0.
	Port, Published int
	Ready           string
	Command         []string
}

// A Step is one command of a script, or for an action the words "uses" and its name.
type Step struct {
	// Title is the name of the workflow's step that it is part of.
	Title string
	// Dir starts at the top of the repository.
	Dir   string
	Words []string
	Env   map[string]string
	// Conditional is set if the job may leave it out.
	Conditional bool
}

// Line returns the command's words, unquoted.
func (s Step) Line() string { return strings.Join(s.Words, " ") }

// A script reads the commands of a shell script into a job.
type script struct {
	job *Job
	// next describes the next command, apart from its words.
	next Step
	// kept has the variables that hold for the job's later scripts too.
	kept map[string]string
}

// addScript leaves out a script that is no shell's.
func (j *Job) addScript(source string, start Step, kept map[string]string) {
	parsed, err := syntax.NewParser().Parse(strings.NewReader(source), "")
	if err != nil {
		return
	}
	start.Env = maps.Clone(start.Env)
	s := &script{job: j, next: start, kept: kept}
	s.addAll(parsed.Stmts)
}

func (s *script) addAll(statements []*syntax.Stmt) {
	for _, statement := range statements {
		s.add(statement)
	}
}

func (s *script) add(statement *syntax.Stmt) {
	switch command := statement.Cmd.(type) {
	case *syntax.CallExpr:
		s.addCall(command, statement.Redirs)
	case *syntax.BinaryCmd:
		s.add(command.X)
		if command.Op == syntax.AndStmt {
			s.add(command.Y)
		}
	case *syntax.Subshell:
		inner := *s
		inner.next.Env = maps.Clone(s.next.Env)
		inner.addAll(command.Stmts)
	case *syntax.Block:
		s.addAll(command.Stmts)
	case *syntax.DeclClause:
		s.assign(s.next.Env, command.Args)
	case *syntax.IfClause:
		inner := *s
		inner.next.Conditional = true
		inner.next.Env = maps.Clone(s.next.Env)
		inner.addAll(command.Then)
	}
}

func (s *script) addCall(call *syntax.CallExpr, redirections []*syntax.Redirect) {
	if len(call.Args) == 0 {
		s.assign(s.next.Env, call.Assigns)
		return
	}
	step := s.next
	step.Env = maps.Clone(s.next.Env)
	s.assign(step.Env, call.Assigns)
	for _, word := range call.Args {
		step.Words = append(step.Words, s.value(word))
	}
	switch {
	case step.Words[0] == "cd" && len(step.Words) == 2:
		s.next.Dir = path.Join(s.next.Dir, step.Words[1])
	case step.Words[0] == "echo" && len(step.Words) == 2 && len(redirections) == 1 && s.value(redirections[0].Word) == envFile:
		if name, value, isVariable := strings.Cut(step.Words[1], "="); isVariable && !step.Conditional {
			s.kept[name] = value
		}
	default:
		// Its input or output is lost here, so it cannot be run again from its words.
		step.Conditional = step.Conditional || len(redirections) > 0
		s.job.Steps = append(s.job.Steps, step)
	}
}

func (s *script) assign(env map[string]string, assignments []*syntax.Assign) {
	for _, assignment := range assignments {
		if assignment.Name != nil && assignment.Value != nil {
			env[assignment.Name.Value] = s.value(assignment.Value)
		}
	}
}

// envFile stands for the file to which a step on GitHub writes variables for the later ones.
const envFile = "GITHUB_ENV of " + Unknown

// value returns a word as the shell would pass it on, but without looking for files.
func (s *script) value(word *syntax.Word) string {
	variables := expand.FuncEnviron(func(name string) string {
		if value, isSet := s.next.Env[name]; isSet {
			return value
		}
		if name == "GITHUB_ENV" {
			return envFile
		}
		return Unknown
	})
	// With no way to run a command, the library fails on a word that has one.
	value, err := expand.Literal(&expand.Config{Env: variables, ProcSubst: refuseProcess}, word)
	if err != nil {
		return Unknown
	}
	return value
}

func refuseProcess(*syntax.ProcSubst) (string, error) { return Unknown, nil }
