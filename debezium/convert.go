package debezium

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/big"
	"strings"
	"time"
)

const (
	// Postgres's limits for a numeric are 16,383 digits after the point and 131,072 before it.
	maxScale        = 16_383
	maxDecimalBytes = 64 << 10

	secondsPerDay = 24 * 60 * 60
	// maxDays is beyond the year 9999, and too small to overflow as seconds.
	maxDays = 1 << 22
)

var (
	errNotDecimal = errors.New("it is not a decimal as its schema or tag describes")
	errNotTime    = errors.New("it is not a date or a time as its schema or tag describes")
	errTimeRange  = errors.New("it is infinite, or outside the years 1 to 9999")
)

// converted is a column's value with Debezium's encoding undone.
type converted struct {
	// what names it in an error.
	what string
	// native is a json.Number, a time.Time, a time.Duration or a []byte.
	native any
	// text is what a string takes. Bytes have none.
	text string
}

// convert takes a value of any kind but plain and JSON.
func convert(raw json.RawMessage, s *schema) (converted, error) {
	switch s.kind {
	case kindBytes:
		var data []byte
		if json.Unmarshal(raw, &data) != nil {
			return converted{}, errors.New("it is not base64")
		}
		return converted{what: "a binary value", native: data}, nil
	case kindDate:
		day, err := readDate(raw)
		return converted{"a date", day, day.Format(time.DateOnly)}, inRange(day, err)
	case kindTimestamp:
		instant, err := readTimestamp(raw, s.unit)
		return converted{"a timestamp", instant, instant.Format(time.RFC3339Nano)}, inRange(instant, err)
	case kindDuration:
		duration, err := readDuration(raw, s.unit)
		return converted{"a time of day or an interval", duration, clock(duration)}, err
	}
	digits, err := readDecimal(raw, s)
	return converted{"a decimal", digits, digits.String()}, err
}

func readDecimal(raw json.RawMessage, s *schema) (json.Number, error) {
	var unscaled struct {
		Scale *int
		Value []byte
	}
	var err error
	switch {
	case raw[0] == '{': // a column with no declared scale
		err = json.Unmarshal(raw, &unscaled)
	case raw[0] == '"' && s.kind == kindDecimal:
		unscaled.Scale = &s.scale
		err = json.Unmarshal(raw, &unscaled.Value)
	default:
		var digits json.Number
		if json.Unmarshal(raw, &digits) != nil {
			return "", errNotDecimal
		}
		return digits, nil
	}
	if err != nil || unscaled.Scale == nil || len(unscaled.Value) == 0 {
		return "", errNotDecimal
	}
	return scaled(unscaled.Value, *unscaled.Scale)
}

// scaled writes a big-endian two's complement integer with scale digits after the point.
func scaled(integer []byte, scale int) (json.Number, error) {
	if len(integer) > maxDecimalBytes || scale > maxScale || scale < -maxScale {
		return "", errors.New("it has more digits than a database allows")
	}
	n := new(big.Int).SetBytes(integer)
	sign := ""
	if integer[0] >= 0x80 {
		sign = "-"
		n.Sub(new(big.Int).Lsh(big.NewInt(1), uint(8*len(integer))), n)
	}
	digits := n.String()
	switch {
	case scale > 0:
		digits = strings.Repeat("0", max(0, scale+1-len(digits))) + digits
		digits = digits[:len(digits)-scale] + "." + digits[len(digits)-scale:]
	case n.Sign() != 0:
		digits += strings.Repeat("0", -scale)
	}
	return json.Number(sign + digits), nil
}

func readDate(raw json.RawMessage) (time.Time, error) {
	var days int64
	if json.Unmarshal(raw, &days) != nil {
		return readTimeText(raw, time.DateOnly)
	}
	return time.Unix(min(max(days, -maxDays), maxDays)*secondsPerDay, 0).UTC(), nil
}

func readTimestamp(raw json.RawMessage, unit time.Duration) (time.Time, error) {
	var count int64
	if unit == 0 || json.Unmarshal(raw, &count) != nil {
		return readTimeText(raw, "2006-01-02T15:04:05")
	}
	if count == math.MinInt64 || count == math.MaxInt64 { // infinity, which in nanoseconds would be a real year
		return time.Time{}, errTimeRange
	}
	perSecond := int64(time.Second / unit)
	return time.Unix(count/perSecond, count%perSecond*int64(unit)).UTC(), nil
}

// readTimeText reads a string in that layout, with or without a zone after it.
func readTimeText(raw json.RawMessage, layout string) (time.Time, error) {
	var text string
	if json.Unmarshal(raw, &text) != nil {
		return time.Time{}, errNotTime
	}
	if strings.HasSuffix(text, "infinity") {
		return time.Time{}, errTimeRange
	}
	for _, zone := range []string{"Z07:00", ""} {
		if parsed, err := time.Parse(layout+zone, text); err == nil {
			return parsed.UTC(), nil
		}
	}
	return time.Time{}, errNotTime
}

func inRange(t time.Time, err error) error {
	if err == nil && (t.Year() < 1 || t.Year() > 9999) {
		return errTimeRange
	}
	return err
}

func readDuration(raw json.RawMessage, unit time.Duration) (time.Duration, error) {
	var count time.Duration
	if unit == 0 || json.Unmarshal(raw, &count) != nil {
		t, err := readTimeText(raw, time.TimeOnly)
		return t.Sub(t.Truncate(24 * time.Hour)), err
	}
	if count > math.MaxInt64/unit || count < -math.MaxInt64/unit {
		return 0, errors.New("it is longer than the 292 years of a time.Duration")
	}
	return count * unit, nil
}

// clock writes a duration as SQL does, such as 08:00:00.25 or -26:00:00.
func clock(d time.Duration) string {
	sign := ""
	if d < 0 {
		sign = "-"
	}
	d = d.Abs()
	return fmt.Sprintf("%s%02d%s", sign, d/time.Hour, time.Time{}.Add(d%time.Hour).Format(":04:05.999999999"))
}
