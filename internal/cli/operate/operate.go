// Package operate is the operators' commands. They work through the HTTP API
// alone, so they have its rights and its audit. docs/cli.md describes them.
//
// Results go to standard output, and everything else to standard error. All text
// passes through a [screen], which keeps a message's text from acting on the terminal.
package operate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/waybill-go/waybill/api"
	"github.com/waybill-go/waybill/api/client"
	"github.com/waybill-go/waybill/internal/config/setting"
	"github.com/waybill-go/waybill/internal/safetext"
)

const defaultURL = "http://localhost:8080"

// settings have no flag for the token: a command line ends up in shell history and in ps.
type settings struct {
	URL       string         `env:"WAYBILL_URL"`
	Token     setting.Secret `env:"WAYBILL_TOKEN"`
	TokenFile string         `env:"WAYBILL_TOKEN_FILE"`
	// AdminToken is there in an integration's own container.
	AdminToken     setting.Secret `env:"WAYBILL_ADMIN_TOKEN"`
	AdminTokenFile string         `env:"WAYBILL_ADMIN_TOKEN_FILE"`
}

// session is one run of one command.
type session struct {
	environ []string

	// The flags that several commands share.
	url, tokenFile, integration   string
	json, yes, dryRun             bool
	sendOvertaken, leaveOvertaken bool
	requester                     api.Requester
	page                          api.Page

	ctx      context.Context
	command  *cobra.Command
	api      *client.Client
	out, err *screen
}

// AddTo gives the root the operators' commands, which read environ for their settings.
func AddTo(root *cobra.Command, environ []string) {
	s := &session{environ: environ}
	add := func(id, title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: id, Title: title})
		for _, command := range commands {
			command.GroupID = id
			root.AddCommand(command)
		}
	}
	add("look", "Find out what is wrong (start with status):",
		s.status(), s.failures(), s.holds(), s.search(), s.show(), s.timeline(), s.payload(), s.errorBodies(), s.history(), s.audit(), s.switchBack(), s.whoami())
	add("mend", "Mend it:",
		s.resend(), s.skip(), s.jobs(),
		s.pause("pause", "Stop every replica from starting messages", (*client.Client).Pause), s.pause("resume", "End a pause", (*client.Client).Resume),
		s.drain(), s.handoff(), s.comment(), s.erase())
	root.SetFlagErrorFunc(func(command *cobra.Command, err error) error {
		if err.Error() == "unknown flag: --token" {
			return Usage("a token is never given on the command line: set WAYBILL_TOKEN, or use --token-file")
		}
		return Usage("%v; see %s --help", err, command.CommandPath())
	})
}

// newCommand makes a command that calls the API. use also declares its arguments: one in brackets is
// optional, and [INTEGRATION] is another way to give --integration.
func (s *session) newCommand(use, short string, run func(args []string) error) *cobra.Command {
	names := strings.Fields(use)[1:]
	command := &cobra.Command{Use: use, Short: short, ValidArgsFunction: cobra.NoFileCompletions}
	takesIntegration := slices.Contains(names, "[INTEGRATION]")
	if takesIntegration {
		command.ValidArgsFunction = s.completeArgument(s.integrationNames)
	}
	command.RunE = func(command *cobra.Command, args []string) error {
		if len(args) > len(names) || len(args) < len(names)-strings.Count(use, "[") || slices.Contains(args, "") {
			return Usage("usage: %s", command.UseLine())
		}
		if takesIntegration && len(args) == 1 {
			if s.integration != "" && s.integration != args[0] {
				return Usage("two integrations are named")
			}
			s.integration = args[0]
		}
		if err := errors.Join(s.checkFlags(command), s.connect(command)); err != nil {
			return err
		}
		return run(args)
	}
	flags := command.Flags()
	flags.StringVar(&s.url, "url", "", "the server's `address` (default $WAYBILL_URL, or "+defaultURL+")")
	flags.StringVar(&s.tokenFile, "token-file", "", "read the token from this `file` (default $WAYBILL_TOKEN_FILE, or $WAYBILL_TOKEN itself)")
	flags.StringVarP(&s.integration, "integration", "i", "", "the integration's `name`, where there are several")
	flags.BoolVar(&s.json, "json", false, "print the result as JSON")
	s.completeFlag(command, "integration", s.integrationNames)
	return command
}

func (s *session) connect(command *cobra.Command) error {
	s.ctx = command.Context()
	s.command = command
	s.out, s.err = newScreen(command.OutOrStdout()), newScreen(command.ErrOrStderr())
	var given settings
	if err := setting.Parse(&given, s.environ); err != nil {
		return Usage("%v", err)
	}
	token, renewing, err := s.openToken(given)
	if err != nil {
		return err
	}
	s.api, err = client.New(cmp.Or(s.url, given.URL, defaultURL), token.Reveal(), client.WithTransport(renewing))
	if err != nil {
		return Usage("%v", err)
	}
	return nil
}

// integrations returns the one that was named, or all that the caller may see.
func (s *session) integrations() ([]api.Integration, error) {
	if s.integration != "" {
		one, err := s.api.Integration(s.ctx, s.integration)
		return []api.Integration{one}, err
	}
	return s.api.Integrations(s.ctx)
}

// withIntegration wraps a command that needs an integration. If none is named and the caller can see
// only one, it uses that one.
func (s *session) withIntegration(run func(args []string) error) func([]string) error {
	return func(args []string) error {
		if s.integration != "" {
			return run(args)
		}
		names, err := s.integrationNames()
		switch {
		case err != nil:
			return err
		case len(names) == 0:
			return &exit{ExitNotFound, "there is no integration that you may see"}
		case len(names) > 1:
			return Usage("say which integration, with -i: %s", strings.Join(names, ", "))
		}
		s.integration = names[0]
		return run(args)
	}
}

// line returns a command that can be pasted, for the same server.
func (s *session) line(words ...string) string {
	line := []string{"waybill"}
	for i, word := range words {
		if word == "--" { // marks the last word as data, which may start with a dash
			return s.line(words[:i]...) + operand(words[i+1])
		}
		line = append(line, safetext.Word(word))
	}
	if s.url != "" {
		line = append(line, "--url", safetext.Word(s.url))
	}
	if s.tokenFile != "" {
		line = append(line, "--token-file", safetext.Word(s.tokenFile))
	}
	return strings.Join(line, " ")
}

// operand keeps an id such as --all from being read as a flag.
func operand(word string) string {
	if strings.HasPrefix(word, "-") {
		return " -- " + safetext.Word(word)
	}
	return " " + safetext.Word(word)
}

// suggest prints a command that the user may want to run next, unless the output is JSON.
func (s *session) suggest(what string, words ...string) {
	if !s.json {
		s.err.printf("\n%s:\n  %s\n", what, s.line(words...))
	}
}

// result prints the answer of a call that succeeded, as JSON or for people.
func result[T any](s *session, answer T, err error, forPeople func()) error {
	switch {
	case err != nil:
		return err
	case s.json:
		return s.out.json(answer)
	}
	forPeople()
	return s.out.failure
}

// confirm asks before a change that is large, or cannot be undone.
func (s *session) confirm(question string) error {
	if s.yes {
		return nil
	}
	return s.ask(question, Usage("there is no terminal to ask: add --yes to go ahead, or --dry-run to look only"))
}

// ask puts a yes-or-no question, and returns nil for a yes. Without a terminal it returns the error
// unasked.
func (s *session) ask(question string, unasked error) error {
	input, ok := s.command.InOrStdin().(*os.File)
	if !ok || !isTerminal(input) {
		return unasked
	}
	s.err.printf("\n%s [y/N] ", question)
	answered := make(chan string, 1)
	go func() {
		var answer string
		_, _ = fmt.Fscanln(input, &answer) // no answer is a no
		answered <- strings.ToLower(answer)
	}()
	select {
	case <-s.ctx.Done():
		return s.ctx.Err()
	case answer := <-answered:
		if answer == "y" || answer == "yes" {
			return nil
		}
		return &exit{ExitRefused, "nothing was changed"}
	}
}
