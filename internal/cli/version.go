package cli

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/version"
)

func newVersion() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			_, err := fmt.Fprintf(command.OutOrStdout(), "waybill %s (contract v%d, %s, %s/%s)\n",
				version.String(), contract.Major, runtime.Version(), runtime.GOOS, runtime.GOARCH)
			return err
		},
	}
}
