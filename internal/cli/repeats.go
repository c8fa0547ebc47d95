package cli

import (
	"errors"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/waybill-go/waybill/internal/cli/operate"
)

var errRepeated = errors.New("takes one value, but was given two")

// singleValue is a flag that refuses a second value, where pflag would keep the last.
// The same text may come again: it changes nothing, and completion parses twice.
type singleValue struct {
	pflag.Value
	given *string
}

func (s *singleValue) Set(text string) error {
	if s.given != nil && *s.given != text {
		return errRepeated
	}
	s.given = &text
	return s.Value.Set(text)
}

// refuseRepeats makes every flag a [singleValue] that does not collect its values.
func refuseRepeats(command *cobra.Command) {
	command.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		if _, collects := flag.Value.(pflag.SliceValue); !collects {
			flag.Value = &singleValue{Value: flag.Value}
		}
	})
	for _, sub := range command.Commands() {
		refuseRepeats(sub)
	}
}

// explainRepeats wraps a flag error handler. It reports a repeated flag without its values, which may
// hold a password.
func explainRepeats(otherwise func(*cobra.Command, error) error) func(*cobra.Command, error) error {
	return func(command *cobra.Command, err error) error {
		if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok && errors.Is(err, errRepeated) {
			return operate.Usage("--%s %v; give one, or run %s once for each", invalid.GetFlag().Name, errRepeated, command.CommandPath())
		}
		return otherwise(command, err)
	}
}
