package operate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/waybill-go/waybill/api/client"
	"github.com/waybill-go/waybill/internal/safetext"
)

// The exit statuses, which scripts rely on.
const (
	ExitFailed   = 1
	ExitUsage    = 2
	ExitDenied   = 3
	ExitNotFound = 4
	// ExitRefused means that the server or the person said no, and nothing changed.
	ExitRefused     = 5
	ExitUnavailable = 6
	// ExitAttention means that the command worked, and found something that needs attention.
	ExitAttention   = 7
	ExitInterrupted = 130
)

type exit struct {
	status int
	text   string
}

func (e *exit) Error() string { return e.text }

// Usage returns an error with the status [ExitUsage].
func Usage(format string, args ...any) error { return &exit{ExitUsage, fmt.Sprintf(format, args...)} }

var exitStatuses = map[int]int{
	http.StatusBadRequest:            ExitUsage,
	http.StatusRequestEntityTooLarge: ExitUsage,
	http.StatusUnauthorized:          ExitDenied,
	http.StatusForbidden:             ExitDenied,
	http.StatusNotFound:              ExitNotFound,
	http.StatusConflict:              ExitRefused,
	http.StatusServiceUnavailable:    ExitUnavailable,
}

// Explain returns the exit status for any command's error, and a text that is
// safe to print.
func Explain(err error) (status int, text string) {
	if e, ok := errors.AsType[*exit](err); ok {
		return e.status, safetext.Line(e.text)
	}
	if e, ok := errors.AsType[*client.Error](err); ok {
		if e.Code == "" {
			return ExitUnavailable, safetext.Line(e.Text) + "\nCheck WAYBILL_URL or --url."
		}
		return cmp.Or(exitStatuses[e.Status], ExitFailed), safetext.Line(fmt.Sprintf("%s (%s)", e.Text, e.Code))
	}
	switch {
	case errors.Is(err, context.Canceled):
		return ExitInterrupted, "interrupted"
	case strings.HasPrefix(err.Error(), "unknown command"): // cobra gives it no type
		return ExitUsage, safetext.Block(err.Error())
	}
	return ExitFailed, safetext.Block(err.Error())
}
