package setting

import (
	"errors"
	"strings"
	"time"
)

// ParseAge reads a positive duration that may also be in days: 90d, 12h, 1h30m.
func ParseAge(text string) (time.Duration, error) {
	const century = 100 * 365 * 24 * time.Hour
	text = strings.ToLower(strings.ReplaceAll(text, " ", ""))
	scale := time.Duration(1)
	if days, ok := strings.CutSuffix(text, "d"); ok && strings.Trim(days, "0123456789.") == "" {
		text = days + "h"
		scale = 24
	}
	age, err := time.ParseDuration(text)
	if err != nil || age <= 0 || age > century/scale {
		return 0, errors.New("must be an age with a unit, such as 30m, 12h or 90d")
	}
	return age * scale, nil
}
