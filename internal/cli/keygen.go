package cli

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/waybill-go/waybill/internal/payloadcrypt"
)

func newKeygen() *cobra.Command {
	return &cobra.Command{
		Use:   "keygen [LABEL]",
		Short: "Print a new key for WAYBILL_ENCRYPTION_KEYS",
		Long: `Print a new random key as LABEL:KEY. The label defaults to today's date. It travels with
each encrypted payload, and is no secret. docs/publishing.md says how to rotate keys.`,
		Example: `  export WAYBILL_ENCRYPTION_KEYS="$(waybill keygen)"`,
		Args:    cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			key, err := payloadcrypt.NewKey(append(args, time.Now().UTC().Format(time.DateOnly))[0])
			if err == nil {
				_, err = fmt.Fprintln(command.OutOrStdout(), key)
			}
			return err
		},
	}
}
