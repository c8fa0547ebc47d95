package setting

import (
	"io"
	"log/slog"
)

// NewLogger returns the logger that WAYBILL_LOG_FORMAT and WAYBILL_LOG_LEVEL describe.
func NewLogger(out io.Writer, format string, level slog.Level) *slog.Logger {
	options := &slog.HandlerOptions{Level: level}
	if Fold(format) == "text" {
		return slog.New(slog.NewTextHandler(out, options))
	}
	return slog.New(slog.NewJSONHandler(out, options))
}
