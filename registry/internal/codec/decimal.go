package codec

import (
	"math/big"
	"regexp"
)

// MaxScale is the most digits that a decimal may have after its point.
const MaxScale = 1000

// maxDecimalBytes holds about as many digits.
const maxDecimalBytes = 416

var decimalForm = regexp.MustCompile(`^[-+]?\d{1,1000}(\.\d{1,1000})?([eE][-+]?\d{1,3})?$`)

// FormatDecimal writes out a big-endian two's complement integer, with scale digits after the point.
func FormatDecimal(unscaled []byte, scale int) (string, error) {
	if len(unscaled) > maxDecimalBytes {
		return "", Faultf("is a decimal of more than %d bytes", maxDecimalBytes)
	}
	n := new(big.Int).SetBytes(unscaled)
	if len(unscaled) > 0 && unscaled[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(unscaled))))
	}
	return new(big.Rat).SetFrac(n, powerOfTen(scale)).FloatString(scale), nil
}

// ParseDecimal returns the number in text times ten to the scale. It never rounds.
func ParseDecimal(text string, scale int) (*big.Int, error) {
	if !decimalForm.MatchString(text) {
		return nil, Faultf(`must be a decimal number, such as "12.50"`)
	}
	value, _ := new(big.Rat).SetString(text) // the form is checked
	value.Mul(value, new(big.Rat).SetInt(powerOfTen(scale)))
	if !value.IsInt() {
		return nil, Faultf("has more than %d digits after the point", scale)
	}
	return value.Num(), nil
}

// Digits counts the decimal digits of n.
func Digits(n *big.Int) int { return len(new(big.Int).Abs(n).String()) }

// TwosComplement gives n big-endian, in as few bytes as it fits in, and at least size.
func TwosComplement(n *big.Int, size int) []byte {
	magnitude := n
	if n.Sign() < 0 {
		magnitude = new(big.Int).Not(n)
	}
	out := magnitude.FillBytes(make([]byte, max(size, magnitude.BitLen()/8+1)))
	if n.Sign() < 0 {
		for i := range out {
			out[i] = ^out[i]
		}
	}
	return out
}

func powerOfTen(n int) *big.Int {
	return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil)
}
