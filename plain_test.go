package paddock

import (
	"bytes"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"strings"
	"testing"
	"unicode/utf8"

	. "github.com/paddock/paddock/internal/testenv"
)

// maxColumns counts a tab as four.
const maxColumns = 130

// sourceFiles lists the module's Go files that are not tests, for every system.
func sourceFiles(t *testing.T) (files []string) {
	const list = `{{range .GoFiles}}{{$.Dir}}/{{.}}
{{end}}{{range .IgnoredGoFiles}}{{$.Dir}}/{{.}}
{{end}}`
	for file := range strings.Lines(Host(t, "", "go", "list", "-f", list, "./...")) {
		file = strings.TrimSpace(file)
		if file != "" && !strings.HasSuffix(file, "_test.go") {
			files = append(files, file)
		}
	}
	return files
}

// TestPlainCode refuses the habits that make code dense.
func TestPlainCode(t *testing.T) {
	for _, name := range sourceFiles(t) {
		source := Must(os.ReadFile(name))(t)
		for i, line := range bytes.Split(source, []byte("\n")) {
			// A struct's tags cannot be split.
			isTagged := bytes.Contains(line, []byte("`json:"))
			if !isTagged && utf8.RuneCount(line)+3*bytes.Count(line, []byte("\t")) > maxColumns {
				t.Errorf("%s:%d: the line is longer than %d columns", name, i+1, maxColumns)
			}
		}
		positions := token.NewFileSet()
		file := Must(parser.ParseFile(positions, name, source, parser.ParseComments))(t)
		ast.Inspect(file, func(node ast.Node) bool {
			if fault := denseness(node); fault != "" {
				t.Errorf("%s: %s", positions.Position(node.Pos()), fault)
			}
			return true
		})
	}
}

// denseness says what is wrong with a node, or returns "".
func denseness(node ast.Node) string {
	switch node := node.(type) {
	case *ast.IfStmt:
		if node.Init != nil && !declaresOnly(node.Init) {
			return "put the statement in front of the condition on a line of its own"
		}
	case *ast.AssignStmt:
		if len(node.Rhs) > 1 && !isSwap(node) {
			return "give each assignment a line of its own"
		}
	case *ast.IndexExpr:
		if _, isLiteral := node.X.(*ast.CompositeLit); isLiteral {
			return "use an if or a switch in place of an index into a literal"
		}
	case *ast.GenDecl:
		if node.Tok == token.TYPE && node.Doc == nil && !node.Lparen.IsValid() {
			return "say in a comment what the type is for"
		}
	}
	return ""
}

// declaresOnly reports whether a statement makes variables for the if that it belongs to.
func declaresOnly(statement ast.Stmt) bool {
	assignment, isAssignment := statement.(*ast.AssignStmt)
	return isAssignment && assignment.Tok == token.DEFINE
}

func isSwap(assignment *ast.AssignStmt) bool {
	if len(assignment.Rhs) != 2 {
		return false
	}
	same := func(a, b ast.Expr) bool { return types.ExprString(a) == types.ExprString(b) }
	return same(assignment.Lhs[0], assignment.Rhs[1]) && same(assignment.Lhs[1], assignment.Rhs[0])
}
