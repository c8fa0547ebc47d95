package avrocodec

import (
	"time"

	"github.com/waybill-go/waybill/registry/internal/codec"
)

// timeType is a logical type that counts units since 1970, or since midnight.
type timeType struct {
	unit    time.Duration
	layout  string
	example string
}

const (
	day         = 24 * time.Hour
	localLayout = "2006-01-02T15:04:05.999999999"
	clockLayout = "15:04:05.999999999"
)

var timeTypes = map[string]timeType{
	"date":                   {day, time.DateOnly, "2026-01-31"},
	"time-millis":            {time.Millisecond, clockLayout, "15:04:05"},
	"time-micros":            {time.Microsecond, clockLayout, "15:04:05"},
	"timestamp-millis":       {time.Millisecond, time.RFC3339Nano, "2026-01-31T15:04:05Z"},
	"timestamp-micros":       {time.Microsecond, time.RFC3339Nano, "2026-01-31T15:04:05Z"},
	"timestamp-nanos":        {time.Nanosecond, time.RFC3339Nano, "2026-01-31T15:04:05Z"},
	"local-timestamp-millis": {time.Millisecond, localLayout, "2026-01-31T15:04:05"},
	"local-timestamp-micros": {time.Microsecond, localLayout, "2026-01-31T15:04:05"},
	"local-timestamp-nanos":  {time.Nanosecond, localLayout, "2026-01-31T15:04:05"},
}

// The seconds of the years 0 and 10000, between which a time can be written out.
const (
	firstSecond = -62167219200
	endSecond   = 253402300800
)

const secondsPerDay = int64(day / time.Second)

// format writes count out. It reports false for a count that the layout cannot express.
func (t timeType) format(count int64) (string, bool) {
	seconds, nanoseconds := count*secondsPerDay, int64(0)
	if t.unit != day {
		perSecond := int64(time.Second / t.unit)
		seconds, nanoseconds = count/perSecond, count%perSecond*int64(t.unit)
	}
	if seconds <= firstSecond || seconds >= endSecond || t.layout == clockLayout && (count < 0 || seconds >= secondsPerDay) {
		return "", false
	}
	return time.Unix(seconds, nanoseconds).UTC().Format(t.layout), true
}

// parse is the reverse of format. It never rounds.
func (t timeType) parse(text string) (int64, error) {
	moment, err := time.Parse(t.layout, text)
	if err != nil {
		return 0, codec.Faultf("must be in the form %q", t.example)
	}
	if time.Duration(moment.Nanosecond())%t.unit != 0 {
		return 0, codec.Faultf("is more precise than %s", t.unit)
	}
	return t.count(moment)
}

// count drops what is finer than the unit. Types without a zone take the moment's own clock and calendar.
func (t timeType) count(moment time.Time) (int64, error) {
	seconds := moment.Unix()
	if t.layout != time.RFC3339Nano {
		_, offset := moment.Zone()
		seconds += int64(offset)
	}
	sinceMidnight := (seconds%secondsPerDay + secondsPerDay) % secondsPerDay
	switch {
	case t.unit == day:
		return (seconds - sinceMidnight) / secondsPerDay, nil
	case t.layout == clockLayout:
		seconds = sinceMidnight
	}
	count := seconds*int64(time.Second/t.unit) + int64(moment.Nanosecond())/int64(t.unit)
	if t.unit == time.Nanosecond && time.Unix(0, count).Unix() != seconds {
		return 0, codec.Faultf("is out of the range of a timestamp in nanoseconds")
	}
	return count, nil
}
