package cli

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kerr"
	"golang.org/x/term"

	"github.com/waybill-go/waybill/internal/cli/operate"
	"github.com/waybill-go/waybill/internal/cli/publishcmd"
	"github.com/waybill-go/waybill/internal/config/setting"
	"github.com/waybill-go/waybill/publish"
	"github.com/waybill-go/waybill/registry"
)

type publishFlags struct {
	publishcmd.Options
	file, source, catalog string
	headers               []string
	lines                 bool
}

func newPublish() *cobra.Command {
	var f publishFlags
	command := &cobra.Command{
		Use:   "publish [PAYLOAD]",
		Short: "Publish a payload, or each line of a JSON Lines file",
		Long: `Publish to one integration, or to each consumer that the catalog lists for the type.
The payload is the argument, a file or standard input. It must be JSON unless --content-type
says otherwise. The command succeeds only if the broker has acknowledged every message.

A JSON Lines file is checked whole before anything is sent; a pipe is sent as it comes, up to
its first bad line. A line is bad if it has an earlier line's id and another payload.
Lines with the same key keep their order.

It reads KAFKA_BOOTSTRAP_SERVERS and the other Kafka variables, and encrypts payloads if
WAYBILL_ENCRYPTION_KEYS is set. --subject and --key-subject need WAYBILL_SCHEMA_REGISTRY_URL.`,
		Example: `  waybill publish --to orders --type order.placed --key 17 '{"id": 17}'
  waybill publish --catalog catalog.yaml --type order.placed --file order.json
  waybill publish --to orders --file orders.jsonl --key-field customer.id --id-field id
  waybill publish --to payments --subject payments-value --file payment.json`,
		Args: cobra.MaximumNArgs(1),
		RunE: f.run,
	}
	flags := command.Flags()
	e := &f.Event
	flags.StringVar(&e.To, "to", "", "the consuming `integration`")
	flags.StringVar(&e.Topic, "topic", "", "the `topic` (default: the catalog's, or bip.INTEGRATION.in)")
	flags.StringVar(&f.catalog, "catalog", "", "the catalog `file` (default: $WAYBILL_CATALOG)")
	flags.StringVar(&e.Type, "type", "", "the event `type`")
	flags.StringVar(&e.Key, "key", "", "the `key`; messages with one key run in order")
	flags.StringVar(&e.ID, "id", "", "the message `id`; lines get ID-1, ID-2 and so on (default: random)")
	flags.StringVar(&e.CorrelationID, "correlation-id", "", "the correlation `id` (default: the key, or the id)")
	flags.StringVar(&e.ContentType, "content-type", "", "the payload's media `type` (default: application/json)")
	flags.Int32Var(&e.SchemaVersion, "schema-version", 1, "the payload's version `number`")
	flags.StringVar(&f.source, "source", "", "the source `system` (default: $APP_NAME, or waybill-publish)")
	flags.StringArrayVarP(&f.headers, "header", "H", nil, "a further `name=value` header; may be repeated")
	flags.StringVarP(&f.file, "file", "f", "", "read the payload from a `file`, or - for standard input")
	flags.BoolVar(&f.lines, "lines", false, "publish each line as a message (default for .jsonl and .ndjson, and with a --*-field flag)")
	flags.StringVar(&f.KeyField, "key-field", "", "take each line's key from this `path`, such as customer.id")
	flags.StringVar(&f.IDField, "id-field", "", "take each line's message id from this `path`")
	flags.StringVar(&f.TypeField, "type-field", "", "take each line's event type from this `path`")
	flags.StringVar(&f.Subject, "subject", "", "encode the payload with the latest schema of this `subject` in the registry")
	flags.StringVar(&f.KeySubject, "key-subject", "", "encode the key, which is then JSON, with the latest schema of this `subject`")
	flags.IntVar(&f.FromLine, "from-line", 0, "start at this `line`, to go on after a failure")
	flags.BoolVar(&f.JSON, "json", false, "print one line of JSON for each message that was sent")
	for _, name := range []string{"key", "id", "type"} {
		command.MarkFlagsMutuallyExclusive(name, name+"-field")
	}
	return command
}

func (f *publishFlags) run(command *cobra.Command, args []string) error {
	for _, header := range f.headers {
		name, value, ok := strings.Cut(header, "=")
		if !ok {
			return operate.Usage("a --header is not name=value")
		}
		f.Event.Headers = f.Event.Headers.With(strings.TrimSpace(name), value)
	}
	if err := f.openRegistry(); err != nil {
		return err
	}
	publisher, err := f.publisher()
	if err != nil {
		return err
	}
	defer publisher.Close()
	input, err := f.open(command, args)
	if err != nil {
		return err
	}
	if file, ok := input.(*os.File); ok && file != os.Stdin {
		defer file.Close()
	}
	send := publishcmd.One
	if f.isLines(command) {
		send = publishcmd.Lines
	}
	err = send(command.Context(), publisher, input, f.Options, command.OutOrStdout())
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		return fmt.Errorf("%w\nThe topic does not exist. Create it with `waybill topics create` or `waybill topology apply`, "+
			"or name another of the integration's inputs with --topic", err)
	}
	return err
}

func (f *publishFlags) isLines(command *cobra.Command) bool {
	if f.KeyField != "" || f.IDField != "" || f.TypeField != "" || f.FromLine != 0 {
		return true
	}
	if command.Flags().Changed("lines") {
		return f.lines
	}
	return slices.Contains([]string{".jsonl", ".ndjson"}, strings.ToLower(filepath.Ext(f.file)))
}

func (f *publishFlags) openRegistry() error {
	f.Subject = strings.TrimSpace(f.Subject)
	f.KeySubject = strings.TrimSpace(f.KeySubject)
	if f.Subject == "" && f.KeySubject == "" {
		return nil
	}
	if f.KeySubject != "" && f.Event.Key == "" && f.KeyField == "" {
		return operate.Usage("--key-subject needs --key or --key-field")
	}
	var settings registry.Settings
	if err := setting.Parse(&settings, os.Environ()); err != nil {
		return err
	}
	if !settings.IsSet() {
		return operate.Usage("--subject and --key-subject need a schema registry: set WAYBILL_SCHEMA_REGISTRY_URL")
	}
	var err error
	f.Encoder, err = registry.New(settings)
	return err
}

func (f *publishFlags) publisher() (*publish.Publisher, error) {
	config, err := publish.ConfigFromEnv()
	if err != nil {
		return nil, err
	}
	config.Source = cmp.Or(f.source, config.Source, "waybill-publish")
	config.Catalog = cmp.Or(f.catalog, config.Catalog)
	if f.Event.To == "" && f.Event.Topic == "" && (config.Catalog == "" || f.Event.Type == "" && f.TypeField == "") {
		return nil, operate.Usage("say where it goes: --to INTEGRATION, or --type with --catalog")
	}
	return publish.New(config)
}

func (f *publishFlags) open(command *cobra.Command, args []string) (io.Reader, error) {
	switch {
	case len(args) > 0 && f.file != "":
		return nil, operate.Usage("give the payload as an argument or with --file, not both")
	case len(args) > 0 && args[0] != "-":
		return bytes.NewReader([]byte(args[0])), nil
	case f.file != "" && f.file != "-":
		return os.Open(f.file)
	}
	if file, ok := command.InOrStdin().(*os.File); ok && len(args) == 0 && f.file == "" && term.IsTerminal(int(file.Fd())) {
		return nil, operate.Usage("give the payload as an argument, with --file, or on standard input; see %s --help", command.CommandPath())
	}
	return command.InOrStdin(), nil
}
