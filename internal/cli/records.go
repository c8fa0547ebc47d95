package cli

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/waybill-go/waybill/internal/cli/operate"
	"github.com/waybill-go/waybill/internal/cli/publishcmd"
)

// recordFlags are how `waybill publish` and `waybill try` are given records.
type recordFlags struct {
	publishcmd.Options
	file    string
	headers []string
	lines   bool
}

// addTo leaves --id and --topic to the command, since their defaults differ.
func (f *recordFlags) addTo(command *cobra.Command) {
	flags := command.Flags()
	e := &f.Event
	flags.StringVar(&e.Type, "type", "", "the event `type`")
	flags.StringVar(&e.Key, "key", "", "the `key`; messages with one key run in order")
	flags.StringVar(&e.ContentType, "content-type", "", "the payload's media `type` (default: application/json)")
	flags.StringArrayVarP(&f.headers, "header", "H", nil, "a further `name=value` header; may be repeated")
	flags.StringVarP(&f.file, "file", "f", "", "read the payload from a `file`, or - for standard input")
	flags.BoolVar(&f.lines, "lines", false, "take each line as a message (default for .jsonl and .ndjson, and with a --*-field flag)")
	flags.StringVar(&f.KeyField, "key-field", "", "take each line's key from this `path`, such as customer.id")
	flags.StringVar(&f.IDField, "id-field", "", "take each line's message id from this `path`")
	flags.StringVar(&f.TypeField, "type-field", "", "take each line's event type from this `path`")
}

func refuseValueWithField(command *cobra.Command) {
	for _, name := range []string{"key", "id", "type"} {
		command.MarkFlagsMutuallyExclusive(name, name+"-field")
	}
}

func (f *recordFlags) readHeaders() error {
	for _, header := range f.headers {
		name, value, ok := strings.Cut(header, "=")
		if !ok {
			return operate.Usage("a --header is not name=value")
		}
		f.Event.Headers = f.Event.Headers.With(strings.TrimSpace(name), value)
	}
	return nil
}

func (f *recordFlags) isLines(command *cobra.Command) bool {
	if f.KeyField != "" || f.IDField != "" || f.TypeField != "" || f.FromLine != 0 {
		return true
	}
	if command.Flags().Changed("lines") {
		return f.lines
	}
	return slices.Contains([]string{".jsonl", ".ndjson"}, strings.ToLower(filepath.Ext(f.file)))
}

func (f *recordFlags) open(command *cobra.Command, args []string) (io.Reader, error) {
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

func closeInput(input io.Reader) {
	if file, ok := input.(*os.File); ok && file != os.Stdin {
		_ = file.Close() // it was only read
	}
}
