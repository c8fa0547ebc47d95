// Package replay holds the operators' operations: finding messages and the causes
// of failures, resending and skipping one or many, settling handoffs, pausing,
// draining and erasing. The HTTP API and the console share this one implementation.
// It is public for the runtime's sake: other programs use package api/client.
//
// A [Service] serves one integration, or every integration in a database. The
// second kind answers lists itself, and [Service.For] and [Service.Owner] give the
// Service for anything else.
//
// Every change names an [Actor], is audited in the transaction that makes it,
// and is logged. Replicas are serialised by row locks in Postgres, and no
// transaction stays open while Kafka is called. A refusal is an [*Error].
package replay

import (
	"cmp"
	"context"
	"log/slog"
	"strings"
	"sync"

	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/kafka/broker"
	"github.com/waybill-go/waybill/internal/payloadcrypt"
	"github.com/waybill-go/waybill/journal"
	"github.com/waybill-go/waybill/journal/model"
	"github.com/waybill-go/waybill/journal/recovery"
)

// Config says which integration a [Service] works on, and under what policy.
type Config struct {
	DB     *journal.DB
	Broker *broker.Client
	// Integration is empty for a Service of every integration in the database,
	// which takes each one's settings from its heartbeat.
	Integration string
	// Topic is where resends go, and TopicNamed says that the resend pattern names it.
	Topic      string
	TopicNamed bool
	// Inbox says that the integration takes resends through the journal.
	Inbox bool
	// InputTopic is where new messages are published. It defaults to Topic.
	InputTopic string
	// TopicPattern gives the Topic of an integration without a heartbeat (CFG-7).
	// It defaults to bip.%s.in.
	TopicPattern string
	// DLQTopic is named in the answer to an erasure. It defaults to bip.message.dlq.
	DLQTopic string
	// Group is the consumer group, whose lag is measured while no replica runs.
	Group    string
	Payloads contract.PayloadPolicy
	// KeepHeaders exempts credential-like header names from being dropped.
	KeepHeaders []string
	// Ledger is false with the noop step store, where nothing can be redone.
	Ledger bool
	// Encrypted says that the integration has keys. An operator's payload is then
	// sealed with Keys or, where those are nil, refused.
	Encrypted bool
	Keys      *payloadcrypt.Ring
	// Logger defaults to [slog.Default].
	Logger *slog.Logger
}

// Service is safe for concurrent use.
type Service struct {
	config Config
	db     *journal.DB
	log    *slog.Logger
	// all is the Service that [Service.For] made this one from, if any.
	all *Service
	// lease is set in a bulk job, whose changes are made only while it holds.
	lease *recovery.BulkJobLease
	// logging is set in a bulk job too, which does not wait for its log lines.
	logging *sync.WaitGroup
}

// New makes a Service. It refuses every call until [journal.DB.Check] has passed.
func New(config Config) *Service {
	return &Service{config: config, db: config.DB, log: cmp.Or(config.Logger, slog.Default())}
}

// Integration returns the name of the integration that the Service works on, or
// "" if it serves all.
func (s *Service) Integration() string { return s.config.Integration }

// Ready returns nil once the store has been checked.
func (s *Service) Ready() error {
	if !s.db.Checked() {
		return refuse(CodeNotReady, "The message store has not been reached yet; /readyz says why.")
	}
	return nil
}

func (s *Service) hasOperations() bool { return s.db.Features().Operations }

// needOperations is Ready for what the contract's tables cannot do.
func (s *Service) needOperations() error {
	if err := s.Ready(); err != nil || s.hasOperations() {
		return err
	}
	return &Error{
		Code:    CodeNeedsMigration,
		Message: "The store has only the contract's tables: run `waybill migrate`, then restart.",
		cause:   model.ErrNeedsOwnTables,
	}
}

// Actor is who makes a change, and why. Each text is kept up to
// [contract.MaxErrorBytes].
type Actor struct {
	// Identity is who was authenticated. Empty stands for the integration's own
	// code, and is audited as "application".
	Identity string
	// Name is the requester's own, unverified, word for who is asking.
	Name   string
	Reason string
}

// storable returns the actor as it is stored and logged.
func (a Actor) storable() Actor {
	clean := func(text string) string {
		if strings.TrimSpace(text) == "" {
			return ""
		}
		return contract.ErrorText(text)
	}
	return Actor{Identity: cmp.Or(clean(a.Identity), "application"), Name: clean(a.Name), Reason: clean(a.Reason)}
}

func (a Actor) did(kind recovery.ActionKind, id model.ID, attempt int32) recovery.Action {
	return recovery.Action{
		Kind: kind, MessageID: id, Attempt: attempt, Identity: a.Identity, RequestedBy: a.Name, Reason: a.Reason,
	}
}

// change runs work as one transaction with the audit of what it did, and logs
// that once it is committed.
func (s *Service) change(ctx context.Context, work func(*journal.Change) ([]recovery.Action, error)) error {
	if s.servesAll() {
		return errNeedsOne
	}
	var actions []recovery.Action
	err := s.db.Change(ctx, s.config.Integration, func(c *journal.Change) (err error) {
		if s.lease != nil {
			if err := recovery.LockBulkJob(c, *s.lease); err != nil {
				return err
			}
		}
		if actions, err = work(c); err != nil {
			return err
		}
		for i := range actions {
			if s.lease != nil {
				actions[i].JobID = s.lease.Job
			}
		}
		return recovery.Audit(c, actions)
	})
	if err != nil {
		return err
	}
	if s.logging != nil {
		s.logging.Wait() // for those of the batch before
		s.logging.Go(func() { s.logActions(ctx, actions) })
	} else {
		s.logActions(ctx, actions)
	}
	return nil
}

func (s *Service) logActions(ctx context.Context, actions []recovery.Action) {
	for _, a := range actions {
		attrs := []any{"action", a.Kind, "identity", a.Identity, "requested_by", a.RequestedBy, "reason", a.Reason}
		if a.MessageID != "" {
			attrs = append(attrs, "message_id", string(a.MessageID), "attempt", a.Attempt)
		}
		if a.JobID != 0 {
			attrs = append(attrs, "job", a.JobID)
		}
		if a.Kind == recovery.ActionResend {
			attrs = append(attrs, "through", a.Way())
		}
		if a.PayloadSHA256 != "" {
			attrs = append(attrs, "payload_sha256", a.PayloadSHA256)
		}
		s.log.InfoContext(ctx, "operator action", attrs...)
	}
}

// journalIDs returns every id that the messages may be journalled under.
// A job has those already.
func (s *Service) journalIDs(ids []string) []model.ID {
	all := make([]model.ID, 0, 2*len(ids))
	for _, id := range ids {
		switch {
		case s.lease != nil:
			all = append(all, model.ID(id))
		case isStorable(id):
			all = append(all, model.ID(id), model.ScopedID(s.config.Integration, id))
		}
	}
	return all
}

func isStorable(text string) bool { return contract.StorableText(text, len(text)+3) == text }

// find picks the integration's message with that id out of those read for
// [Service.journalIDs].
func (s *Service) find(all recovery.Messages, id string) (*recovery.Message, error) {
	own, scoped := all[model.ID(id)], all[model.ScopedID(s.config.Integration, id)]
	switch {
	case own != nil && own.Integration == s.config.Integration:
		return own, nil
	case scoped != nil && scoped.Integration == s.config.Integration:
		scoped.Envelope.MessageID = id
		return scoped, nil
	case own != nil:
		return nil, errForeign
	}
	return nil, errNotFound
}
