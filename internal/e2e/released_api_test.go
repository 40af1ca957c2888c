package e2e

import (
	"fmt"
	"go/ast"
	"go/format"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/exp/apidiff"

	. "github.com/paddock/paddock/internal/testenv"
)

const modulePrefix = "github.com/paddock/paddock/"

// publicPackages has each package after those that it imports.
var publicPackages = []string{"policy", "images", "sandbox", "agent"}

// removed lists what the changelog gives an upgrade step for.
var removed = []string{"sandbox.Config.Staging: removed"}

// TestReleasedPackages runs apidiff on the public packages. A baseline is Go source without bodies, because a
// reviewer can read that, and a later toolchain too.
func TestReleasedPackages(t *testing.T) {
	t.Parallel()
	if *releaseToRecord != "" {
		release := compiledPackages(t, *releaseToRecord)
		for _, name := range publicPackages {
			recordBaseline(t, name+".go.txt", declarations(t, Must(release.Import(modulePrefix+name))(t)))
		}
		return
	}
	today := compiledPackages(t, "../..")
	for _, release := range releases(t) {
		released := sourcePackages{checked: map[string]*types.Package{}, others: today}
		for _, name := range publicPackages {
			source := Must(os.ReadFile(filepath.Join(release, name+".go.txt")))(t)
			old := released.check(t, modulePrefix+name, string(source))
			for _, message := range incompatibilities(old, Must(today.Import(modulePrefix+name))(t)) {
				if !slices.Contains(removed, name+"."+message) {
					t.Errorf("since %s, in package %s: %s", filepath.Base(release), name, message)
				}
			}
		}
	}
}

func incompatibilities(released, today *types.Package) []string {
	var messages []string
	for _, change := range apidiff.Changes(released, today).Changes {
		if !change.Compatible {
			messages = append(messages, change.Message)
		}
	}
	return messages
}

// compiledPackages imports the public packages of the module in dir, and all that they depend on.
func compiledPackages(t *testing.T, dir string) types.Importer {
	list := []string{"list", "-export", "-deps", "-f", "{{.ImportPath}} {{.Export}}"}
	for _, name := range publicPackages {
		list = append(list, "./"+name)
	}
	exportFiles := map[string]string{}
	for line := range strings.Lines(Host(t, dir, "go", list...)) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		exportFiles[path] = file
	}
	return importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) {
		return os.Open(exportFiles[path])
	})
}

// sourcePackages type-checks packages of one file, each of which may import the earlier ones.
type sourcePackages struct {
	checked map[string]*types.Package
	others  types.Importer
}

func (s sourcePackages) Import(path string) (*types.Package, error) {
	if pkg, ok := s.checked[path]; ok {
		return pkg, nil
	}
	return s.others.Import(path)
}

func (s sourcePackages) check(t *testing.T, path, source string) *types.Package {
	positions := token.NewFileSet()
	file := Must(parser.ParseFile(positions, path, source, 0))(t)
	config := types.Config{Importer: s, IgnoreFuncBodies: true}
	s.checked[path] = Must(config.Check(path, positions, []*ast.File{file}, nil))(t)
	return s.checked[path]
}

// declarations returns what a package exports, as Go source.
func declarations(t *testing.T, pkg *types.Package) string {
	imports := map[string]bool{}
	qualify := func(other *types.Package) string {
		if other == pkg {
			return ""
		}
		imports[strconv.Quote(other.Path())] = true
		return other.Name()
	}
	var body strings.Builder
	for _, name := range pkg.Scope().Names() {
		if token.IsExported(name) {
			body.WriteString("\n" + declaration(pkg.Scope().Lookup(name), qualify) + "\n")
		}
	}
	imported := strings.Join(slices.Sorted(maps.Keys(imports)), "\n")
	source := fmt.Sprintf("package %s\n\nimport (\n%s\n)\n%s", pkg.Name(), imported, &body)
	return string(Must(format.Source([]byte(source)))(t))
}

func declaration(object types.Object, qualify types.Qualifier) string {
	if constant, ok := object.(*types.Const); ok {
		kind := types.TypeString(constant.Type(), qualify)
		if strings.HasPrefix(kind, "untyped ") {
			kind = ""
		}
		return fmt.Sprintf("const %s %s = %s", constant.Name(), kind, constant.Val().ExactString())
	}
	named, ok := object.Type().(*types.Named)
	if !ok || named.Obj() != object {
		return types.ObjectString(object, qualify)
	}
	source := "type " + object.Name() + " " + exportedPart(named.Underlying(), qualify) + "\n"
	for method := range named.Methods() {
		if method.Exported() {
			receiver := types.TypeString(method.Signature().Recv().Type(), qualify)
			signature := strings.TrimPrefix(types.TypeString(method.Signature(), qualify), "func")
			source += fmt.Sprintf("\nfunc (%s) %s%s", receiver, method.Name(), signature)
		}
	}
	return source
}

// exportedPart leaves out a struct's unexported fields. If it was those that forbade ==, a blank field does so instead.
func exportedPart(underlying types.Type, qualify types.Qualifier) string {
	structure, ok := underlying.(*types.Struct)
	if !ok {
		return types.TypeString(underlying, qualify)
	}
	source := "struct {\n"
	fieldsCompare := true
	for field := range structure.Fields() {
		if field.Exported() {
			source += field.Name() + " " + types.TypeString(field.Type(), qualify) + "\n"
			fieldsCompare = fieldsCompare && types.Comparable(field.Type())
		}
	}
	if fieldsCompare && !types.Comparable(structure) {
		source += "_ func() // not comparable\n"
	}
	return source + "}"
}

func TestReleasedCheckOfPackages(t *testing.T) {
	const original = `package p
		const Name = "a"
		var ErrGone error
		type Mode string
		type Exit struct { Code int; reserved int }
		type Box struct { calls []int }
		type Editor interface { Write() }
		func (*Box) Close() error
		func Open(mode Mode) *Box`
	check := func(source string) *types.Package {
		return sourcePackages{checked: map[string]*types.Package{}}.check(t, "p", source)
	}
	released := check(declarations(t, check(original)))
	for _, change := range []surfaceChange{
		{"variable dropped", "var ErrGone error", "", "ErrGone: removed"},
		{"method dropped", "func (*Box) Close() error", "", "(*Box).Close: removed"},
		{"field dropped", "Code int;", "", "Exit.Code: removed"},
		{"other value", `"a"`, `"b"`, `Name: value changed from "a" to "b"`},
		{"other parameter", "mode Mode", "mode string", "Open: changed from func(Mode) *Box to func(string) *Box"},
		{"wider interface", "Write()", "Write(); Edit()", "Editor.Edit: added"},
		{"not comparable", "reserved int", "reserved []int", "Exit: old is comparable, new is not"},
		{"unexported field dropped", "; reserved int", "", ""},
		{"other insides", "calls []int", "inner *int", ""},
		{"field added", "Code int", "Code, Signal int", ""},
	} {
		t.Run(change.name, func(t *testing.T) {
			Equal(t, strings.Count(original, change.old), 1)
			today := check(strings.Replace(original, change.old, change.new, 1))
			Equal(t, strings.Join(incompatibilities(released, today), "\n"), change.want)
		})
	}
}
