package replay

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/kafka/topicname"
	"github.com/waybill-go/waybill/journal/model"
	"github.com/waybill-go/waybill/journal/query"
)

// Scope says which integrations a list may include. Nil allows all.
type Scope func(integration string) bool

func (s *Service) servesAll() bool { return s.config.Integration == "" }

// For returns the Service of one integration. A Service of all integrations
// gives it the settings of that integration's newest replica.
func (s *Service) For(ctx context.Context, integration string) (*Service, error) {
	if !s.servesAll() {
		if integration != s.config.Integration {
			return nil, refuse(CodeNotFound, "Integration not found: this is %q.", s.config.Integration)
		}
		return s, nil
	}
	if err := s.Ready(); err != nil {
		return nil, err
	}
	var presence query.Presence
	var err error
	if isStorable(integration) {
		presence, err = query.ReadPresence(ctx, s.db, integration)
	}
	if err != nil {
		return nil, err
	}
	if !presence.Known {
		return nil, refuse(CodeNotFound, "Integration not found.")
	}
	p := cmp.Or(presence.Profile, s.assumedProfile(integration))
	config := s.config
	config.Integration, config.Logger = integration, s.log.With("integration", integration)
	config.Topic, config.DLQTopic, config.Group = p.ResendTopic, p.DLQTopic, p.Group
	config.Payloads, config.KeepHeaders, config.Ledger = p.Payloads, p.KeepHeaders, p.Ledger
	config.InputTopic, config.Encrypted, config.Keys = p.InputTopic, p.Encrypted, nil
	config.TopicNamed, config.Inbox = p.TopicNamed, p.Inbox
	one := New(config)
	one.all = s
	return one, nil
}

// assumedProfile is that of another adapter (CFG-5 to CFG-7). Its capture mode
// is unknown, so a corrected payload is not stored.
func (s *Service) assumedProfile(integration string) *query.Profile {
	return &query.Profile{
		ResendTopic: strings.ReplaceAll(cmp.Or(s.config.TopicPattern, topicname.Input("%s")), "%s", integration),
		DLQTopic:    cmp.Or(s.config.DLQTopic, topicname.DLQ), Group: integration,
		Payloads: contract.PayloadPolicy{Mode: contract.StorageMetadataOnly}, Ledger: true, TopicNamed: true,
	}
}

// Owner returns the Service of the integration that has journalled the id. A
// Service of one integration returns itself, without looking.
func (s *Service) Owner(ctx context.Context, messageID string) (*Service, error) {
	if !s.servesAll() {
		return s, nil
	}
	if err := s.Ready(); err != nil {
		return nil, err
	}
	if !isStorable(messageID) {
		return nil, errNotFound
	}
	name, err := query.IntegrationOf(ctx, s.db, model.ID(messageID))
	if err != nil {
		return nil, err
	}
	if name == "" {
		return nil, errNotFound
	}
	return s.For(ctx, name)
}

// current returns the Service with its integration's present settings.
func (s *Service) current(ctx context.Context) (*Service, error) {
	return cmp.Or(s.all, s).For(ctx, s.config.Integration)
}

// names lists the Service's integrations that are in scope.
func (s *Service) names(ctx context.Context, scope Scope) (names []string, err error) {
	if err := s.needOperations(); err != nil {
		return nil, err
	}
	if names = []string{s.config.Integration}; s.servesAll() {
		names, err = query.IntegrationNames(ctx, s.db)
	}
	return slices.DeleteFunc(append([]string{}, names...), func(name string) bool { return scope != nil && !scope(name) }), err
}

// needOne is needOperations for an operation on one integration.
func (s *Service) needOne() error {
	if s.servesAll() {
		return errNeedsOne
	}
	return s.needOperations()
}

var errNeedsOne = refuse(CodeBadRequest, "This operation is about one integration: call For or Owner first.")
