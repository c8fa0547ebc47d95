package cli

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/waybill-go/waybill/internal/config/pgconf"
	"github.com/waybill-go/waybill/internal/config/setting"
	"github.com/waybill-go/waybill/migrations"
)

func newMigrate() *cobra.Command {
	var options migrations.Options
	var roles, pruners []string
	var markers, printSQL bool
	command := &cobra.Command{
		Use:   "migrate",
		Short: "Create or update the tables",
		Long: `Create or update the contract's tables and Waybill's own. It reads the same
Postgres variables as an integration, and needs a login that may create tables.
It adopts tables that are there, blocks no writer, and is safe to run at any time.

With --markers it creates only the table that transactional steps need. Point the
variables at the database that those steps write to.`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if printSQL && !markers {
				return errors.New("--sql needs --markers")
			}
			if printSQL {
				_, err := fmt.Fprint(command.OutOrStdout(), migrations.MarkersSQL)
				return err
			}
			var settings pgconf.Settings
			if err := setting.Parse(&settings, os.Environ()); err != nil {
				return err
			}
			config, err := settings.MigrationConfig(command.Context())
			if err != nil {
				return err
			}
			if markers {
				if err := migrations.UpMarkers(command.Context(), config, roles...); err != nil {
					return err
				}
				_, err = fmt.Fprintf(command.OutOrStdout(), "The marker table in %s is up to date.\n", config.Database)
				return err
			}
			if err := migrations.Up(command.Context(), config, options); err != nil {
				return err
			}
			// The password may have been rotated while an index was built.
			config, err = settings.MigrationConfig(command.Context())
			if err != nil {
				return err
			}
			for _, role := range roles {
				if err := migrations.Grant(command.Context(), config, role); err != nil {
					return err
				}
			}
			for _, role := range pruners {
				if err := migrations.GrantPrune(command.Context(), config, role); err != nil {
					return err
				}
			}
			_, err = fmt.Fprintf(command.OutOrStdout(), "The tables in %s are up to date.\n", config.Database)
			return err
		},
	}
	command.Flags().BoolVar(&options.ContractOnly, "contract-only", false, "provision only the contract's bip_* tables")
	command.Flags().StringArrayVar(&roles, "grant", nil, "give this existing `role` the rights that an integration needs; may be repeated")
	command.Flags().StringArrayVar(&pruners, "grant-prune", nil, "give this existing `role` the rights that waybill prune needs; may be repeated")
	command.Flags().BoolVar(&markers, "markers", false, "provision only waybill_marker, in the database of transactional steps")
	command.Flags().BoolVar(&printSQL, "sql", false, "with --markers, print the SQL and connect to nothing")
	command.MarkFlagsMutuallyExclusive("markers", "contract-only")
	command.MarkFlagsMutuallyExclusive("markers", "grant-prune")
	command.MarkFlagsMutuallyExclusive("sql", "grant")
	return command
}
