package expr

import (
	"slices"
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/interpreter"
)

// orNullPrefix turns the name of a variable of headers into that of one in which a missing header is null.
// No source can spell it.
const orNullPrefix = "@"

var constantPatterns = interpreter.MatchesRegexOptimization

// inspect notes what a parsed expression reads. bound lists the variables of the loops around the node.
//
// It also makes a missing header equal nothing. A shared topic is full of records without the header
// that a filter compares, and each of them would be an error.
func (l *Language) inspect(e *Expression, node ast.Expr, bound []string) {
	visit := func(nodes ...ast.Expr) {
		for _, child := range nodes {
			l.inspect(e, child, bound)
		}
	}
	free := func(n ast.Expr) Kind {
		if n == nil || n.Kind() != ast.IdentKind || slices.Contains(bound, n.AsIdent()) {
			return nil
		}
		return l.variables[n.AsIdent()]
	}
	operand, field := selection(node)
	if operand != nil {
		e.names = append(e.names, field)
	}
	switch {
	case free(operand) != nil:
		e.uses = append(e.uses, Use{operand.AsIdent(), field})
	case operand != nil:
		visit(operand)
	case free(node) != nil:
		e.uses = append(e.uses, Use{Variable: node.AsIdent()})
	case node.Kind() == ast.CallKind:
		call := node.AsCall()
		if call.IsMemberFunction() {
			visit(call.Target())
		}
		visit(call.Args()...)
		if !slices.Contains([]string{operators.Equals, operators.NotEquals, operators.In}, call.FunctionName()) {
			return
		}
		for i, compared := range call.Args() {
			path := strings.Join(pathOf(compared), ".")
			e.compared[path] = append(e.compared[path], quotedTexts(call.Args()[1-i])...)
			if headers, _ := selection(compared); free(headers) == HeadersKind && !testsPresence(compared) {
				headers.SetKindCase(ast.NewExprFactory().NewIdent(headers.ID(), orNullPrefix+headers.AsIdent()))
			}
		}
	case node.Kind() == ast.ListKind:
		visit(node.AsList().Elements()...)
	case node.Kind() == ast.MapKind:
		for _, entry := range node.AsMap().Entries() {
			visit(entry.AsMapEntry().Key(), entry.AsMapEntry().Value())
		}
	case node.Kind() == ast.ComprehensionKind:
		loop := node.AsComprehension()
		visit(loop.IterRange(), loop.AccuInit())
		bound = append(slices.Clone(bound), loop.IterVar(), loop.AccuVar())
		visit(loop.LoopCondition(), loop.LoopStep(), loop.Result())
	}
}

// quotedTexts returns a literal text, or those in a list.
func quotedTexts(node ast.Expr) (texts []string) {
	if text, ok := node.AsLiteral().(types.String); ok {
		return []string{string(text)}
	}
	for _, item := range node.AsList().Elements() { // none if it is no list
		texts = append(texts, quotedTexts(item)...)
	}
	return texts
}

// selection takes apart a.b, a.?b, a["b"] and a[?"b"]. The operand is nil for any other node.
func selection(node ast.Expr) (operand ast.Expr, field string) {
	if node.Kind() == ast.SelectKind {
		return node.AsSelect().Operand(), node.AsSelect().FieldName()
	}
	if node.Kind() != ast.CallKind {
		return nil, ""
	}
	call := node.AsCall()
	if !slices.Contains([]string{operators.Index, operators.OptIndex, operators.OptSelect}, call.FunctionName()) {
		return nil, ""
	}
	if name, ok := call.Args()[1].AsLiteral().(types.String); ok {
		return call.Args()[0], string(name)
	}
	return nil, ""
}

// testsPresence reports whether a selection is has(a.b), a.?b or a[?"b"].
func testsPresence(node ast.Expr) bool {
	if node.Kind() == ast.SelectKind {
		return node.AsSelect().IsTestOnly()
	}
	return node.AsCall().FunctionName() != operators.Index
}
