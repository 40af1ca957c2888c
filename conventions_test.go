package paddock

import (
	"go/ast"
	"go/format"
	"go/parser"
	"go/token"
	"go/types"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	. "github.com/paddock/paddock/internal/testenv"
)

const module = "github.com/paddock/paddock"

func TestMain(m *testing.M) { Main(m) }

func TestEveryPackageSaysWhatItIsFor(t *testing.T) {
	Equal(t, strings.TrimSpace(Host(t, "", "go", "list", "-f", "{{if not .Doc}}{{.ImportPath}}{{end}}", "./...")), "")
}

var spaces = regexp.MustCompile(`(\s*//.*|\s)+`)

// dropValues leaves only the names of variables: where an error value comes from is no part of the API.
func dropValues(declaration ast.Decl) {
	group, isGroup := declaration.(*ast.GenDecl)
	if !isGroup || group.Tok != token.VAR {
		return
	}
	for _, spec := range group.Specs {
		spec.(*ast.ValueSpec).Values = nil
	}
}

// TestAPI holds the exported names to a list, from which a release may drop nothing. They name only public types.
func TestAPI(t *testing.T) {
	var api []string
	for _, pkg := range []string{".", "agent", "images", "policy", "sandbox"} {
		for _, name := range Must(filepath.Glob(pkg + "/*.go"))(t) {
			file := Must(parser.ParseFile(token.NewFileSet(), name, nil, 0))(t)
			if strings.HasSuffix(name, "_test.go") || !ast.FileExports(file) {
				continue
			}
			for _, declaration := range file.Decls {
				if function, ok := declaration.(*ast.FuncDecl); ok {
					if function.Body = nil; function.Recv != nil && !ast.IsExported(strings.TrimPrefix(types.ExprString(function.Recv.List[0].Type), "*")) {
						continue
					}
				}
				dropValues(declaration)
				var source strings.Builder
				Check(t, format.Node(&source, token.NewFileSet(), declaration))
				api = append(api, pkg+": "+strings.TrimSpace(spaces.ReplaceAllString(source.String(), " "))+"\n")
			}
			foreign := map[string]bool{}
			for _, imported := range file.Imports {
				importPath := strings.Trim(imported.Path.Value, `"`)
				foreign[path.Base(importPath)] = strings.Contains(importPath, ".") && path.Dir(importPath) != module
			}
			ast.Inspect(file, func(node ast.Node) bool {
				if selector, ok := node.(*ast.SelectorExpr); ok {
					if from, ok := selector.X.(*ast.Ident); ok && foreign[from.Name] {
						t.Errorf("%s exports %s.%s", name, from.Name, selector.Sel.Name)
					}
				}
				_, body := node.(*ast.BlockStmt)
				return !body
			})
		}
	}
	slices.Sort(api)
	Snapshot(t, "testdata/api.txt", strings.Join(api, ""))
}
