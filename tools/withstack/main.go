// Command withstack runs a command with one Postgres, and optionally Apache
// Kafka, for all its tests to share:
//
//	withstack [-kafka] go test ./...
//
// It names the servers in WAYBILL_TEST_POSTGRES and WAYBILL_TEST_KAFKA, starts
// none whose variable is already set, and exits with the command's status.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"github.com/waybill-go/waybill/internal/testkit/apachekafka"
	"github.com/waybill-go/waybill/internal/testkit/testenv"
)

func main() {
	kafka := flag.Bool("kafka", false, "start Apache Kafka too")
	flag.Parse()
	if flag.NArg() == 0 {
		fmt.Fprintln(os.Stderr, "usage: withstack [-kafka] command [argument ...]")
		os.Exit(2)
	}
	if err := run(*kafka, flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "withstack:", err)
		if exit, ok := errors.AsType[*exec.ExitError](err); ok {
			os.Exit(max(exit.ExitCode(), 1))
		}
		os.Exit(1)
	}
}

func run(kafka bool, command []string) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()

	env := os.Environ()
	if os.Getenv(testenv.PostgresVariable) == "" {
		server, startErr := testenv.StartPostgres(ctx)
		if startErr != nil {
			return startErr
		}
		defer func() { err = errors.Join(err, server.Close()) }()
		env = append(env, testenv.PostgresVariable+"="+server.URL("postgres"))
	}
	if kafka && os.Getenv(testenv.KafkaVariable) == "" {
		broker, startErr := apachekafka.Start(ctx, apachekafka.Config{})
		if startErr != nil {
			return startErr
		}
		defer func() { err = errors.Join(err, broker.Close()) }()
		env = append(env, testenv.KafkaVariable+"="+broker.Addr())
	}

	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Env = env
	cmd.Stdin = os.Stdin
	cmd.Stdout = os.Stdout
	cmd.Stderr = os.Stderr
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.WaitDelay = 10 * time.Second
	return cmd.Run()
}
