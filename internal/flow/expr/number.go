package expr

import (
	"math"
	"math/big"
	"reflect"
	"strconv"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
)

const (
	// floatDigits is how many decimal digits a float64 always keeps.
	floatDigits = 15
	// maxDigits bounds the digits and the exponent of a number that is computed with.
	maxDigits = 400
)

// parseNumber returns the first of int, uint, double and decimal that holds a JSON number without loss.
func parseNumber(text string) Value {
	if !strings.ContainsAny(text, ".eE") {
		if n, err := strconv.ParseInt(text, 10, 64); err == nil {
			return types.Int(n)
		}
		if n, err := strconv.ParseUint(text, 10, 64); err == nil {
			return types.Uint(n)
		}
		return decimal(text)
	}
	f, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return decimal(text)
	}
	if len(text) <= floatDigits && !strings.ContainsAny(text, "eE") {
		return types.Double(f)
	}
	if written := rational(decimal(text)); written != nil && written.Cmp(rational(types.Double(f))) == 0 {
		return types.Double(f)
	}
	return decimal(text)
}

// decimal is the JSON text of a number that a double would round. To expressions it is a double.
type decimal string

func (d decimal) rounded() types.Double {
	f, _ := strconv.ParseFloat(string(d), 64) // infinite if it is out of range
	return types.Double(f)
}

func (d decimal) ConvertToNative(t reflect.Type) (any, error) { return d.rounded().ConvertToNative(t) }
func (d decimal) Type() ref.Type                              { return types.DoubleType }
func (d decimal) Value() any                                  { return d.rounded().Value() }

func (d decimal) ConvertToType(t ref.Type) Value {
	exact := rational(d)
	switch {
	case t == types.StringType:
		return types.String(d)
	case t == types.IntType && exact != nil:
		whole := new(big.Int).Quo(exact.Num(), exact.Denom())
		if !whole.IsInt64() {
			return types.WrapErr(errOutOfRange)
		}
		return types.Int(whole.Int64())
	}
	return d.rounded().ConvertToType(t)
}

func (d decimal) Negate() Value {
	if positive, negative := strings.CutPrefix(string(d), "-"); negative {
		return decimal(positive)
	}
	return "-" + d
}

func (d decimal) Equal(other Value) Value {
	a, b := rational(d), rational(other)
	return types.Bool(a != nil && b != nil && a.Cmp(b) == 0)
}

// numberText writes a number as JSON does. It reports false for any other value, and for one that is not finite.
func numberText(v Value) (string, bool) {
	switch n := v.(type) {
	case types.Int:
		return strconv.FormatInt(int64(n), 10), true
	case types.Uint:
		return strconv.FormatUint(uint64(n), 10), true
	case decimal:
		return string(n), true
	case types.Double:
		size := math.Abs(float64(n))
		if size != 0 && (size < 1e-20 || size >= 1e21) {
			return strconv.FormatFloat(float64(n), 'e', -1, 64), !math.IsInf(size, 0)
		}
		return strconv.FormatFloat(float64(n), 'f', -1, 64), !math.IsNaN(size)
	}
	return "", false
}

// rational returns the number that a value is written as: 1/10 for the double 0.1. It is nil for
// any other value, and for a number too long to compute with.
func rational(v Value) *big.Rat {
	text, isNumber := numberText(v)
	if !isNumber || len(text) > maxDigits {
		return nil
	}
	if e := strings.IndexAny(text, "eE"); e >= 0 {
		exponent, err := strconv.Atoi(text[e+1:])
		if err != nil || exponent > maxDigits || exponent < -maxDigits {
			return nil
		}
	}
	r, _ := new(big.Rat).SetString(text)
	return r
}

// fromRational rounds only a fraction that never ends, such as a third.
func fromRational(r *big.Rat) Value {
	digits, ends := r.FloatPrec()
	if !ends {
		f, _ := r.Float64()
		return types.Double(f)
	}
	return parseNumber(r.FloatString(digits))
}
