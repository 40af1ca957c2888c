package agent

import (
	"errors"
	"fmt"
	"reflect"
	"testing"

	"github.com/paddock/paddock/internal/delegate/report"
	. "github.com/paddock/paddock/internal/testenv"
	. "github.com/paddock/paddock/internal/testenv/scripted"
	"github.com/paddock/paddock/sandbox"
)

func TestMain(m *testing.M) { Main(m) }

// The loop finds out at run time what more a sandbox can do.
var _ interface {
	Editor
	Browser
	Guide
} = (*sandbox.Sandbox)(nil)

// fill gives every field a value that is not zero, and that no other field of its type has.
func fill(v reflect.Value, count *int) {
	*count++
	switch v.Kind() {
	case reflect.Struct:
		for i := range v.NumField() {
			fill(v.Field(i), count)
		}
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem(), count)
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0), count)
	case reflect.Map:
		v.Set(reflect.MakeMap(v.Type()))
	case reflect.Func:
		v.Set(reflect.MakeFunc(v.Type(), func([]reflect.Value) []reflect.Value { return nil }))
	case reflect.Interface:
		v.Set(reflect.ValueOf(&sandbox.Sandbox{}))
	case reflect.String:
		v.SetString(fmt.Sprint(*count))
	case reflect.Bool:
		v.SetBool(true)
	default:
		v.Set(reflect.ValueOf(*count).Convert(v.Type()))
	}
}

func filled[V any]() (value V) {
	fill(reflect.ValueOf(&value).Elem(), new(0))
	return value
}

// sameFields compares each field of a public value with its namesake, but for those that the caller checks.
func sameFields(t *testing.T, public, internal any, checked ...string) {
	t.Helper()
	skip := map[string]bool{}
	for _, name := range checked {
		skip[name] = true
	}
	for i := range reflect.TypeOf(public).NumField() {
		if name := reflect.TypeOf(public).Field(i).Name; !skip[name] {
			show := func(of any) string { return fmt.Sprintf("%s: %v", name, reflect.ValueOf(of).FieldByName(name)) }
			Equal(t, show(public), show(internal))
		}
	}
}

func TestEveryFieldIsPassedThrough(t *testing.T) {
	task := filled[Task]()
	var event Event
	task.Observe = func(e Event) { event = e }
	inner := task.internal()
	sameFields(t, task, inner, "Backend", "Observe")
	sameFields(t, task.Backend, inner.Backend, "Responses", "Price")
	sameFields(t, *task.Backend.Price, inner.Backend.Price.Rates)
	Equal(t, inner.Backend.API, "responses")

	step, result := filled[report.Step](), filled[report.Result]()
	sameFields(t, publicResult(result), result)
	for step.Kind = report.Prompted; step.Kind <= report.Noticed; step.Kind++ {
		inner.Observe(step, result.Usage)
		sameFields(t, event, step, "Usage")
		sameFields(t, event.Usage, result.Usage)
	}
	Equal(t, Task{}.internal().Sandbox == nil && Task{}.internal().Observe == nil, true)
}

func TestEachEndingMatchesOnlyItsError(t *testing.T) {
	step := Call("step", "{}")
	endings := map[error]struct {
		script Script
		task   Task
	}{
		ErrMaxIterations: {step, Task{MaxIterations: 1}},
		ErrMaxCost:       {step, Task{MaxCostUSD: 1, Backend: Backend{Price: &Price{Input: 1e6}}}},
		ErrRepetition:    {step, Task{}},
		ErrOutputSchema:  {Say("prose"), Task{OutputSchema: []byte("{}")}},
		ErrEndpoint:      {Raw(404, "no such model"), Task{}},
	}
	for want, c := range endings {
		server := Start(c.script)
		c.task.Prompt, c.task.Backend.BaseURL, c.task.Extra = "go", server.URL, []Tool{{Name: "other", Parameters: []byte("{}")}}
		_, err := Run(t.Context(), c.task)
		server.Close()
		for reason := range endings {
			Equal(t, fmt.Sprint(reason, errors.Is(err, reason)), fmt.Sprint(reason, errors.Is(want, reason)))
		}
	}
}
