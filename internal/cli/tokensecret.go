package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/waybill-go/waybill/internal/cli/tokensecret"
)

// newCreateTokenSecret is the chart's hook. It is of no use outside a pod.
func newCreateTokenSecret() *cobra.Command {
	var account string
	command := &cobra.Command{
		Use:    "create-token-secret NAME",
		Short:  "Create a Kubernetes Secret with a random admin token, unless it exists",
		Hidden: true,
		Args:   cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			host, port := os.Getenv("KUBERNETES_SERVICE_HOST"), os.Getenv("KUBERNETES_SERVICE_PORT")
			if host == "" || port == "" || account == "" {
				return errors.New("this runs in a pod: it needs --service-account, KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT")
			}
			ctx, cancel := context.WithTimeout(command.Context(), time.Minute)
			defer cancel()
			created, err := tokensecret.Create(ctx, net.JoinHostPort(host, port), account, args[0])
			if err != nil {
				return err
			}
			formats := map[bool]string{true: "Created the Secret %s.\n", false: "Kept the Secret %s.\n"}
			_, err = fmt.Fprintf(command.OutOrStdout(), formats[created], args[0])
			return err
		},
	}
	command.Flags().StringVar(&account, "service-account", "", "the `folder` with the pod's token, namespace and ca.crt")
	return command
}
