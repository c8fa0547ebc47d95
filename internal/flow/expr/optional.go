package expr

import (
	"slices"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
)

// No source can spell these functions.
const (
	nullAsAbsent = "@nullAsAbsent"
	absentAsNull = "@absentAsNull"
)

func optionalFunctions() []cel.EnvOption {
	same := cel.TypeParamType("T")
	return []cel.EnvOption{
		cel.Function(nullAsAbsent, cel.Overload("null_as_absent", []*cel.Type{same}, same, cel.UnaryBinding(func(v Value) Value {
			if _, optional := v.(*types.Optional); optional && IsNothing(present(v)) {
				return types.OptionalNone
			}
			return v
		}))),
		cel.Function(absentAsNull, cel.Overload("absent_as_null", []*cel.Type{cel.DynType}, cel.DynType, cel.UnaryBinding(func(v Value) Value {
			if given := present(v); given != nil {
				return given
			}
			return Null
		}))),
	}
}

// equateNullAndAbsent rewrites a parsed expression, since producers say "no value" in both ways, and Avro
// only by null. In plain CEL a.?b.orValue(1) is null if b is, and a.?b != null is true whatever b is.
func equateNullAndAbsent(parsed *ast.AST) (mistake error) {
	factory := ast.NewExprFactory()
	id := ast.MaxID(parsed)
	wrap := func(function string, node ast.Expr) ast.Expr {
		id++
		return factory.NewCall(id, function, node)
	}
	ast.PostOrderVisit(parsed.Expr(), ast.NewExprVisitor(func(node ast.Expr) {
		if node.Kind() != ast.CallKind {
			return
		}
		call := node.AsCall()
		name, args := call.FunctionName(), call.Args()
		switch {
		case call.IsMemberFunction() && slices.Contains([]string{"orValue", "or", "hasValue"}, name):
			if len(pathOf(call.Target())) > 1 {
				mistake = plainError("mark the field that may be missing with a ?, as in a.?b." + name)
			}
			node.SetKindCase(factory.NewMemberCall(node.ID(), name, wrap(nullAsAbsent, call.Target()), args...))
		case (name == operators.Equals || name == operators.NotEquals) && slices.ContainsFunc(args, mayBeAbsent):
			node.SetKindCase(factory.NewCall(node.ID(), name, wrap(absentAsNull, args[0]), wrap(absentAsNull, args[1])))
		case name == operators.In && mayBeAbsent(args[0]):
			node.SetKindCase(factory.NewCall(node.ID(), name, wrap(absentAsNull, args[0]), args[1]))
		}
	}))
	return mistake
}

// mayBeAbsent reports whether a chain of fields and indexes has a ? in it.
func mayBeAbsent(node ast.Expr) bool {
	if node.Kind() == ast.SelectKind {
		return !node.AsSelect().IsTestOnly() && mayBeAbsent(node.AsSelect().Operand())
	}
	if node.Kind() != ast.CallKind {
		return false
	}
	name := node.AsCall().FunctionName()
	return name == operators.OptSelect || name == operators.OptIndex || name == operators.Index && mayBeAbsent(node.AsCall().Args()[0])
}
