// Package notify is an example integration that turns many types of event into
// mails and text messages. It shows routing by exact type and by pattern, limits
// for single types, middleware and an observer.
package notify

import (
	"context"
	"log/slog"
	"time"

	"github.com/waybill-go/waybill/adapter"
)

// Service holds the gateways' addresses.
type Service struct {
	MailURL string `env:"MAIL_URL,notEmpty"`
	SMSURL  string `env:"SMS_URL,notEmpty"`
}

// Router returns the integration's handler. A type that is not here is
// journalled as unsupported, and can be resent once it has a route.
func (s Service) Router() *adapter.Router {
	var router adapter.Router
	adapter.On(&router, "user.registered", s.welcome)
	adapter.On(&router, "order.*", s.orderUpdate)
	adapter.On(&router, "invoice.*", s.invoice)

	// Someone is waiting for this one, so give up on a slow call early and try again soon.
	reset := adapter.On(&router, "user.password-reset", s.passwordReset)
	reset.Timeout = 5 * time.Second
	reset.Retry = adapter.RetryPolicy{MaxTries: 5, Delay: 250 * time.Millisecond, Backoff: adapter.Exponential}

	// An exact type wins over invoice.*. The SMS gateway takes two calls at a time.
	adapter.On(&router, "invoice.overdue", s.overdue).Concurrency = 2
	return &router
}

func (s Service) welcome(ctx context.Context, m *adapter.Message, user User) error {
	return s.mail(ctx, m, user, "")
}

func (s Service) orderUpdate(ctx context.Context, m *adapter.Message, update OrderUpdate) error {
	return s.mail(ctx, m, update.User, update.Order)
}

func (s Service) invoice(ctx context.Context, m *adapter.Message, invoice Invoice) error {
	return s.mail(ctx, m, invoice.User, invoice.Number)
}

func (s Service) passwordReset(ctx context.Context, m *adapter.Message, reset PasswordReset) error {
	if time.Now().After(reset.ExpiresAt) {
		return adapter.Discard("the link has expired")
	}
	return s.mail(ctx, m, reset.User, "")
}

func (s Service) overdue(ctx context.Context, m *adapter.Message, invoice Invoice) error {
	if err := s.invoice(ctx, m, invoice); err != nil || invoice.Phone == "" {
		return err
	}
	return m.PostJSON(ctx, "sms", s.SMSURL, Notice{invoice.Phone, m.Type, invoice.Name, invoice.Number})
}

func (s Service) mail(ctx context.Context, m *adapter.Message, to User, reference string) error {
	return m.PostJSON(ctx, "mail", s.MailURL, Notice{to.Email, m.Type, to.Name, reference})
}

// Options returns the middleware and the observer. alerts is told of each
// customer who was not reached.
func Options(alerts *slog.Logger) []adapter.Option {
	return []adapter.Option{
		adapter.WithMiddleware(muteImports),
		adapter.WithObserver(func(e adapter.Event) {
			if e.Kind == adapter.EventDeadLettered {
				alerts.Warn("a customer was not notified", "type", e.Type, "message_id", e.MessageID, "reason", e.Reason)
			}
		}),
	}
}

// muteImports keeps a bulk import of old records from mailing every customer.
func muteImports(next adapter.Handler) adapter.Handler {
	return adapter.HandlerFunc(func(ctx context.Context, m *adapter.Message) error {
		if m.SourceSystem == "import" {
			return adapter.Discard("imported records notify nobody")
		}
		return next.Handle(ctx, m)
	})
}
