package setting

import (
	"fmt"
	"io"
	"log/slog"
)

const hidden = "xxxxxx"

// Secret is a string that fmt, slog and encoders show as a mask, or as nothing if it is empty.
// Keep it in exported fields: fmt cannot call the methods of an unexported one.
type Secret string

// Reveal returns the secret itself.
func (s Secret) Reveal() string { return string(s) }

// String returns the mask.
func (s Secret) String() string {
	if s == "" {
		return ""
	}
	return hidden
}

// Format writes the mask, whatever the verb.
func (s Secret) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, s.String()) }

// LogValue returns the mask.
func (s Secret) LogValue() slog.Value { return slog.StringValue(s.String()) }

// MarshalText returns the mask.
func (s Secret) MarshalText() ([]byte, error) { return []byte(s.String()), nil }
