package cli

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/waybill-go/waybill/internal/config/setting"
	"github.com/waybill-go/waybill/internal/console"
)

func newConsole() *cobra.Command {
	return &cobra.Command{
		Use:   "console",
		Short: "Serve the console and the API for every integration in a database",
		Long: `Serve the operators' console, and the API under /admin, for every integration in
a database, whichever adapter journalled it.

It needs the Kafka and Postgres variables of an integration, a way to sign in
(such as WAYBILL_ADMIN_TOKEN), and WAYBILL_CONSOLE_SESSION_KEY. See docs/console.md.`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			var settings console.Settings
			if err := setting.Parse(&settings, os.Environ()); err != nil {
				return err
			}
			logger := setting.NewLogger(command.ErrOrStderr(), settings.LogFormat, settings.LogLevel)
			setting.WarnUnknown[runSettings](logger, os.Environ()) // a console may share an integration's variables
			server, err := console.New(settings, logger)
			if err != nil {
				return err
			}
			return server.Run(command.Context())
		},
	}
}
