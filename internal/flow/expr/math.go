package expr

import (
	"math/big"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/traits"
)

const sumName = "sum"

// roundings are the math extension's functions that take only a double, though a price can be 20, and
// 19.99 * 100 is whole. Each may change its argument.
var roundings = map[string]func(*big.Rat) *big.Rat{
	"floor": floor,
	"ceil":  func(r *big.Rat) *big.Rat { return r.Neg(floor(r.Neg(r))) },
	"trunc": truncate,
	"round": func(r *big.Rat) *big.Rat { return truncate(r.Add(r, big.NewRat(int64(r.Sign()), 2))) },
}

func floor(r *big.Rat) *big.Rat    { return r.SetInt(new(big.Int).Div(r.Num(), r.Denom())) }
func truncate(r *big.Rat) *big.Rat { return r.SetInt(new(big.Int).Quo(r.Num(), r.Denom())) }

// exactMath goes after the math extension, whose overloads it replaces by their ids.
func exactMath() []cel.EnvOption {
	options := []cel.EnvOption{
		cel.Function(sumName, cel.MemberOverload("list_sum", []*cel.Type{cel.ListType(cel.DynType)}, cel.DynType, cel.UnaryBinding(sum))),
		cel.Function("math.abs", cel.Overload("math_abs_double", []*cel.Type{cel.DoubleType}, cel.DoubleType,
			exactly(func(r *big.Rat) *big.Rat { return r.Abs(r) }))),
	}
	for name, rounding := range roundings {
		options = append(options, cel.Function("math."+name,
			cel.Overload("math_"+name+"_double", []*cel.Type{cel.DoubleType}, cel.DoubleType, exactly(rounding)),
			cel.Overload("math_"+name+"_int", []*cel.Type{cel.IntType}, cel.IntType, exactly(rounding)),
			cel.Overload("math_"+name+"_uint", []*cel.Type{cel.UintType}, cel.UintType, exactly(rounding))))
	}
	return options
}

func exactly(function func(*big.Rat) *big.Rat) cel.OverloadOpt {
	return cel.UnaryBinding(func(v Value) Value {
		r := rational(v)
		if r == nil {
			return types.WrapErr(errOutOfRange)
		}
		return fromRational(function(r))
	})
}

func sum(list Value) Value {
	total := new(big.Rat)
	for items := list.(traits.Lister).Iterator(); items.HasNext() == types.True; {
		item := items.Next()
		if !isNumber(item) {
			return types.NewErr(noSuchOverload)
		}
		r := rational(item)
		if r == nil {
			return types.WrapErr(errOutOfRange)
		}
		total.Add(total, r)
	}
	return fromRational(total)
}
