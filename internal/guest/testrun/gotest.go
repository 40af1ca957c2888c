//go:build linux

package testrun

import (
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
)

var (
	// goValueFlags take the next argument, unless they have "=".
	goValueFlags = strings.Fields(`C p asmflags buildmode compiler gccgoflags gcflags installsuffix ldflags mod modfile overlay
		pgo pkgdir tags toolexec covermode coverpkg exec o vet benchtime count coverprofile cpu parallel run shuffle skip timeout
		blockprofile blockprofilerate cpuprofile memprofile memprofilerate mutexprofile mutexprofilefraction outputdir trace`)
	// goListFlags decide which files a package has.
	goListFlags = []string{"C", "tags", "race", "msan", "asan", "mod", "modfile", "overlay"}
	// goOtherJobs make go test do something else than run the tests.
	goOtherJobs = []string{"c", "n", "h", "help", "list", "bench", "fuzz"}
)

// goArgs is the arguments of go test, taken apart.
type goArgs struct {
	// flags holds each flag with its value. Rest is for the test programs.
	flags    [][]string
	packages []string
	rest     []string
}

func goFlagName(arg string) string {
	name, _, _ := strings.Cut(strings.TrimLeft(arg, "-"), "=")
	return strings.TrimPrefix(name, "test.")
}

func parseGoArgs(args []string) (parsed goArgs) {
	packagesEnded := false
	for i := 0; i < len(args); i++ {
		arg := args[i]
		isFlag := strings.HasPrefix(arg, "-")
		switch {
		case isFlag && (goFlagName(arg) == "args" || arg == "--"):
			parsed.rest = args[i:]
			return parsed
		case isFlag && !strings.Contains(arg, "=") && slices.Contains(goValueFlags, goFlagName(arg)) && i+1 < len(args):
			parsed.flags = append(parsed.flags, args[i:i+2])
			i++
		case isFlag:
			parsed.flags = append(parsed.flags, args[i:i+1])
		case packagesEnded:
			// It is the value of a flag that only the tests know.
			last := len(parsed.flags) - 1
			parsed.flags[last] = append(slices.Clip(parsed.flags[last]), arg)
		default:
			parsed.packages = append(parsed.packages, arg)
		}
		packagesEnded = packagesEnded || isFlag && len(parsed.packages) > 0
	}
	return parsed
}

// only returns the flags that have one of the names, and except all others.
func (a goArgs) only(names ...string) []string   { return a.filter(names, true) }
func (a goArgs) except(names ...string) []string { return a.filter(names, false) }

func (a goArgs) filter(names []string, wanted bool) (args []string) {
	for _, flag := range a.flags {
		if slices.Contains(names, goFlagName(flag[0])) == wanted {
			args = append(args, flag...)
		}
	}
	return args
}

func (a goArgs) has(names ...string) bool { return len(a.only(names...)) > 0 }

func isGoTest(args []string) bool {
	return len(args) > 0 && args[0] == "test" && !parseGoArgs(args[1:]).has(goOtherJobs...)
}

// A goPackage is one that the arguments name.
type goPackage struct {
	path, dir string
	hasTests  bool
}

// listGoPackages returns nil if it fails. The tests' run then says why.
func (w *wrapper) listGoPackages(args goArgs) (packages []goPackage) {
	if slices.ContainsFunc(args.packages, func(arg string) bool { return strings.HasSuffix(arg, ".go") }) {
		return nil
	}
	defer w.pause()()
	const format = "{{.ImportPath}}\t{{.Dir}}\t{{if or .TestGoFiles .XTestGoFiles}}tests{{end}}"
	list := w.command(slices.Concat([]string{"list"}, args.only(goListFlags...), []string{"-find", "-f", format}, args.packages))
	list.Stderr = nil
	code, err := stream(list, false, func(line string) {
		if fields := strings.Split(strings.TrimSuffix(line, "\n"), "\t"); len(fields) == 3 {
			packages = append(packages, goPackage{path: fields[0], dir: relative(w.Root, fields[1]), hasTests: fields[2] != ""})
		}
	})
	if code != 0 || err != nil {
		return nil
	}
	return packages
}

// goTest runs the packages that have no tests apart from the others: to compile a file is not to test it.
func (w *wrapper) goTest(given []string) (int, error) {
	args := parseGoArgs(given)
	packages := w.listGoPackages(args)
	output := &goOutput{wrapper: w, dirs: map[string]string{}, raw: args.has("json"), verbose: args.has("v"), out: os.Stdout}
	var tested, compiled []string
	for _, pkg := range packages {
		output.dirs[pkg.path] = pkg.dir
		switch {
		case !w.selectsDir(pkg.dir):
		case pkg.hasTests:
			tested = append(tested, pkg.path)
		case w.Only.All():
			compiled = append(compiled, pkg.path)
		}
	}
	// A profile must cover all packages at once.
	if packages == nil || len(args.packages) == 0 || w.Only.All() && (len(compiled) == 0 || args.has("coverprofile")) {
		return w.runGoTests(args, args.packages, output)
	}
	code := 0
	if len(compiled) > 0 {
		resume := w.pause()
		var err error
		code, err = w.runGoTests(args, compiled, output)
		resume()
		if err != nil {
			return code, err
		}
	}
	if len(tested) == 0 {
		return code, nil
	}
	testsCode, err := w.runGoTests(args, tested, output)
	return max(code, testsCode), err
}

func (w *wrapper) selectsDir(dir string) bool {
	isIn := func(file string) bool { return file == dir || path.Dir(file) == dir && strings.HasSuffix(file, ".go") }
	return len(w.Only.Files) == 0 || slices.ContainsFunc(w.Only.Files, isIn)
}

func (w *wrapper) runGoTests(args goArgs, packages []string, output *goOutput) (int, error) {
	own := []string{"-json"}
	if !args.has("count") {
		own = append(own, "-count=1")
	}
	if len(w.Only.Keys) > 0 && !args.has("run") {
		var names []string
		for _, key := range w.Only.Keys {
			names = append(names, regexp.QuoteMeta(strings.ReplaceAll(key, "/", "_")))
		}
		own = append(own, "-run=^("+strings.Join(names, "|")+")$")
	}
	// Go wants -C first, and the packages before any flag that it does not know.
	all := slices.Concat([]string{"test"}, args.only("C"), own, packages, args.except("C", "json", "failfast"), args.rest)
	return stream(w.command(all), false, output.read)
}
