package operate

import (
	"context"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/waybill-go/waybill/api"
	"github.com/waybill-go/waybill/internal/safetext"
)

// completionTimeout keeps the Tab key from hanging on a server that is down.
const completionTimeout = 5 * time.Second

// unsafeInDescription matches the characters to remove from a completion's description. Some shells'
// completion scripts evaluate what they are given.
var unsafeInDescription = regexp.MustCompile(`[^\pL\pN .,:/_-]+`)

func described(value, description string) string {
	return value + "\t" + safetext.Cut(unsafeInDescription.ReplaceAllString(description, ""), 70)
}

func (s *session) completion(list func() ([]string, error)) cobra.CompletionFunc {
	return func(command *cobra.Command, _ []string, typed string) (offers []string, _ cobra.ShellCompDirective) {
		if s.connect(command) != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		var cancel func()
		s.ctx, cancel = context.WithTimeout(s.ctx, completionTimeout)
		defer cancel()
		all, _ := list() // there is nowhere to show a failure
		for _, offer := range all {
			value, _, _ := strings.Cut(offer, "\t")
			if strings.HasPrefix(value, typed) && safetext.Word(value) == value && !strings.Contains(offer, "\n") {
				offers = append(offers, offer)
			}
		}
		return offers, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
	}
}

func (s *session) completeFlag(command *cobra.Command, flag string, list func() ([]string, error)) {
	cobra.CheckErr(command.RegisterFlagCompletionFunc(flag, s.completion(list)))
}

func (s *session) completeArgument(list func() ([]string, error)) cobra.CompletionFunc {
	return func(command *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return s.completion(list)(command, args, typed)
	}
}

func (s *session) integrationNames() (names []string, _ error) {
	all, err := s.api.Integrations(s.ctx)
	for _, integration := range all {
		names = append(names, integration.Name)
	}
	return names, err
}

func (s *session) groupIDs() (offers []string, _ error) {
	all, err := s.readFailures()
	for _, f := range all {
		for _, group := range f.Groups {
			offers = append(offers, described(group.ID, safetext.Count(group.Count)+" "+group.Cause))
		}
	}
	return offers, err
}

func (s *session) jobIDs() (offers []string, _ error) {
	page, err := s.api.Jobs(s.ctx, s.integration, api.Page{})
	for _, job := range page.Jobs {
		offers = append(offers, described(id(job.ID), join(" ", job.Integration, string(job.Request.Action), string(job.State))))
	}
	return offers, err
}
