package box

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/internal/wire"
)

func TestTheWorseOfReportAndExitCodeCounts(t *testing.T) {
	result := func(runner, status string) string {
		return fmt.Sprintf(`{"test":{"runner":%q,"suite":%[1]q,"name":"hunter2","status":%q,"output":"key hunter2"}}`+"\n", runner, status)
	}
	const exit = `{"exit":7}` + "\n"
	for _, c := range []struct {
		events   string
		code     int
		sawMaven bool
		want     string
	}{
		{result("go", "failed") + exit, 0, false, "7 false 1"},
		{result("go", "failed") + exit, 2, false, "2 true 1"},
		{result("go", "passed") + exit, 0, false, "7 true 1"},
		{result("junit", "failed"), 1, false, "1 false 1"},
		{result("junit", "passed"), 1, false, "1 true 1"},
		{result("jvm", "passed"), 0, true, "1 true 1"},
		{`{"problem":"cut"}` + "\n", 0, false, "0 true 0"},
		{result("python", "failed") + result("junit", "failed") + exit, 2, false, "2 true 1"},
	} {
		v := Verification{Exit: Exit{Code: c.code}}
		reader := &eventReader{into: &v, mask: strings.NewReplacer("hunter2", "[masked]").Replace}
		for _, b := range []byte(c.events) {
			Must(reader.Write([]byte{b}))(t)
		}
		reader.conclude(c.sawMaven)
		Equal(t, fmt.Sprint(v.Code, v.FailedOtherwise, len(v.Tests)), c.want)
		Lacks(t, fmt.Sprint(v), "hunter2")
	}
}

func TestTestsOfOneNameAreToldApart(t *testing.T) {
	var tests []wire.TestResult
	for _, runner := range []string{wire.NodeRunner, wire.JVMRunner, wire.PythonRunner} {
		tests = append(tests, wire.TestResult{Runner: runner, Name: "a"}, wire.TestResult{Runner: runner, Name: "a"})
	}
	numberNamesakes(tests)
	var names []string
	for _, test := range tests {
		names = append(names, test.Name)
	}
	Equal(t, names, []string{"a", "a[2]", "a", "a[2]", "a", "a"})
}
