package ci

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/rhysd/actionlint"

	"github.com/paddock/paddock/internal/text"
)

var (
	// expression matches what GitHub writes between ${{ and }}.
	expression  = text.Pattern(`(?s)\$\{\{\s*(.*?)\s*\}\}`)
	servicePort = text.Pattern(`^job\.services\.[\w-]+\.ports\.(\d+)$`)
)

// value fills in what is known of a string's expressions.
func (j *githubJob) value(written *actionlint.String) string {
	if written == nil {
		return ""
	}
	return expression().ReplaceAllStringFunc(written.Value, func(whole string) string {
		return j.evaluate(parse(expression().FindStringSubmatch(whole)[1]))
	})
}

// runs judges a step's condition.
func (j *githubJob) runs(condition *actionlint.String) (may, surely bool) {
	if condition == nil {
		return true, true
	}
	result := j.evaluate(parse(expression().ReplaceAllString(condition.Value, "$1")))
	return !isFalse(result), isTrue(result)
}

// parse returns nil for what is no expression.
func parse(source string) actionlint.ExprNode {
	node, err := actionlint.NewExprParser().Parse(actionlint.NewExprLexer(source + "}}"))
	if err != nil {
		return nil
	}
	return node
}

// A value that is Unknown is neither true nor false.
func isFalse(value string) bool { return value == "" || value == "false" }
func isTrue(value string) bool  { return IsKnown(value) && !isFalse(value) }

// evaluate returns an expression's value as text, or Unknown.
func (j *githubJob) evaluate(node actionlint.ExprNode) string {
	switch node := node.(type) {
	case *actionlint.StringNode:
		return node.Value
	case *actionlint.BoolNode, *actionlint.IntNode, *actionlint.FloatNode:
		return node.Token().Value
	case *actionlint.ObjectDerefNode, *actionlint.IndexAccessNode:
		return j.lookUp(j.nameOf(node))
	case *actionlint.NotOpNode:
		if operand := j.evaluate(node.Operand); IsKnown(operand) {
			return strconv.FormatBool(isFalse(operand))
		}
	case *actionlint.CompareOpNode:
		return compare(j.evaluate(node.Left), node.Kind.String(), j.evaluate(node.Right))
	case *actionlint.FuncCallNode:
		if len(node.Args) == 2 {
			return compare(j.evaluate(node.Args[0]), node.Callee, j.evaluate(node.Args[1]))
		}
	case *actionlint.LogicalOpNode:
		// As in JavaScript, the value is that of the first operand that decides.
		left := j.evaluate(node.Left)
		if !IsKnown(left) || isTrue(left) == (node.Kind == actionlint.LogicalOpNodeKindOr) {
			return left
		}
		return j.evaluate(node.Right)
	}
	return Unknown
}

// compare applies an operator, or a function of two strings. GitHub ignores their case.
func compare(left, operator, right string) string {
	if !IsKnown(left + right) {
		return Unknown
	}
	left = strings.ToLower(left)
	right = strings.ToLower(right)
	isEqual := left == right || isFalse(left) && isFalse(right)
	switch strings.ToLower(operator) {
	case "==":
		return strconv.FormatBool(isEqual)
	case "!=":
		return strconv.FormatBool(!isEqual)
	case "contains":
		return strconv.FormatBool(strings.Contains(left, right))
	case "startswith":
		return strconv.FormatBool(strings.HasPrefix(left, right))
	case "endswith":
		return strconv.FormatBool(strings.HasSuffix(left, right))
	}
	return Unknown
}

// nameOf returns a name such as "matrix.database", in lower case.
func (j *githubJob) nameOf(node actionlint.ExprNode) string {
	switch node := node.(type) {
	case *actionlint.VariableNode:
		return node.Name
	case *actionlint.ObjectDerefNode:
		return j.nameOf(node.Receiver) + "." + node.Property
	case *actionlint.IndexAccessNode:
		if index := j.evaluate(node.Index); IsKnown(index) {
			return j.nameOf(node.Operand) + "." + strings.ToLower(index)
		}
	}
	return Unknown
}

func (j *githubJob) lookUp(name string) string {
	key, isMatrix := strings.CutPrefix(name, "matrix.")
	switch {
	case isMatrix && len(j.matrix[key]) > 0:
		return j.matrix[key][0]
	case isMatrix && len(j.matrix) > 0:
		return "" // another combination has it
	case name == "runner.os":
		return "Linux"
	case servicePort().MatchString(name):
		return servicePort().FindStringSubmatch(name)[1]
	}
	for variable, value := range j.env {
		if strings.EqualFold(name, "env."+variable) {
			return cmp.Or(value, Unknown)
		}
	}
	return Unknown
}
